"""Which values count as black and white."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshift_cli.core.parallel import spread
from meanshift_cli.params.segment import PLAIN
from meanshift_cli.raster import Array, Box, Raster

SAMPLES = 16384  # About how many pixels the extremes and the noise are estimated from.
TAIL = 0.005  # The share of values that lies beyond each robust extreme.
NOISE_SPAN = 3 * 100 / PLAIN[1]  # Over this many deviations, the default radius is three of them.
LAB_NOISE = 3.5  # Independent noise in R, G and B spreads this much further in weighted Lab.


@dataclass(frozen=True)
class Scale:
    """Black and white for each band. `photo` bands are sRGB or its gray, and go through Lab."""

    low: Array
    high: Array
    photo: bool
    least: Array  # The extremes of the data, which may lie beyond black and white.
    most: Array

    @functools.cached_property
    def ranges(self) -> list[list[float]]:
        """List the distinct (black, white) pairs: one, or one for each band."""
        pairs = np.column_stack([self.low, self.high]).tolist()
        return pairs if any(pair != pairs[0] for pair in pairs) else pairs[:1]


def choose_scale(pages: Sequence[Raster], value_range: Sequence[float] | None = None) -> Scale:
    """Choose one scale for pages that have the same type and bands."""
    first = pages[0]
    if first.dtype == np.uint8:
        return _byte_scale(first.bands, first.color, *value_range or (0, 255))
    ones = np.ones(first.bands)
    step = max(1, round((sum(page.size for page in pages) / SAMPLES) ** 0.5))
    blocks = [(page, box) for page in pages for box in page.blocks()]
    surveys = [s for s in spread(functools.partial(_survey, step), blocks) if s]
    if not surveys:
        return Scale(0 * ones, ones, first.color, 0 * ones, ones)
    extremes, samples, ripples = (np.concatenate(part) for part in zip(*surveys, strict=True))
    least, most = extremes.min(axis=0), extremes.max(axis=0)
    if value_range:
        return Scale(value_range[0] * ones, value_range[1] * ones, first.color, least, most)
    if not first.color:
        low, high = _stretch(samples, ripples, least, most)
        return Scale(low, high, False, least, most)
    white = 65535.0 if first.dtype == np.uint16 else 1.0
    darkest, brightest = least.min(keepdims=True), most.max(keepdims=True)
    # Resampling makes a float photo overshoot a little.
    fits = first.dtype.kind != "i" and darkest > -0.25 * white and brightest < 1.25 * white
    if fits and brightest - darkest > white / 8:
        return Scale(0 * ones, white * ones, True, least, most)
    ripples = LAB_NOISE * ripples.reshape(-1, 1)
    low, high = _stretch(samples.reshape(-1, 1), ripples, darkest, brightest)
    return Scale(low * ones, high * ones, True, least, most)


@functools.lru_cache(16)
def _byte_scale(bands: int, color: bool, low: float, high: float) -> Scale:
    ones = np.ones(bands)
    return Scale(low * ones, high * ones, color or bands == 1, 0 * ones, 255 * ones)


def _survey(step: int, block: tuple[Raster, Box]) -> tuple[Array, Array, Array] | None:
    """Return a block's extremes, some of its pixels, and how far 2x2 cells are from a plane."""
    values, valid = block[0].read(block[1])
    if valid is None:  # Reducing over whole rows first is what numpy does quickly.
        extremes = [values.min(axis=0).min(axis=0), values.max(axis=0).max(axis=0)]
        valid = np.broadcast_to(True, values.shape[:2])
    elif valid.any():
        kept = np.ascontiguousarray(values[valid].T)
        extremes = [kept.min(axis=1), kept.max(axis=1)]
    else:
        return None
    ends = slice(0, -1, step), slice(1, None, step)
    corners = [(rows, columns) for rows in ends for columns in ends]
    whole = np.logical_and.reduce([valid[corner] for corner in corners])
    a, b, c, d = (values[corner][whole].astype(float) for corner in corners)
    sample = values[::step, ::step][valid[::step, ::step]]
    return np.array(extremes, float), sample.astype(float), np.abs(a - b - c + d) / 2


def _stretch(samples: Array, ripples: Array, least: Array, most: Array) -> tuple[Array, Array]:
    """Return robust extremes, moved apart where the noise would otherwise fill the range."""
    low, high = least, most
    if len(samples):
        ordered, tail = np.sort(samples, axis=0), int(TAIL * len(samples))
        spread_out = ordered[tail] < ordered[-1 - tail]
        low, high = np.where(spread_out, [ordered[tail], ordered[-1 - tail]], [least, most])
    noise = np.zeros(len(low))
    if len(ripples) >= 16:  # The lower 80% of a normal's sizes average 0.559 deviations.
        noise = np.sort(ripples, axis=0)[: len(ripples) * 4 // 5].mean(axis=0) / 0.559
    missing = np.maximum(NOISE_SPAN * noise - (high - low), 0)
    missing = np.where(high > low, missing, np.maximum(np.abs(low), 1))
    return low - missing / 2, high + missing / 2
