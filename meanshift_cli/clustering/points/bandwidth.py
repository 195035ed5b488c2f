"""Choose a bandwidth from a geometric ladder of them, tried on a sample.

Too small a bandwidth breaks clusters into modes that chance explains, and too large a one joins
real ones. So a rung is worth the number of its modes that stand clear of the valleys around them,
less so if other modes hold many points or if its partition changes to either side.

Three rules score the rungs, each for weaker evidence than the last. The first that applies decides.
"""

import math

import numpy as np

from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.clustering.points.ladder import Ladder, build_ladder
from meanshift_cli.jit.arrays import Floats
from meanshift_cli.jit.workers import Workers

# The size of the sample, which limits the time.
SAMPLE_CELLS = 30_000
MIN_SAMPLE_ROWS = 2_000
MAX_SAMPLE_ROWS = 10_000

# The lowest rung.
GAP_PROBES = 100  # The gap to the nearest other point is measured at up to this many points.
GAP_MARGIN = 1.1  # A window this many times the usual gap holds the next of some rounded values.
FEW_VALUES = 8  # Up to this many distinct points may each be a cluster.
MIN_BANDWIDTH = 1e-100  # Its square is still far from a float's underflow.

# The rules. All of these are tuned. Depths are in standard deviations of sampling noise.
CLEAR_DEPTH = 3.0
LIKELY_DEPTH = 2.0
FAINT_DEPTH = 1.25
MIN_CLEAR_SHARE = 0.5  # Of the points, that clear modes must hold.
MIN_FAINT_SHARE = 0.9  # And that faint ones must.
ALIKE = 0.9  # Rungs that agree this well have nearly the same partition.
TINY_GROUP = 5  # Groups of at most this mean size are too small for statistics.
LASTING_STEPS = 4  # They count if so many steps of the ladder leave them just the same.
NEAR_BEST = 0.98  # A rung with this share of the best score is as good.


def choose_bandwidth(points: Floats, seed: int, workers: Workers) -> float:
    """Return a bandwidth for (point, axis) points whose coordinates are below 2 in size."""
    sample = _sample(points, seed)
    distinct = np.unique(sample, axis=0)
    if len(distinct) == 1:
        extent = float(np.ptp(points, axis=0).max())
        return extent / 2 or 1.0

    # The number of rungs is not known ahead, so their climbs count as no progress.
    ladder = build_ladder(KDTree(sample), _lowest_bandwidth(distinct), workers.part(0))
    return best_bandwidth(ladder)


def best_bandwidth(ladder: Ladder) -> float:
    """Take clear modes if there are any, else faint or tiny ones that last, else one cluster."""
    for rule in (_score_clear_modes, _score_faint_modes, _score_tiny_groups):
        scores = rule(ladder)
        if scores is not None:
            best = np.flatnonzero(scores >= NEAR_BEST * scores.max())
            middle = best[(len(best) - 1) // 2]
            return ladder.rungs[middle].bandwidth
    return ladder.rungs[-1].bandwidth


def _sample(points: Floats, seed: int) -> Floats:
    n_points, dims = points.shape
    size = int(np.clip(SAMPLE_CELLS // dims, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
    if n_points <= size:
        return points
    return points[np.random.default_rng(seed).choice(n_points, size, replace=False)]


def _lowest_bandwidth(distinct: Floats) -> float:
    """Start above the usual gap between points, so that rounded values do not pass for modes."""
    stride = math.ceil(len(distinct) / GAP_PROBES)
    gaps = [_gap_to_nearest(distinct, probe) for probe in distinct[::stride]]
    if len(distinct) <= FEW_VALUES:
        return max(min(gaps) / 2, MIN_BANDWIDTH)
    return max(GAP_MARGIN * float(np.median(gaps)), MIN_BANDWIDTH)


def _gap_to_nearest(points: Floats, probe: Floats) -> float:
    distances = np.linalg.norm(points - probe, axis=1)
    return float(np.partition(distances, 1)[1])  # The least is that to the probe itself.


def _score_clear_modes(ladder: Ladder) -> Floats | None:
    """If some stable rung has clear modes, prefer the most modes that are at least likely."""
    stability = ladder.stability
    n_clear, clear_share = ladder.modes_deeper_than(CLEAR_DEPTH)
    trust = np.where(clear_share >= MIN_CLEAR_SHARE, (clear_share * stability) ** 2, 0)
    if (n_clear * trust).max() <= 1:
        return None

    n_likely, likely_share = ladder.modes_deeper_than(LIKELY_DEPTH)
    scores = np.where(trust > 0, n_likely * (likely_share * stability) ** 2, 0)
    best = scores.argmax()

    # Nearby rungs may have the same modes without the chance ones, if with shallower valleys.
    plateau = np.cumsum(ladder.agreement_below < ALIKE)  # One number for each run of like rungs.
    is_nearby = plateau == plateau[best]
    has_only_those_modes = ladder.n_clusters == n_likely[best]
    is_tidy = is_nearby & has_only_those_modes & (stability >= ALIKE)
    if is_tidy.any():
        return np.where(is_tidy, stability, 0)
    return scores


def _score_faint_modes(ladder: Ladder) -> Floats | None:
    """If faint modes hold nearly all points and last for a step, prefer the most of them."""
    below = ladder.agreement_below
    above = ladder.agreement_above
    n_faint, faint_share = ladder.modes_deeper_than(FAINT_DEPTH)

    hold_most_points = faint_share >= MIN_FAINT_SHARE
    last_a_step = np.maximum(below, above) >= ALIKE
    are_few = n_faint**2 <= ladder.n_points
    qualifies = hold_most_points & last_a_step & are_few
    if not qualifies.any():
        return None
    return np.where(qualifies, n_faint * (below + above), 0)


def _score_tiny_groups(ladder: Ladder) -> Floats | None:
    """If too few points for statistics lie in plainly separate groups, prefer the most groups."""
    n_clusters = ladder.n_clusters
    # Count the steps that change nothing, of those around each rung: half below it and half above.
    is_same_as_below = ladder.agreement_below == 1
    running_counts = np.convolve(is_same_as_below, np.ones(LASTING_STEPS))
    first = LASTING_STEPS // 2
    is_lasting = running_counts[first : first + len(ladder.rungs)] == LASTING_STEPS

    has_no_lone_point = np.array([rung.sizes.min() > 1 for rung in ladder.rungs])
    are_tiny = ladder.n_points <= TINY_GROUP * n_clusters
    scores = np.where(is_lasting & has_no_lone_point & are_tiny, n_clusters, 0.0)
    return scores if scores.max() > 1 else None
