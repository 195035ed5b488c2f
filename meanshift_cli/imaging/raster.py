"""An image that can be read a window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.limits import MAX_BANDS

# The (height, width) of the blocks in which an image is read, with few bands and with more.
FEW_BANDS = 16
LARGE_BLOCK = (512, 2048)
SMALL_BLOCK = (128, 512)
COPY_BLOCK = (128, 8192)  # What one thread of `read_whole` copies at a time.


class Box(NamedTuple):
    """A rectangle of pixels; `bottom` and `right` are just past it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width."""
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int) -> "Box":
        """Add `margin` pixels on every side."""
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clipped(self, other: "Box") -> "Box":
        """Return the part that lies in `other`, which must overlap this box."""
        return Box(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    def within(self, other: "Box") -> tuple[slice, slice]:
        """Index this box in an array that covers `other`."""
        rows = slice(self.top - other.top, self.bottom - other.top)
        columns = slice(self.left - other.left, self.right - other.left)
        return rows, columns

    def tiles(self, height: int, width: int) -> list["Box"]:
        """Cut the box up from its own corner, in raster order. The last tiles may be smaller."""
        return [
            Box(top, left, min(top + height, self.bottom), min(left + width, self.right))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]

    def cells(self, height: int, width: int) -> list["Box"]:
        """List the whole cells that the box touches, of a grid from (0, 0), in raster order.

        >>> Box(5, 8, 7, 12).cells(10, 10)
        [Box(top=0, left=0, bottom=10, right=10), Box(top=0, left=10, bottom=10, right=20)]
        """
        if min(self.shape) <= 0:
            return []
        first_top = self.top - self.top % height
        first_left = self.left - self.left % width
        return [
            Box(top, left, top + height, left + width)
            for top in range(first_top, self.bottom, height)
            for left in range(first_left, self.right, width)
        ]


class Pixels(NamedTuple):
    """Values by (row, column, band), and which pixels hold data. None means all of them."""

    values: Array
    valid: Array | None = None

    def part(self, window: tuple[slice, slice]) -> "Pixels":
        """Return a view of some rows and columns."""
        return Pixels(self.values[window], None if self.valid is None else self.valid[window])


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


class Selection(Raster):
    """Some bands of an image, less the pixels that are masked, not finite or equal to `nodata`.

    Parameters
    ----------
    source : Raster
    bands : sequence of int, optional
        Numbers from 1. Bands that are chosen this way are never taken for sRGB.
    nodata : float, optional
        Pixels with this value in all chosen bands are left out. The default is the source's own.
    mask : Raster, optional
        Of the same shape. Pixels are left out where it is zero, NaN or itself without data.
    """

    def __init__(
        self,
        source: Raster,
        bands: Sequence[int] | None = None,
        nodata: float | None = None,
        mask: Raster | None = None,
    ) -> None:
        _check_selection(source, bands, mask)
        self.source = source
        self.mask = mask
        self.shape = source.shape
        self.dtype = source.dtype
        self.lossy = source.lossy
        self.position = source.position
        self.nodata = source.nodata if nodata is None else nodata

        self.bands = len(bands) if bands else source.bands
        self.color = source.color and not bands
        self._band_indices = [band - 1 for band in bands or ()]
        # The source has already left out its own value, but only where all its bands have it.
        source_suffices = nodata is None and not bands
        self._value_to_drop = None if source_suffices else self.nodata

    def read(self, box: Box) -> Pixels:
        values, valid = self.source.read(box)
        if self._band_indices:
            values = values[..., self._band_indices]
        if self._value_to_drop is not None:
            valid = valid_in_both(valid, has_data(values, self._value_to_drop))
        if values.dtype.kind == "f":
            valid = valid_in_both(valid, _finite_pixels(values))
        if self.mask is not None:
            marks = self.mask.read(box)
            valid = valid_in_both(valid, marks.valid)
            valid = valid_in_both(valid, has_data(np.nan_to_num(marks.values), 0))
        return Pixels(values, valid)


def _check_selection(source: Raster, bands: Sequence[int] | None, mask: Raster | None) -> None:
    if bands and max(bands) > source.bands:
        raise MeanshiftError(f"--bands asks for band {max(bands)} of {source.bands}")
    if mask is not None and mask.shape != source.shape:
        mask_height, mask_width = mask.shape
        height, width = source.shape
        raise MeanshiftError(
            f"the mask is {mask_width} x {mask_height} pixels, but the image is {width} x {height}"
        )
    count = len(bands) if bands else source.bands
    if count > MAX_BANDS:
        raise MeanshiftError(f"{count:,} bands are over the limit of {MAX_BANDS:,}")


def _finite_pixels(values: Array) -> Array | None:
    """Mark the pixels whose bands are all finite. None means all of them."""
    finite = np.isfinite(values)
    return None if finite.all() else np.asarray(finite.all(axis=2))


def read_whole(raster: Raster, workers: Workers = SERIAL) -> Array:
    """Return all of a raster's values as one (row, column, band) array."""
    values = np.empty((*raster.shape, raster.bands), raster.dtype)

    def copy(box: Box) -> None:
        values[box.within(raster.box)] = raster.read(box).values

    workers.map(copy, raster.box.tiles(*COPY_BLOCK))
    return values


def as_raster(image: Any) -> Raster:
    """Wrap an array from a Python caller. Three bands are RGB, and masked values are no-data."""
    if isinstance(image, Raster):
        return image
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
