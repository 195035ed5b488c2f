"""The robust extremes and the noise of one band's sample.

Three things may be left out before the extremes are read off: a fill value, a group of values far
across an empty gap, and a cloud, whose soft rim leaves no such gap. By its values alone, a cloud on
fields looks just like cells on a ground. So a group goes only if what remains has edges of its own.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.segment import PLAIN

WHITES = (1.0, 255.0, 65535.0)  # What a picture's white may be, whatever type holds it.
BYTE_STEPS = 255
TAIL = 0.005  # The share of values that lies beyond each robust extreme.

NOISE_SPAN = 3 * 100 / PLAIN[1]  # Over this many deviations, the default radius is three of them.
MIN_PAIRS = 16  # Fewer ripples or differences say nothing.
QUIET_SHARE = 0.8  # Only the smallest ripples count, since the others may be edges.
QUIET_MEAN = 0.559  # That share of a normal distribution's sizes averages this many deviations.

BUSY = 0.1  # A band with under a step of noise has grain if more than this share of it varies.
GRAIN_STEPS = 2.5  # Grain covers the levels of the bulk, and at most so many.
SMOOTH = 1.5  # Nearby pixels differ by more deviations than this if the noise has been smoothed.

# Differences between nearby pixels. In noise, however smooth, this share is within 3.8 times their
EDGE_QUANTILE = 0.99  # median, and the values span 5.4 times it.
EDGE_RATIO = 4.5  # Edges are larger than so many times the median,
EDGE_SHARE = 0.25  # and than this share of the span, which shading is not.
TEXTURE_SPAN = 8  # Values that span fewer medians than this are only noise or texture.

FILL_SHARE = 0.25  # A fill value is further from the other values than this share of their span.
FEW_LEVELS = 32  # Where they have no more levels than this, as in a drawing or a map of classes,
FILL_GAPS = 8  # it is also further than so many times their widest gap.
FAR_GAP = 4  # A far group is so many times the span of the other values away from them.
MIN_SIDE = 0.25  # Those are the majority, or the darker side with at least this share.

BULK_SHARE = 2 / 3  # The bulk is the shortest interval that holds this share of the values.
BULK_REACH = 3  # A cloud is further from it than so many of its widths.
BRIGHTEST = 256  # It widens the span by less than this, unlike the faint skirt of a smooth peak.
RIM = 1 / 8  # Its rim, which goes with it, has about this share of its pixels.


class Extremes(NamedTuple):
    """What is known of a band.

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


@dataclass(frozen=True)
class Band:
    """A band's rows of a `Survey`. Each method looks at one stretch of the sorted values."""

    values: Array
    ripples: Array
    nearby: Array
    distant: Array

    def ripples_in(self, ordered: Array) -> Array:
        ripples = self.ripples[_is_in(self.values, ordered)]
        return ripples[np.isfinite(ripples)]

    def differences_in(self, ordered: Array, others: Array) -> tuple[float, float]:
        """Return the usual difference from `nearby` or `distant`, and a rare, large one."""
        is_in = _is_in(self.values, ordered) & _is_in(others, ordered)
        sizes = np.sort(np.abs(self.values[is_in] - others[is_in]))
        if len(sizes) < MIN_PAIRS:
            return 0.0, 0.0
        return float(sizes[len(sizes) // 2]), float(sizes[int(EDGE_QUANTILE * len(sizes))])

    def has_edges(self, ordered: Array, step: float) -> bool:
        """Look both near and far: in large fields, few nearby pixels lie across an edge."""
        for others in (self.nearby, self.distant):
            usual, large = self.differences_in(ordered, others)
            if large > max(EDGE_RATIO * (usual + step / 2), EDGE_SHARE * _span(ordered)):
                return True
        return False


def find_extremes(band: Band, in_bytes: bool) -> Extremes:
    """Measure a band of a `Survey` without its outliers, fill values and clouds."""
    if not len(band.values):
        return Extremes(0, 1, 0, 1, 0, 0, 0)
    outer = np.sort(band.values)
    while len(rest := _without_fill(outer, band)) < len(outer):
        outer = rest
    gaps = np.diff(outer)
    step = float(gaps[gaps > 0].min()) if outer[0] < outer[-1] else 0.0
    inner = _without_cloud(_without_far_group(outer, band, step), band, step)
    noise = _noise(band.ripples_in(inner))
    grain = _grain(inner, band, noise, step, in_bytes)
    return Extremes(*_ends(inner), *_ends(outer), noise, step, grain)


def _is_in(values: Array, ordered: Array) -> Array:
    return np.asarray((values >= ordered[0]) & (values <= ordered[-1]))


def _tail(ordered: Array) -> int:
    return min(math.ceil(TAIL * len(ordered)), len(ordered) // 8)


def _trimmed(ordered: Array) -> Array:
    tail = _tail(ordered)
    return ordered[tail : len(ordered) - tail]


def _span(ordered: Array) -> float:
    body = _trimmed(ordered)
    return float(body[-1] - body[0]) if len(body) else 0.0


def _ends(ordered: Array) -> tuple[float, float]:
    """Return the robust extremes or, if they are equal, the outermost values."""
    body = _trimmed(ordered) if _span(ordered) else ordered
    return float(body[0]), float(body[-1])


def _bulk(ordered: Array) -> Array:
    """Return the two ends of the bulk."""
    count = int(BULK_SHARE * len(ordered))
    start = int((ordered[count:] - ordered[: len(ordered) - count]).argmin())
    return ordered[[start, start + count]]


def _noise(ripples: Array) -> float:
    if len(ripples) < MIN_PAIRS:
        return 0.0
    return float(np.sort(ripples)[: int(QUIET_SHARE * len(ripples))].mean() / QUIET_MEAN)


def _grain(ordered: Array, band: Band, noise: float, step: float, in_bytes: bool) -> float:
    """Measure the blotches of rounding or compression, or those of an empty 8-bit scan."""
    if np.ptp(_ends(ordered)) < 1.5 * step:  # Two levels are a drawing or a mask.
        return 0.0
    grain = 0.0
    if noise < step:
        ripples = band.ripples_in(ordered)
        is_dithered = np.count_nonzero(ripples > step / 4) > BUSY * len(ripples)
        is_blocky = in_bytes and step == 1 and np.mean(np.diff(band.values) != 0) > BUSY
        if is_dithered or is_blocky:
            grain = min(float(np.ptp(_bulk(ordered))) + step, GRAIN_STEPS * step)
    if in_bytes:
        usual, _ = band.differences_in(ordered, band.nearby)
        if usual > SMOOTH * noise and _span(ordered) < TEXTURE_SPAN * usual:
            grain = max(grain, 2 * usual)
    return grain


def _is_repeated(value: float, ordered: Array) -> bool:
    count = ordered.searchsorted(value, "right") - ordered.searchsorted(value)
    return bool(count > _tail(ordered) / 2)


def _without_fill(ordered: Array, band: Band) -> Array:
    """Drop a repeated value at both robust extremes, or at one, if it lies apart from the rest."""
    low, high = _ends(ordered)
    above_low, below_high = ordered.searchsorted(low, "right"), ordered.searchsorted(high)
    for start, stop in ((above_low, below_high), (above_low, None), (None, below_high)):
        ends = [end for end, cut in ((low, start), (high, stop)) if cut is not None]
        if not all(_is_repeated(end, ordered) for end in ends):
            continue
        rest = ordered[start:stop]
        if not (span := _span(rest)):
            continue
        body = _trimmed(rest)
        below = math.inf if start is None else body[0] - low
        above = math.inf if stop is None else high - body[-1]
        if (gap := min(below, above)) <= FILL_SHARE * span:
            continue
        gaps = np.diff(body)
        is_apart = np.count_nonzero(gaps) > FEW_LEVELS or gap > FILL_GAPS * gaps.max()
        # A black ground or a saturated object is part of the picture if the rest is only texture.
        is_no_light = (start is not None and low < 0) or gap > BYTE_STEPS * span
        usual, _ = band.differences_in(rest, band.nearby)
        if is_apart and (is_no_light or span > TEXTURE_SPAN * usual):
            return rest
    return ordered


def _without_far_group(ordered: Array, band: Band, step: float) -> Array:
    """Keep one side of the widest, nearly empty gap, if the other would hide its edges."""
    tail, body = _tail(ordered), _trimmed(ordered)
    if not tail:
        return ordered
    gaps = body[tail:] - body[:-tail]
    widest = int(gaps.argmax())
    split = ordered.searchsorted(body[widest] + gaps[widest] / 2)
    side = ordered[:split] if split >= MIN_SIDE * len(ordered) else ordered[split:]
    is_far = 0 < FAR_GAP * _span(side) < gaps[widest]
    return side if is_far and band.has_edges(side, step) else ordered


def _without_cloud(ordered: Array, band: Band, step: float) -> Array:
    """Drop a minority far from the bulk, if it would hide the edges within the bulk's reach."""
    low, high = _bulk(ordered)
    reach = max(BULK_REACH * (high - low), BYTE_STEPS * step)  # 8 bits can hold no cloud.
    first, last = ordered.searchsorted(low - reach), ordered.searchsorted(high + reach, "right")
    rest = ordered[first + int(RIM * first) : last - int(RIM * (len(ordered) - last))]
    is_far = FAR_GAP * _span(rest) < _span(ordered) < BRIGHTEST * _span(rest)
    return rest if is_far and band.has_edges(rest, step) else ordered
