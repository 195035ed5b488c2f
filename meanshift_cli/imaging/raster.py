"""An image that can be read a window at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

# The (height, width) of the blocks in which an image is read, with few bands and with more.
FEW_BANDS = 16
LARGE_BLOCK = (512, 2048)
SMALL_BLOCK = (128, 512)
COPY_BLOCK = (128, 8192)  # What one thread of `read_whole` copies at a time.


class Pixels(NamedTuple):
    """Values by (row, column, band), and which pixels hold data. None means all of them."""

    values: Array
    valid: Array | None = None

    def part(self, window: tuple[slice, slice]) -> "Pixels":
        """Return a view of some rows and columns."""
        return Pixels(self.values[window], None if self.valid is None else self.valid[window])


class PixelType(NamedTuple):
    """What images must have in common to share a value range. `color` means sRGB."""

    dtype: str
    bands: int
    color: bool


@dataclass(frozen=True)
class MapPosition:
    """Where an image lies: its GeoTIFF tags and, unless it has only control points, an affine map.

    With `affine` = (a, b, c, d, e, f), the corner of pixel (row, column) is at
    x = a column + b row + c and y = d column + e row + f.
    """

    tags: tuple[tuple[Any, ...], ...]
    affine: tuple[float, ...] | None


class Raster:
    """One 2-D image. A subclass sets the attributes and defines `read`.

    Attributes
    ----------
    shape : (height, width)
    bands : int
    dtype : numpy.dtype
        The type of the values that `read` returns.
    color : bool
        Whether its three bands are sRGB.
    lossy : bool
        Whether it has 8 bits and is in a format that is compressed for viewing.
    position : MapPosition, optional
    nodata : float, optional
        The value that stands for a missing pixel.
    """

    shape: tuple[int, int]
    bands: int
    dtype: np.dtype[Any]
    color: bool = False
    lossy: bool = False
    position: MapPosition | None = None
    nodata: float | None = None

    @property
    def box(self) -> Box:
        """The whole image."""
        return Box(0, 0, *self.shape)

    @property
    def size(self) -> int:
        """The number of pixels."""
        return self.shape[0] * self.shape[1]

    @property
    def pixel_type(self) -> PixelType:
        """The type of its values and the layout of its bands."""
        return PixelType(self.dtype.name, self.bands, self.color)

    def read(self, box: Box) -> Pixels:
        """Return the pixels of a box within the image. They may be a view: do not write to them."""
        raise NotImplementedError

    @property
    def block_shape(self) -> tuple[int, int]:
        """The height and width of a piece that is cheap to hold."""
        return LARGE_BLOCK if self.bands <= FEW_BANDS else SMALL_BLOCK

    def blocks(self) -> list[Box]:
        """Cut the image into pieces that are cheap to hold, by its shape alone."""
        return self.box.tiles(*self.block_shape)


class ArrayRaster(Raster):
    """An image in memory, by (row, column) or (row, column, band). Only three bands are `color`."""

    def __init__(self, values: Array, valid: Array | None = None, color: bool = False) -> None:
        is_real = values.dtype.kind in "buif"  # Boolean, unsigned, signed or floating.
        if values.ndim not in (2, 3) or not is_real or not values.size:
            raise MeanshiftError(
                "an image is a non-empty array of real numbers, (rows, columns) or "
                f"(rows, columns, bands), not {values.dtype} {values.shape}"
            )
        self.values = np.atleast_3d(values)
        self.valid = valid
        height, width, bands = self.values.shape
        self.shape = (height, width)
        self.bands = bands
        self.dtype = kernel_type(values.dtype)
        self.color = color and bands == 3

    def read(self, box: Box) -> Pixels:
        window = box.within(self.box)
        valid = None if self.valid is None else self.valid[window]
        return Pixels(to_kernel_type(self.values[window]), valid)


def read_whole(raster: Raster, workers: Workers = SERIAL) -> Array:
    """Return all of a raster's values as one (row, column, band) array."""
    values = np.empty((*raster.shape, raster.bands), raster.dtype)

    def copy(box: Box) -> None:
        values[box.within(raster.box)] = raster.read(box).values

    workers.map(copy, raster.box.tiles(*COPY_BLOCK))
    return values


def as_raster(image: Any) -> ArrayRaster:
    """Wrap an array from a Python caller. Three bands are RGB, and masked values are no-data."""
    raster = ArrayRaster(np.asarray(image), color=True)
    if np.ma.isMaskedArray(image):
        masked = np.atleast_3d(np.ma.getmaskarray(image))
        masked_in_some_band = has_data(masked, False)
        raster.valid = ~masked_in_some_band
    return raster


def valid_in_both(a: Array | None, b: Array | None) -> Array | None:
    """Mark the pixels that are valid in two masks, where None stands for all pixels."""
    if a is None:
        return b
    if b is None:
        return a
    return a & b


def has_data(values: Array, nodata: float) -> Array:
    """Mark the pixels where some band of (row, column, band) `values` differs from `nodata`."""
    with np.errstate(over="ignore"):  # `nodata` may be too large for float32.
        valid: Array = values[..., 0] != nodata
        for band in range(1, values.shape[2]):
            valid |= values[..., band] != nodata
    return valid


def kernel_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Name the type that kernels get for `dtype`: native byte order, no bool, no float16."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return dtype.newbyteorder("=")


def to_kernel_type(values: Array) -> Array:
    """Convert to `kernel_type`, with true as white."""
    if values.dtype.kind == "b":
        return values * np.uint8(255)
    return np.asarray(values, kernel_type(values.dtype))
