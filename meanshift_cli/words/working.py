"""An image as words see it: 8-bit, gray or RGB, and no larger than the working size."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.pictures import preview
from meanshift_cli.imaging.raster import ArrayRaster, Raster
from meanshift_cli.imaging.resize import Resampling, resize, shape_of_size
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers

SLACK = 1.5  # An image up to this many times the working area is used as it is.
SMALL_SIDE = 320  # Up to this working size, images are cheap to hold:
BATCH_SIZE = 16  # this many go in one task,
MOST_KEPT = 112  # and the first so many, which are the vocabulary's sample, are decoded only once.
COLORFUL = 6  # Gray levels between a pixel's largest and smallest channel, beyond JPEG's noise.


@dataclass(frozen=True)
class WorkingImage:
    """`valid` marks the pixels with data, or is None if all have. `shape` is the original's."""

    pixels: Array
    valid: Array | None
    shape: tuple[int, int]


def collect_working(
    sources: Sequence[Any],
    read: Callable[[Any, int, Workers], WorkingImage],
    side: int,
    workers: Workers,
    skip_failures: bool = False,
) -> Collection[WorkingImage]:
    """Make a collection at the working size `side`, with `read(source, side, workers)`."""
    read_one = functools.partial(_read_with, read, side, workers)
    if 0 < side <= SMALL_SIDE:
        return Collection(sources, read_one, workers, skip_failures, BATCH_SIZE, MOST_KEPT)
    return Collection(sources, read_one, workers, skip_failures)


def _read_with(
    read: Callable[[Any, int, Workers], WorkingImage], side: int, workers: Workers, source: Any
) -> WorkingImage:
    return read(source, side, workers)


def to_working(raster: Raster, shape: tuple[int, int], side: int, workers: Workers) -> WorkingImage:
    """Bring an image of `shape`, which `raster` may hold at a reduced size, to the working size."""
    area = shape[0] * shape[1]
    size = shape_of_size(shape, side**2) if side and area > SLACK * side**2 else shape
    # Plain averaging leaves ripples unless it is followed by a filter that shrinks much further.
    most = 16 * size[0] * size[1]
    ready = raster.dtype == np.uint8 and raster.bands in (1, 3) and raster.size <= most
    pixels, valid = raster.read(raster.box) if ready else preview(raster, most, workers)
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if valid is not None:
        fill = pixels[valid].mean(axis=0) if valid.any() else np.zeros(1)
        pixels = pixels.copy()
        pixels[~valid] = fill
    if pixels.shape[:2] != size:
        pixels, valid = resize(ArrayRaster(pixels, valid), size, Resampling.SMOOTH, workers=workers)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return WorkingImage(pixels, valid, shape)


def is_colorful(_: int, image: WorkingImage) -> bool:
    """Tell whether over a twentieth of the pixels are clearly not gray."""
    if image.pixels.ndim == 2:
        return False
    return bool((np.ptp(image.pixels[::4, ::4], axis=2) > COLORFUL).mean() > 0.05)


def spaced(count: int, wanted: int, random: np.random.Generator) -> list[int]:
    """Pick up to `wanted` of `count` numbers, one from each stretch, so no folder is missed."""
    edges = np.linspace(0, count, min(wanted, count) + 1).astype(int)
    return random.integers(edges[:-1], edges[1:]).tolist()


def nearest_cells(length: int, working: int, cells: int, size: int = 1, stride: int = 1) -> Array:
    """Return, along one axis of the original, the patch whose center is nearest each pixel."""
    positions = (np.arange(length) + 0.5) * (working / length)
    return np.clip((positions - size / 2) / stride + 0.5, 0, cells - 1).astype(np.intp)
