"""Which values count as black and white, and in which space colors are compared."""

import enum
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.extremes import (
    BYTE_STEPS,
    GRAIN_STEPS,
    NOISE_SPAN,
    TAIL,
    WHITES,
    Band,
    Extremes,
    find_extremes,
)
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.survey import Survey, largest_size, survey
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

COVERAGE = 1 / 3  # A photo's robust extremes span at least this much of black to white,
OVERSHOOT = 0.25  # and resampling takes them no further than this beyond it.
PICTURE_NOISE = 10  # A picture spans more deviations of its noise than this. Noise alone spans 5.
FULL = 0.1  # A span within this share of a white is all of its range.
LAB_NOISE = 3.5  # Independent noise in R, G and B spreads this much further in weighted Lab.
GRAIN_SPAN = 25  # Over this many times its grain, the default radius is twice that.
LAB_GRAIN = 2  # Grain in color spreads this much further.
SMALL = 1_000_000  # Pixels. Up to this size, a survey is a fair share of a whole run.
GLANCE = 1024  # Pixels that are looked at instead,
PLAIN_COVERAGE = 0.75  # and the share of the range's sixteenths that they must fall in.
HEADROOM = 1.5  # Pictures show a cloud or a far group up to so many ranges beyond the range.
DIM = 128  # An 8-bit image whose white is below this is brightened for viewing.


class Space(enum.Enum):
    """How a pixel's values become the bands that are compared."""

    LAB = enum.auto()  # sRGB or its gray, as CIE Lab.
    LINEAR = enum.auto()  # Each band from its own black to its own white.
    GRAY = enum.auto()  # Gray stored as RGB: red, and how far green and blue are from it.


@dataclass(frozen=True)
class ValueRange:
    """Black and white for each band.

    Attributes
    ----------
    low, high : (band,) float array
    space : Space
    compressed : bool
        Whether values far beyond black and white are drawn in, without losing their order.
    largest : float
        A bound on the absolute value of the data.
    shown : (2, band) float array, optional
        Black and white for pictures, with some room for what the range leaves out.
    """

    low: Array
    high: Array
    space: Space
    compressed: bool = False
    largest: float = math.inf
    shown: Array | None = None

    @functools.cached_property
    def pairs(self) -> list[list[float]]:
        """The distinct (black, white) pairs: one, or one for each band."""
        pairs = np.column_stack([self.low, self.high]).tolist()
        return pairs if any(pair != pairs[0] for pair in pairs) else pairs[:1]

    @property
    def is_bytes(self) -> bool:
        """Whether black is 0 and white is 255."""
        return self.pairs == [[0, BYTE_STEPS]]


def choose_range(
    pages: Sequence[Raster], given: Sequence[float] | None = None, workers: Workers = SERIAL
) -> ValueRange:
    """Choose one range for pages with the same bands. `given` is LO, HI for all or for each."""
    if given is None:
        if len(pages) == 1 and _is_plainly_a_photo(pages[0]):
            return ValueRange(np.zeros(3), np.full(3, 255.0), Space.LAB, largest=255.0)
        return automatic_range(survey(pages, workers))
    bands = pages[0].bands
    if len(given) not in (2, 2 * bands):
        pairs = len(given) // 2
        raise MeanshiftError(f"--value-range has {pairs} pairs, but the bands in use are {bands}")
    low, high = np.broadcast_to(np.reshape(given, (-1, 2)), (bands, 2)).T.astype(float, "C")
    space = _space(survey(pages, workers)) if pages[0].color else Space.LINEAR
    return ValueRange(low, high, space, largest=largest_size(pages, workers))


def automatic_range(sample: Survey) -> ValueRange:
    """Give a photo the range that it was encoded for, and other data its robust extremes."""
    return _range_in(_space(sample), sample, _measure(sample))


def is_photo(image: Raster, workers: Workers = SERIAL) -> bool:
    """Tell whether an image is gray or RGB, and uses the range that it has for display."""
    if not (image.color or image.bands == 1):
        return False
    sample = survey([image], workers)
    bands = _measure(sample)
    chosen = _range_in(_space(sample), sample, bands)
    black, white = chosen.pairs[0]
    if chosen.space is Space.LAB:
        return black == 0 and white in WHITES
    return white - black > COVERAGE * _white_if_bytes(bands[0], sample)


def display_range(pages: Sequence[Raster], workers: Workers = SERIAL) -> ValueRange:
    """Return the range of a viewer, which shows 8-bit data as it is and stretches the rest."""
    first = pages[0]
    if first.dtype == np.uint8:
        space = Space.LAB if first.color or first.bands == 1 else Space.LINEAR
        return ValueRange(np.zeros(first.bands), np.full(first.bands, 255.0), space)
    sample = survey(pages, workers)
    bands = [b._replace(low=b.outer_low, high=b.outer_high, grain=0) for b in _measure(sample)]
    chosen = _range_in(Space.LAB if first.color else Space.LINEAR, sample, bands)
    return ValueRange(chosen.low, chosen.high, chosen.space)


def range_for_pictures(image: Raster, chosen: ValueRange, brighten: bool) -> ValueRange:
    """Return the range in which to draw an image. 8-bit gray and RGB keep their true colors."""
    if chosen.shown is None:
        return chosen
    low, high = chosen.shown
    if image.dtype != np.uint8 or not (image.color or image.bands == 1):
        return ValueRange(low, high, chosen.space)
    true_colors = display_range([image])
    return replace(true_colors, high=high) if brighten and 0 < high[0] < DIM else true_colors


def _is_plainly_a_photo(image: Raster) -> bool:
    """Spare a small 8-bit color image its survey, if it has values all over the range."""
    if not image.color or image.dtype != np.uint8 or image.size > SMALL:
        return False
    values, valid = image.read(image.box)
    step = math.isqrt(image.size // GLANCE) + 1
    pixels = values[::step, ::step].reshape(-1, 3)
    shares = np.bincount(pixels.ravel() // 16, minlength=16) / pixels.size
    is_tinted = np.mean(pixels[:, 0] != pixels[:, 2]) > 0.5
    return bool(valid is None and is_tinted and np.mean(shares > 2 * TAIL) >= PLAIN_COVERAGE)


def _measure(sample: Survey) -> list[Extremes]:
    bands = map(Band, sample.values, sample.ripples, sample.nearby, sample.distant)
    return [find_extremes(band, sample.in_bytes) for band in bands]


def _space(sample: Survey) -> Space:
    if not sample.color:
        return Space.LINEAR
    tinted = np.count_nonzero((sample.values[1:] != sample.values[0]).any(axis=0))
    return Space.LAB if tinted > TAIL * sample.values.shape[1] else Space.GRAY


def _range_in(space: Space, sample: Survey, bands: list[Extremes]) -> ValueRange:
    if sample.color:  # One range for all three bands, or the hues would shift.
        joint = _joint(bands)
        pair = _range_of_color(joint, sample) if space is Space.LAB else _widened(joint, sample)
        bands, pairs = [joint] * 3, [pair] * 3
    else:
        pairs = [_widened(band, sample) for band in bands]
    low, high = np.transpose(pairs).copy()
    room = HEADROOM * (high - low) * [(b.low, b.high) != (b.outer_low, b.outer_high) for b in bands]
    shown_low = np.clip([band.outer_low for band in bands], low - room, low)
    shown_high = np.clip([band.outer_high for band in bands], high, high + room)
    largest = 255.0 if sample.in_bytes else math.inf
    return ValueRange(low, high, space, True, largest, np.array([shown_low, shown_high]))


def _joint(bands: list[Extremes]) -> Extremes:
    lows, highs, outer_lows, outer_highs, noises, steps, grains = zip(*bands, strict=True)
    ends = min(lows), max(highs), min(outer_lows), max(outer_highs)
    return Extremes(*ends, math.hypot(*noises) / math.sqrt(3), max(steps), max(grains))


def _range_of_color(joint: Extremes, sample: Survey) -> tuple[float, float]:
    if sample.lossy:
        return 0.0, 255.0
    for white in WHITES:
        fits = joint.low > -OVERSHOOT * white and joint.high < (1 + OVERSHOOT) * white
        covers = joint.high - joint.low > COVERAGE * white
        are_counts = white == 1 and joint.step == 1
        if fits and covers and _is_picture(joint) and not are_counts:
            return 0.0, white
    return _widened(joint, sample, LAB_NOISE, LAB_GRAIN)


def _widened(
    band: Extremes, sample: Survey, noise_gain: float = 1, grain_gain: float = 1
) -> tuple[float, float]:
    """Move the extremes apart until noise and grain are small beside the default radius."""
    white = _white_if_bytes(band, sample)
    grain = max(band.grain, GRAIN_STEPS * sample.lossy)
    for_grain = min(GRAIN_SPAN * grain_gain * grain, white)
    least_span = max(NOISE_SPAN * noise_gain * band.noise, for_grain)
    if least_span >= white and _is_picture(band):  # Fine texture has passed for noise.
        return 0.0, white
    span = band.high - band.low
    missing = max(least_span - span, 0) if span or least_span else max(abs(band.low), 1)
    return band.low - missing / 2, band.high + missing / 2


def _is_picture(band: Extremes) -> bool:
    """Tell a picture from noise, which has many levels and never reaches from black to white."""
    span = band.high - band.low
    is_full = any(abs(span / white - 1) < FULL for white in WHITES)
    return span > PICTURE_NOISE * band.noise or span == band.step or is_full


def _white_if_bytes(band: Extremes, sample: Survey) -> float:
    """Recognize 8-bit data, also if it was converted to 0..1 or to 16 bits. The rest has none."""
    if sample.in_bytes:
        return 255.0
    for white in (1.0, 65535.0):
        if math.isclose(band.step * BYTE_STEPS, white, rel_tol=1e-4):
            return white
    return math.inf
