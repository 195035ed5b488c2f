"""Robust statistics of one band of a survey.

`ordered` always stands for a run of the band's sorted values: all of them, or those that remain
once outliers are cut from either end.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging.survey import PixelSample
from meanshift_cli.jit.arrays import Array

BYTE_STEPS = 255  # From black to white in 8 bits.

TAIL = 0.005  # The share of values that lies beyond each robust extreme.
MAX_TAIL = 1 / 8  # A tail is rounded up, but in a tiny sample to no more than this share.
BULK_SHARE = 2 / 3  # The bulk is the shortest interval that holds this share of the values.
MIN_PAIRS = 16  # Fewer ripples or differences say nothing.

# In normal noise, however smooth, 99% of the differences between two pixels are within 3.8 times
# their median, and the robust span of the values is 5.4 times that median.
EDGE_QUANTILE = 0.99  # The quantile of the differences that is tested for edges.
EDGE_RATIO = 4.5  # An edge is larger than so many median differences, which noise is not.
EDGE_SHARE = 0.25  # An edge is larger than this share of the span, which shading is not.
TEXTURE_SPAN = 8  # Values that span fewer median differences than this are only noise or texture.


class PairDifferences(NamedTuple):
    """The sizes of differences within pairs of pixels: their median and their EDGE_QUANTILE."""

    median: float
    large: float


@dataclass(frozen=True)
class BandSample:
    """One band of a `PixelSample`. Each method looks only at pixels with a value in `ordered`."""

    values: Array
    ripples: Array
    nearby: Array
    distant: Array

    def ripples_in(self, ordered: Array) -> Array:
        """Return the ripples that are known."""
        ripples = self.ripples[_is_within(self.values, ordered)]
        return ripples[np.isfinite(ripples)]

    def nearby_difference(self, ordered: Array) -> float:
        """Return the median difference between nearby pixels."""
        return self._differences(ordered, self.nearby).median

    def has_edges(self, ordered: Array, step: float) -> bool:
        """Tell whether some pixels differ by more than noise, rounding to `step` or shading do."""
        above_shading = EDGE_SHARE * robust_span(ordered)
        # In large fields, few nearby pixels lie across an edge, so look further too.
        for partners in (self.nearby, self.distant):
            differences = self._differences(ordered, partners)
            above_noise = EDGE_RATIO * (differences.median + step / 2)
            if differences.large > max(above_noise, above_shading):
                return True
        return False

    def _differences(self, ordered: Array, partners: Array) -> PairDifferences:
        both_within = _is_within(self.values, ordered) & _is_within(partners, ordered)
        sizes = np.sort(np.abs(self.values[both_within] - partners[both_within]))
        if len(sizes) < MIN_PAIRS:
            return PairDifferences(0.0, 0.0)
        median = float(sizes[len(sizes) // 2])
        large = float(sizes[int(EDGE_QUANTILE * len(sizes))])
        return PairDifferences(median, large)


def split_bands(sample: PixelSample) -> list[BandSample]:
    """Return each band of a sample by itself."""
    return list(map(BandSample, sample.values, sample.ripples, sample.nearby, sample.distant))


def tail_length(ordered: Array) -> int:
    """Count the values beyond each robust extreme."""
    return min(math.ceil(TAIL * len(ordered)), int(MAX_TAIL * len(ordered)))


def trimmed(ordered: Array) -> Array:
    """Cut off both tails."""
    tail = tail_length(ordered)
    return ordered[tail : len(ordered) - tail]


def robust_span(ordered: Array) -> float:
    """Return the distance between the robust extremes, or 0 if there are no values."""
    body = trimmed(ordered)
    return float(body[-1] - body[0]) if len(body) else 0.0


def robust_ends(ordered: Array) -> tuple[float, float]:
    """Return the robust extremes or, if they are equal, the outermost values."""
    body = trimmed(ordered) if robust_span(ordered) else ordered
    return float(body[0]), float(body[-1])


def bulk_ends(ordered: Array) -> tuple[float, float]:
    """Return the ends of the shortest interval that holds BULK_SHARE of the values."""
    count = int(BULK_SHARE * len(ordered))
    widths = ordered[count:] - ordered[: len(ordered) - count]
    start = int(widths.argmin())
    return float(ordered[start]), float(ordered[start + count])


def _is_within(values: Array, ordered: Array) -> Array:
    return np.asarray((values >= ordered[0]) & (values <= ordered[-1]))
