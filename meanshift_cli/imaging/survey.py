"""A sample of an image's pixels and of its noise, from which black and white are chosen."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.raster import Box, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

SAMPLES = 8192  # About how many pixels are drawn,
MAX_BLOCKS = 64  # from at most this many blocks, so that a huge file is not read twice.
FEW = 0.02  # With under this share of pixels that hold data and differ, all blocks are searched.
GROUND_WEIGHT = 4  # A flat ground then counts this many times as much as all that was found on it.
LAG = 4  # Pixels: beyond the reach of most smoothed noise, and within most objects.
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Survey:
    """Pixels drawn from images that have the same bands.

    Attributes
    ----------
    values : (band, pixel) float array
    ripples : (band, pixel) float array
        How far the 2x2 cell at each pixel is from a plane. NaN if the cell is not whole.
    nearby, distant : (band, pixel) float array
        The value down and to the right, by LAG pixels and by the sample's own spacing, which
        grows with the image. NaN if there is none.
    color : bool
        Whether the bands are sRGB.
    in_bytes, lossy : bool
        Whether all images have 8 bits, and whether all were compressed for viewing.
    """

    values: Array
    ripples: Array
    nearby: Array
    distant: Array
    color: bool
    in_bytes: bool
    lossy: bool


def survey(pages: Sequence[Raster], workers: Workers = SERIAL, samples: int = SAMPLES) -> Survey:
    """Draw about `samples` pixels that hold data, evenly from pages that have the same bands."""
    blocks = [(page, box) for page in pages for box in page.blocks()]
    # Multiples of the golden ratio spread evenly without falling into the columns of a grid.
    order = np.argsort(np.arange(len(blocks)) * GOLDEN_RATIO % 1)
    some = [blocks[number] for number in sorted(order[:MAX_BLOCKS])]
    area = sum(math.prod(box.shape) for _, box in some)
    step = max(1, round(math.sqrt(area / samples)))
    drawn = np.concatenate(workers.map(functools.partial(_on_grid, step), some), axis=2)

    ground = _flat_ground(drawn[0])
    if ground is not None or drawn.shape[2] < FEW * area / step**2:
        search = functools.partial(_off_ground, ground, step, max(samples // len(some), 1))
        drawn = np.concatenate(workers.map(search, blocks), axis=2)
    if ground is not None:
        flat = np.stack([ground, np.zeros_like(ground), ground, ground])[..., None]
        drawn = np.dstack([drawn, flat.repeat(GROUND_WEIGHT * max(drawn.shape[2], 1), axis=2)])
    values, ripples, nearby, distant = drawn
    in_bytes = all(page.dtype == np.uint8 for page in pages)
    lossy = all(page.lossy for page in pages)
    return Survey(values, ripples, nearby, distant, pages[0].color, in_bytes, lossy)


def pooled(surveys: Sequence[Survey]) -> Survey:
    """Make one survey of several whose images have the same bands."""
    return Survey(
        np.hstack([part.values for part in surveys]),
        np.hstack([part.ripples for part in surveys]),
        np.hstack([part.nearby for part in surveys]),
        np.hstack([part.distant for part in surveys]),
        surveys[0].color,
        all(part.in_bytes for part in surveys),
        all(part.lossy for part in surveys),
    )


def largest_size(pages: Sequence[Raster], workers: Workers) -> float:
    """Bound the absolute value of every pixel that holds data."""
    if all(page.dtype == np.uint8 for page in pages):
        return 255.0

    def of_block(block: tuple[Raster, Box]) -> float:
        values, valid = block[0].read(block[1])
        values = values if valid is None else values[valid]
        return max(-float(values.min(initial=0)), float(values.max(initial=0)))

    return max(workers.map(of_block, [(page, box) for page in pages for box in page.blocks()]))


def _flat_ground(values: Array) -> Array | None:
    """Return the pixel value that nearly the whole sample has, if there is one."""
    if not values.size:
        return None
    middle = values.shape[1] // 2
    ground = np.partition(values, middle, axis=1)[:, middle]
    differs = (values != ground[:, None]).any(axis=0)
    return ground if differs.mean() < FEW else None


def _on_grid(step: int, block: tuple[Raster, Box]) -> Array:
    values, valid = block[0].read(block[1])
    height, width, _ = values.shape
    rows, columns = np.arange(0, height, step), np.arange(0, width, step)
    pixels = (rows[:, None] * width + columns).ravel()
    return _cells(values, valid, pixels if valid is None else pixels[valid.take(pixels)], step)


def _off_ground(ground: Array | None, step: int, most: int, block: tuple[Raster, Box]) -> Array:
    values, valid = block[0].read(block[1])
    differs = np.full(values.shape[:2], ground is None)
    for band, value in enumerate(() if ground is None else ground):
        differs |= values[..., band] != value
    pixels = np.flatnonzero(differs if valid is None else differs & valid)
    return _cells(values, valid, pixels[:: max(len(pixels) // most, 1)], step)


def _cells(values: Array, valid: Array | None, pixels: Array, step: int) -> Array:
    """Return the four arrays of a `Survey`, stacked, for some pixels counted along rows."""
    height, width, bands = values.shape
    rows, columns = np.divmod(pixels, width)
    far = max(step, LAG)
    downs, acrosses = np.array([[0, 0, 1, 1, LAG, far], [0, 1, 0, 1, LAG, far]])[..., None]
    places = pixels + downs * width + acrosses
    known = (rows + downs < height) & (columns + acrosses < width)
    if valid is not None:
        known &= valid.take(places, mode="clip")
    found = values.reshape(-1, bands).take(np.where(known, places, pixels), axis=0)
    own, right, below, diagonal, nearby, distant = found.transpose(0, 2, 1).astype(float, "C")
    with np.errstate(over="ignore", invalid="ignore"):
        ripples = np.abs((own - right) - (below - diagonal)) / 2
    ripples[:, ~known[:4].all(axis=0)] = np.nan
    nearby[:, ~known[4]] = np.nan
    distant[:, ~known[5]] = np.nan
    return np.stack([own, ripples, nearby, distant])
