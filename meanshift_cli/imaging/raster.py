"""An image that can be read a window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.limits import MAX_BANDS


class Box(NamedTuple):
    """A rectangle of pixels; `bottom` and `right` are just past it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clipped(self, other: "Box") -> "Box":
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Box(top, left, min(self.bottom, other.bottom), min(self.right, other.right))

    def within(self, other: "Box") -> tuple[slice, slice]:
        """Index this box in an array that covers `other`."""
        rows = slice(self.top - other.top, self.bottom - other.top)
        return rows, slice(self.left - other.left, self.right - other.left)

    def tiles(self, height: int, width: int) -> list["Box"]:
        """Cut the box up, in raster order."""
        return [
            Box(top, left, min(top + height, self.bottom), min(left + width, self.right))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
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
    """One 2-D image. `color` says that its three bands are sRGB."""

    shape: tuple[int, int]
    bands: int
    dtype: np.dtype[Any]
    color: bool = False
    lossy: bool = False  # It has 8 bits and is in a format that is compressed for viewing.
    position: MapPosition | None = None
    nodata: float | None = None  # The value that the file itself declares, if any.

    @property
    def box(self) -> Box:
        return Box(0, 0, *self.shape)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def read(self, box: Box) -> Pixels:
        raise NotImplementedError

    @property
    def block_shape(self) -> tuple[int, int]:
        """The height and width of a piece that is cheap to hold."""
        side = 512 if self.bands <= 16 else 128
        return side, 4 * side

    def blocks(self) -> list[Box]:
        """Cut the image into pieces that are cheap to hold, by its shape alone."""
        return self.box.tiles(*self.block_shape)


class ArrayRaster(Raster):
    """An image in memory."""

    def __init__(self, values: Array, valid: Array | None = None, color: bool = False) -> None:
        if values.ndim not in (2, 3) or values.dtype.kind not in "buif" or not values.size:
            raise MeanshiftError(
                "an image is a non-empty array of real numbers, (rows, columns) or "
                f"(rows, columns, bands), not {values.dtype} {values.shape}"
            )
        self.values, self.valid = np.atleast_3d(values), valid
        height, width, self.bands = self.values.shape
        self.shape, self.dtype = (height, width), plain_type(values.dtype)
        self.color = color and self.bands == 3

    def read(self, box: Box) -> Pixels:
        window = box.within(self.box)
        return Pixels(
            plain(self.values[window]), None if self.valid is None else self.valid[window]
        )


class Selection(Raster):
    """Some bands of an image, less the pixels that are masked, not finite or equal to `nodata`."""

    def __init__(
        self,
        source: Raster,
        bands: Sequence[int] | None = None,
        nodata: float | None = None,
        mask: Raster | None = None,
    ) -> None:
        if bands and max(bands) > source.bands:
            raise MeanshiftError(f"--bands asks for band {max(bands)} of {source.bands}")
        if mask and mask.shape != source.shape:
            sizes = ["{1} x {0}".format(*raster.shape) for raster in (mask, source)]
            raise MeanshiftError("the mask is {} pixels, but the image is {}".format(*sizes))
        self.source, self.mask = source, mask
        self.nodata = source.nodata if nodata is None else nodata
        # The source has already left out its own value, but only where all its bands have it.
        self.blank = self.nodata if bands or nodata is not None else None
        self.chosen = [band - 1 for band in bands] if bands else None
        self.shape, self.dtype, self.position = source.shape, source.dtype, source.position
        self.bands, self.color = len(bands or ()) or source.bands, source.color and not bands
        self.lossy = source.lossy
        if self.bands > MAX_BANDS:
            raise MeanshiftError(f"{self.bands:,} bands are over the limit of {MAX_BANDS:,}")

    def read(self, box: Box) -> Pixels:
        values, valid = self.source.read(box)
        if self.chosen:
            values = values[..., self.chosen]
        if self.blank is not None:
            valid = both(valid, has_data(values, self.blank))
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            valid = both(valid, np.asarray(finite.all(axis=2)))
        if self.mask:
            marks, opaque = self.mask.read(box)
            valid = both(both(valid, opaque), has_data(np.nan_to_num(marks), 0))
        return Pixels(values, valid)


def read_whole(raster: Raster, workers: Workers = SERIAL) -> Array:
    """Return all of a raster's values as one array."""
    out = np.empty((*raster.shape, raster.bands), raster.dtype)

    def copy(box: Box) -> None:
        out[box.within(raster.box)] = raster.read(box).values

    workers.map(copy, raster.box.tiles(128, 8192))
    return out


def as_raster(image: Any) -> Raster:
    """Wrap an array from a Python caller. Three bands are RGB, and masked values are no-data."""
    if isinstance(image, Raster):
        return image
    raster = ArrayRaster(np.asarray(image), color=True)
    if np.ma.isMaskedArray(image):
        raster.valid = has_data(np.atleast_3d(np.ma.getmaskarray(image)), 0) == 0
    return raster


def both(a: Array | None, b: Array | None) -> Array | None:
    """Combine two validity masks."""
    return a if b is None else b if a is None else a & b


def has_data(values: Array, nodata: float) -> Array:
    """Mark the pixels where some band differs from `nodata`."""
    with np.errstate(over="ignore"):
        valid: Array = values[..., 0] != nodata
        for band in range(1, values.shape[2]):
            valid |= values[..., band] != nodata
    return valid


def plain_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Name the type that kernels get for `dtype`: native byte order, no bool, no float16."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def plain(values: Array) -> Array:
    """Convert to `plain_type`, with true as white."""
    if values.dtype.kind == "b":
        return values * np.uint8(255)
    return np.asarray(values, plain_type(values.dtype))
