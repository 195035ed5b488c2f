"""The robust extremes, the noise and the grain of a band, once its outliers are left out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging.band_sample import (
    MIN_PAIRS,
    TEXTURE_SPAN,
    BandSample,
    bulk_ends,
    robust_ends,
    robust_span,
)
from meanshift_cli.imaging.outliers import without_cloud, without_far_group, without_fill_values
from meanshift_cli.jit.arrays import Array

QUIET_SHARE = 0.8  # Noise is measured on this share of the ripples. The largest may be edges.
QUIET_MEAN = 0.559  # The smallest 80% of |x| average this much, for a standard normal x.

# These thresholds are tuned.
MIN_GRAIN_SPAN = 1.5  # Steps. Less is only two levels, as in a drawing or a mask.
MIN_RIPPLE = 0.25  # Steps. Rounding makes ripples of half a step; less is the error of floats.
BUSY_SHARE = 0.1  # A band with under a step of noise has grain if more than this share varies.
GRAIN_STEPS = 2.5  # The most steps that the grain of rounding or compression covers.
SMOOTHED_RATIO = 1.5  # Nearby pixels differ by more deviations than this if noise is smoothed.
PAPER_GRAIN = 2  # The grain of smoothed noise, in median differences between nearby pixels.


class Extremes(NamedTuple):
    """What is known of a band, in its own units.

    Attributes
    ----------
    low, high : float
        The robust extremes.
    outer_low, outer_high : float
        The same with far groups and clouds, but without fill values.
    noise : float
        A standard deviation.
    step : float
        The least gap between two values.
    grain : float
        The size of blotches left by rounding, compression or paper, too smooth to count as noise.
    """

    low: float
    high: float
    outer_low: float
    outer_high: float
    noise: float
    step: float
    grain: float

    @property
    def span(self) -> float:
        """The distance between the robust extremes."""
        return self.high - self.low

    @property
    def has_outliers(self) -> bool:
        """Whether a far group or a cloud lies beyond the robust extremes."""
        return self.low != self.outer_low or self.high != self.outer_high


NO_DATA = Extremes(low=0, high=1, outer_low=0, outer_high=1, noise=0, step=0, grain=0)


def find_extremes(band: BandSample, in_bytes: bool) -> Extremes:
    """Measure a band without its fill values, far groups and clouds."""
    if not len(band.values):
        return NO_DATA
    outer, inner, step = _sort_out(band)
    low, high = robust_ends(inner)
    outer_low, outer_high = robust_ends(outer)
    noise = _noise(inner, band)
    grain = _grain(inner, band, noise, step, in_bytes)
    return Extremes(low, high, outer_low, outer_high, noise, step, grain)


def find_outer_extremes(band: BandSample) -> Extremes:
    """Measure a band for a viewer, which shows far groups and clouds, and does not mind grain."""
    if not len(band.values):
        return NO_DATA
    outer, inner, step = _sort_out(band)
    low, high = robust_ends(outer)
    noise = _noise(inner, band)  # That of the scene, not of its clouds.
    return Extremes(low, high, low, high, noise, step, grain=0)


def joint_extremes(bands: Sequence[Extremes]) -> Extremes:
    """Describe several bands as one, whose noise is the root mean square of theirs."""
    noises = [band.noise for band in bands]
    return Extremes(
        low=min(band.low for band in bands),
        high=max(band.high for band in bands),
        outer_low=min(band.outer_low for band in bands),
        outer_high=max(band.outer_high for band in bands),
        noise=math.hypot(*noises) / math.sqrt(len(bands)),
        step=max(band.step for band in bands),
        grain=max(band.grain for band in bands),
    )


def _sort_out(band: BandSample) -> tuple[Array, Array, float]:
    """Return the sorted values less fill values, those less all outliers, and the least step."""
    outer = without_fill_values(np.sort(band.values), band)
    step = _least_step(outer)
    inner = without_far_group(outer, band, step)
    inner = without_cloud(inner, band, step)
    return outer, inner, step


def _least_step(ordered: Array) -> float:
    """Return the least gap between two different values, or 0 if all are equal."""
    gaps = np.diff(ordered)
    return float(gaps[gaps > 0].min()) if ordered[0] < ordered[-1] else 0.0


def _noise(ordered: Array, band: BandSample) -> float:
    """Estimate the standard deviation of white noise, from a trimmed mean of the ripples."""
    ripples = band.ripples_in(ordered)
    if len(ripples) < MIN_PAIRS:
        return 0.0
    quiet = np.sort(ripples)[: int(QUIET_SHARE * len(ripples))]
    return float(quiet.mean() / QUIET_MEAN)


def _grain(ordered: Array, band: BandSample, noise: float, step: float, in_bytes: bool) -> float:
    """Measure the blotches that ripples do not show."""
    low, high = robust_ends(ordered)
    if high - low < MIN_GRAIN_SPAN * step:
        return 0.0
    of_rounding = _rounding_grain(ordered, band, step, in_bytes) if noise < step else 0.0
    of_paper = _paper_grain(ordered, band, noise) if in_bytes else 0.0
    return max(of_rounding, of_paper)


def _rounding_grain(ordered: Array, band: BandSample, step: float, in_bytes: bool) -> float:
    """Measure the blotches of rounding or compression, which cover the levels of the bulk."""
    ripples = band.ripples_in(ordered)
    is_dithered = np.count_nonzero(ripples > MIN_RIPPLE * step) > BUSY_SHARE * len(ripples)
    # Compression leaves flat blocks. They have no ripples, but differ from sample to sample.
    is_blocky = in_bytes and step == 1 and np.mean(np.diff(band.values) != 0) > BUSY_SHARE
    if not (is_dithered or is_blocky):
        return 0.0
    low, high = bulk_ends(ordered)
    return min(high - low + step, GRAIN_STEPS * step)


def _paper_grain(ordered: Array, band: BandSample, noise: float) -> float:
    """Measure the blotches of a band that holds nothing but smoothed noise, as an empty scan."""
    difference = band.nearby_difference(ordered)
    is_smoothed = difference > SMOOTHED_RATIO * noise
    is_only_texture = robust_span(ordered) < TEXTURE_SPAN * difference
    return PAPER_GRAIN * difference if is_smoothed and is_only_texture else 0.0
