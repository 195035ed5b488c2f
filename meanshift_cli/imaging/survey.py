"""A sample of an image's pixels and of its noise, from which black and white are chosen."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Pixels, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

SAMPLES = 8192  # About how many pixels are drawn.
MAX_BLOCKS = 64  # The most blocks that they come from, so that a huge file is not read twice.
SPARSE_SHARE = 0.02  # An image is sparse if less of it holds data, or differs from its ground.
GROUND_WEIGHT = 4  # A flat ground counts this many times as much as all that was found on it.
LAG = 4  # Pixels: beyond the reach of most smoothed noise, and within most objects.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class PixelSample(NamedTuple):
    """Some pixels and what lies around each, as (band, pixel) float arrays.

    Attributes
    ----------
    values : array
    ripples : array
        How far the 2x2 cell at each pixel is from a plane. In white noise, its root mean square is
        the noise's standard deviation. NaN if the cell is not whole.
    nearby : array
        The value LAG pixels down and to the right. NaN if there is none.
    distant : array
        The same at the sample's own spacing, which grows with the image.
    """

    values: Array
    ripples: Array
    nearby: Array
    distant: Array

    @property
    def size(self) -> int:
        """The number of pixels."""
        return int(self.values.shape[1])


@dataclass(frozen=True)
class Survey:
    """What was seen of images that have the same bands.

    Attributes
    ----------
    sample : PixelSample
    color : bool
        Whether the bands are sRGB.
    in_bytes : bool
        Whether all images have 8 bits.
    lossy : bool
        Whether all images were compressed for viewing.
    """

    sample: PixelSample
    color: bool
    in_bytes: bool
    lossy: bool


class _PageBlock(NamedTuple):
    page: Raster
    box: Box

    def read(self) -> Pixels:
        return self.page.read(self.box)


def survey(pages: Sequence[Raster], workers: Workers = SERIAL, samples: int = SAMPLES) -> Survey:
    """Draw about `samples` pixels that hold data, evenly from pages that have the same bands.

    The pixels lie on a grid. That would miss most of what a sparse image shows, so all of such an
    image is searched instead.
    """
    blocks = _blocks_of(pages)
    chosen = _spread_evenly(blocks, MAX_BLOCKS)
    area = sum(math.prod(block.box.shape) for block in chosen)
    spacing = max(1, round(math.sqrt(area / samples)))
    sample = _joined(workers.map(functools.partial(_sample_grid, spacing), chosen))

    ground = _flat_ground(sample)
    is_mostly_missing = sample.size < SPARSE_SHARE * area / spacing**2
    if ground is not None or is_mostly_missing:
        per_block = max(samples // len(chosen), 1)
        search = functools.partial(_sample_off_ground, ground, spacing, per_block)
        sample = _joined(workers.map(search, blocks))
    if ground is not None:
        ground_size = GROUND_WEIGHT * max(sample.size, 1)
        sample = _joined([sample, _flat_sample(ground, ground_size)])

    return Survey(
        sample,
        color=pages[0].color,
        in_bytes=all(page.dtype == np.uint8 for page in pages),
        lossy=all(page.lossy for page in pages),
    )


def pooled(surveys: Sequence[Survey]) -> Survey:
    """Make one survey of several whose images have the same bands."""
    return Survey(
        _joined([part.sample for part in surveys]),
        color=surveys[0].color,
        in_bytes=all(part.in_bytes for part in surveys),
        lossy=all(part.lossy for part in surveys),
    )


def largest_magnitude(pages: Sequence[Raster], workers: Workers) -> float:
    """Bound the absolute value of every pixel that holds data."""
    if all(page.dtype == np.uint8 for page in pages):
        return 255.0
    return max(workers.map(_largest_in_block, _blocks_of(pages)))


def _largest_in_block(block: _PageBlock) -> float:
    values, valid = block.read()
    if valid is not None:
        values = values[valid]
    return max(-float(values.min(initial=0)), float(values.max(initial=0)))


def _blocks_of(pages: Sequence[Raster]) -> list[_PageBlock]:
    return [_PageBlock(page, box) for page in pages for box in page.blocks()]


def _spread_evenly(blocks: list[_PageBlock], count: int) -> list[_PageBlock]:
    """Choose at most `count` blocks from all over, and keep their order."""
    # Multiples of the golden ratio spread evenly without falling into the columns of a grid.
    fractions = np.arange(len(blocks)) * GOLDEN_RATIO % 1
    numbers = np.argsort(fractions)[:count]
    return [blocks[number] for number in sorted(numbers)]


def _joined(parts: Sequence[PixelSample]) -> PixelSample:
    return PixelSample(
        np.concatenate([part.values for part in parts], axis=1),
        np.concatenate([part.ripples for part in parts], axis=1),
        np.concatenate([part.nearby for part in parts], axis=1),
        np.concatenate([part.distant for part in parts], axis=1),
    )


def _flat_ground(sample: PixelSample) -> Array | None:
    """Return the (band,) value that nearly the whole sample has, if there is one."""
    if not sample.size:
        return None
    middle = sample.size // 2
    median = np.partition(sample.values, middle, axis=1)[:, middle]
    differs = (sample.values != median[:, None]).any(axis=0)
    return median if differs.mean() < SPARSE_SHARE else None


def _flat_sample(ground: Array, size: int) -> PixelSample:
    """Return `size` pixels from the midst of a flat ground."""
    values = ground[:, None].repeat(size, axis=1)
    return PixelSample(values, ripples=np.zeros_like(values), nearby=values, distant=values)


def _sample_grid(spacing: int, block: _PageBlock) -> PixelSample:
    """Sample the pixels with data in every `spacing`th row and column."""
    pixels = block.read()
    height, width, _ = pixels.values.shape
    rows = np.arange(0, height, spacing)
    columns = np.arange(0, width, spacing)
    indices = (rows[:, None] * width + columns).ravel()
    if pixels.valid is not None:
        indices = indices[pixels.valid.take(indices)]
    return _sample_at(pixels, indices, spacing)


def _sample_off_ground(
    ground: Array | None, spacing: int, count: int, block: _PageBlock
) -> PixelSample:
    """Sample about `count` of the pixels that hold data and differ from any `ground`."""
    pixels = block.read()
    if ground is None:
        wanted = np.ones(block.box.shape, bool)
    else:
        wanted = np.zeros(block.box.shape, bool)
        for band, value in enumerate(ground):
            wanted |= pixels.values[..., band] != value
    if pixels.valid is not None:
        wanted &= pixels.valid
    indices = np.flatnonzero(wanted)
    stride = max(len(indices) // count, 1)
    return _sample_at(pixels, indices[::stride], spacing)


def _sample_at(pixels: Pixels, indices: Array, spacing: int) -> PixelSample:
    """Sample the pixels that have these indices, counted along rows."""
    distant_lag = max(spacing, LAG)
    offsets = np.array([(0, 0), (0, 1), (1, 0), (1, 1), (LAG, LAG), (distant_lag, distant_lag)])
    own, right, below, diagonal, nearby, distant = _neighbors(pixels, indices, offsets)
    with np.errstate(over="ignore", invalid="ignore"):
        # The mixed second difference is 0 on a plane. Its four terms double a noise's deviation.
        ripples = np.abs((own - right) - (below - diagonal)) / 2
    return PixelSample(own, ripples, nearby, distant)


def _neighbors(pixels: Pixels, indices: Array, offsets: Array) -> Array:
    """Read the values at some offsets from each of some pixels.

    Parameters
    ----------
    pixels : Pixels
    indices : (pixel,) integer array
        Of pixels that hold data, counted along rows.
    offsets : (offset, 2) integer array
        Steps down and to the right, none of them negative.

    Returns
    -------
    (offset, band, pixel) float array
        NaN where an offset leads out of the block, or to a pixel without data.
    """
    height, width, _ = pixels.values.shape
    rows, columns = np.divmod(indices, width)
    down = offsets[:, :1]
    across = offsets[:, 1:]
    exists = (rows + down < height) & (columns + across < width)
    targets = rows + down * exists, columns + across * exists
    if pixels.valid is not None:
        exists &= pixels.valid[targets]

    neighbors = pixels.values[targets].transpose(0, 2, 1).astype(float, order="C")
    offset, pixel = np.nonzero(~exists)
    neighbors[offset, :, pixel] = np.nan
    return neighbors
