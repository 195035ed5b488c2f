"""Cut from a band's sorted values what should not decide its black and white.

There are three kinds: a fill value, a group of values far across an empty gap, and a cloud, whose
soft rim leaves no such gap. By its values alone, a cloud on fields looks just like cells on a
ground. So a group or a cloud goes only if what remains has edges of its own.

Each function takes a run of sorted values, `ordered`, and returns a part of it. `step` is the
least gap between two values. The thresholds are tuned.
"""

import math

import numpy as np

from meanshift_cli.imaging.band_sample import (
    BYTE_STEPS,
    TEXTURE_SPAN,
    BandSample,
    bulk_ends,
    robust_ends,
    robust_span,
    tail_length,
    trimmed,
)
from meanshift_cli.jit.arrays import Array

FILL_SHARE = 0.25  # A fill value is further from the other values than this share of their span.
FEW_LEVELS = 32  # Values with no more gaps than this may be a drawing or a map of classes.
FILL_GAPS = 8  # A fill value is further from so few levels than this many times their widest gap.

FAR_GAP = 4  # A far group is more than this many times the span of the other values away from them.
MIN_DARK_SHARE = 0.25  # The values below such a gap are kept if they are at least this share.

BULK_REACH = 3  # A cloud is further from the bulk than so many of the bulk's widths.
MIN_CLOUD_GAIN = 4  # A cloud widens the span by more than this factor.
MAX_CLOUD_GAIN = 256  # A span that widens by more than this is a smooth peak on its faint skirt.
RIM_SHARE = 1 / 8  # A cloud's rim, which goes with it, has about this share of its pixels.


def without_fill_values(ordered: Array, band: BandSample) -> Array:
    """Drop repeated values from the ends, for as long as they lie apart from the rest."""
    while True:
        rest = _without_outermost_fill(ordered, band)
        if len(rest) == len(ordered):
            return ordered
        ordered = rest


def without_far_group(ordered: Array, band: BandSample, step: float) -> Array:
    """Keep one side of the widest, nearly empty gap, if the other would hide its edges."""
    tail = tail_length(ordered)
    if not tail:
        return ordered
    body = trimmed(ordered)
    gaps = body[tail:] - body[:-tail]  # Each has a tail's worth of stray values in it.
    widest = int(gaps.argmax())
    gap = gaps[widest]

    count_below = ordered.searchsorted(body[widest] + gap / 2)
    keeps_dark_side = count_below >= MIN_DARK_SHARE * len(ordered)
    rest = ordered[:count_below] if keeps_dark_side else ordered[count_below:]
    is_far = 0 < FAR_GAP * robust_span(rest) < gap
    return rest if is_far and band.has_edges(rest, step) else ordered


def without_cloud(ordered: Array, band: BandSample, step: float) -> Array:
    """Drop a minority far from the bulk, if it would hide the edges within the bulk's reach."""
    low, high = bulk_ends(ordered)
    reach = max(BULK_REACH * (high - low), BYTE_STEPS * step)  # 8 bits can hold no cloud.
    count_below = ordered.searchsorted(low - reach)
    count_above = len(ordered) - ordered.searchsorted(high + reach, "right")

    cut_below = count_below + int(RIM_SHARE * count_below)
    cut_above = count_above + int(RIM_SHARE * count_above)
    rest = ordered[cut_below : len(ordered) - cut_above]
    rest_span = robust_span(rest)
    is_far = MIN_CLOUD_GAIN * rest_span < robust_span(ordered) < MAX_CLOUD_GAIN * rest_span
    return rest if is_far and band.has_edges(rest, step) else ordered


def _without_outermost_fill(ordered: Array, band: BandSample) -> Array:
    """Drop a fill value at both robust extremes or else at one, and all that lies beyond it."""
    low, high = robust_ends(ordered)
    low_start = ordered.searchsorted(low)
    low_stop = ordered.searchsorted(low, "right")
    high_start = ordered.searchsorted(high)
    high_stop = ordered.searchsorted(high, "right")
    low_repeats = low_stop - low_start > tail_length(ordered) / 2
    high_repeats = high_stop - high_start > tail_length(ordered) / 2

    # Both come first: with one fill value left in the rest, the other would not seem far from it.
    between = ordered[low_stop:high_start]
    if low_repeats and high_repeats and _are_fill_values(between, band, low=low, high=high):
        return between
    above = ordered[low_stop:]
    if low_repeats and _are_fill_values(above, band, low=low):
        return above
    below = ordered[:high_start]
    if high_repeats and _are_fill_values(below, band, high=high):
        return below
    return ordered


def _are_fill_values(
    rest: Array, band: BandSample, low: float | None = None, high: float | None = None
) -> bool:
    """Tell whether the repeated values `low` and `high`, as given, are foreign to the `rest`."""
    span = robust_span(rest)
    if not span:
        return False
    body = trimmed(rest)
    gap_below = math.inf if low is None else body[0] - low
    gap_above = math.inf if high is None else high - body[-1]
    gap = min(gap_below, gap_above)
    if gap <= FILL_SHARE * span:
        return False

    own_gaps = np.diff(body)
    has_many_levels = np.count_nonzero(own_gaps) > FEW_LEVELS
    is_apart = has_many_levels or gap > FILL_GAPS * own_gaps.max()
    if not is_apart:
        return False  # It is one more level of a drawing.

    is_negative = low is not None and low < 0
    if is_negative or gap > BYTE_STEPS * span:
        return True  # It is not a brightness on the same scale as the rest.
    # A black ground or a saturated object is part of the picture if the rest is only texture.
    return span > TEXTURE_SPAN * band.nearby_difference(rest)
