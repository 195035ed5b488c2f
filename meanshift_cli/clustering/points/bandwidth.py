"""Choose a bandwidth from a geometric ladder of them, tried on a sample.

Too small a bandwidth breaks clusters into modes that chance explains, and too large a one joins
real ones. So a rung is worth the number of its modes that stand clear of the valleys around them,
less so if other modes hold many points or if its partition changes to either side.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.clustering.points.climb import (
    COARSE_CELL,
    Partition,
    absorb_small,
    partition,
    stray_size,
)
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.arrays import Floats, Ints

RATIO = 2 ** (1 / 6)
MAX_RUNGS = 400
SAMPLE_CELLS, SAMPLE_ROWS = 30_000, (2_000, 10_000)
FEW_VALUES = 8  # Up to this many distinct points may each be a cluster.
MAX_MODES = 1_000  # A rung with more is not examined.
NEIGHBORS = 4  # The valleys toward this many nearest modes are measured,
VALLEY = np.linspace(0.2, 0.8, 5)  # at these shares of the way.
CLEAR, LIKELY, FAINT = 3.0, 2.0, 1.25  # Depths of a valley, in standard deviations.
FEW_POINTS, LASTING = 5, 4  # Groups this small count if this many steps up leave them the same.
STEADY = 0.9  # Rungs that agree this well are alike, and faint modes need this share of points.


@dataclass(frozen=True)
class Rung:
    """What one bandwidth finds."""

    bandwidth: float
    sizes: Ints  # Of the clusters, without the strays that they took in.
    depths: Floats  # Of the shallowest valley around each.
    agreement: float  # With the rung below.


def choose_bandwidth(points: Floats, seed: int) -> float:
    """Return a bandwidth for points whose coordinates are at most 1 in size."""
    rows = int(np.clip(SAMPLE_CELLS // points.shape[1], *SAMPLE_ROWS))
    sample = points
    if len(points) > rows:
        sample = points[np.random.default_rng(seed).choice(len(points), rows, replace=False)]
    distinct = np.unique(sample, axis=0)
    if len(distinct) == 1:
        return float(np.ptp(points, axis=0).max()) / 2 or 1.0
    return _best_rung(_ladder(KDTree(sample), _lowest_bandwidth(distinct)), len(sample))


def _lowest_bandwidth(distinct: Floats) -> float:
    """Start above the usual gap between points, so that rounded values do not pass for modes."""
    probes = distinct[:: math.ceil(len(distinct) / 100)]
    gaps = [np.partition(np.linalg.norm(distinct - probe, axis=1), 1)[1] for probe in probes]
    lowest = min(gaps) / 2 if len(distinct) <= FEW_VALUES else 1.1 * np.median(gaps)
    return max(float(lowest), 1e-100)


def _ladder(tree: KDTree, bandwidth: float) -> list[Rung]:
    """Widen the bandwidth until one cluster has been left for three rungs."""
    rungs: list[Rung] = []
    below, whole = None, 0
    while whole < 3 and len(rungs) < MAX_RUNGS:
        found = partition(tree, bandwidth, COARSE_CELL)
        min_size = stray_size(found.sizes)
        sizes = found.sizes[found.sizes >= min_size]
        whole = whole + 1 if len(tree.points) - sizes.max() < min_size else 0
        if len(sizes) > min(MAX_MODES, len(tree.points) / 2):
            bandwidth *= RATIO ** (2 if len(sizes) > MAX_MODES else 1)
            continue
        found = absorb_small(tree, found, min_size)
        agreement = 0.0 if below is None else adjusted_rand(below, found.labels)
        rungs.append(Rung(bandwidth, sizes, _depths(tree, found, bandwidth), agreement))
        below, bandwidth = found.labels, bandwidth * RATIO
    return rungs


def _depths(tree: KDTree, found: Partition, bandwidth: float) -> Floats:
    """Measure how far the density falls from each mode on the way to any higher one near it."""
    count, dims = found.modes.shape
    if count == 1:
        return np.zeros(1)
    others = _nearest_others(found.modes)
    here = found.modes[:, None, None]
    way = here + (found.modes[others][:, :, None] - here) * VALLEY[:, None]
    floors = tree.windows(way.reshape(-1, dims), bandwidth).heights.reshape(count, -1, len(VALLEY))
    peaks = found.heights[:, None]
    lowest = floors.min(axis=(1, 2))[:, None]  # For a mode that is higher than all around it.
    floor = np.where(found.heights[others] >= peaks, floors.min(axis=2), lowest)
    # A height is a Poisson sum of kernel weights, whose variance is 4 / (d + 4) times its mean.
    # A mode is placed where its points are, so one point's weight is no evidence.
    return ((peaks - 1 - floor) / np.sqrt((peaks + floor) * 4 / (dims + 4))).min(axis=1)


def _nearest_others(modes: Floats) -> Ints:
    """List each mode's nearest few, the first winning a tie."""
    squared: Any = sum((column[:, None] - column) ** 2 for column in modes.T)
    nearest = [np.arange(len(modes))]
    for _ in range(min(NEIGHBORS, len(modes) - 1)):
        squared[nearest[0], nearest[-1]] = np.inf
        nearest.append(squared.argmin(axis=1))
    return np.column_stack(nearest[1:])


def _best_rung(rungs: list[Rung], points: int) -> float:
    """Take clear modes if there are any, else faint ones that last, else a single cluster."""
    below = np.array([rung.agreement for rung in rungs]).clip(0)
    above = np.append(below[1:], 0)
    steadiness = np.minimum(below, above)
    clusters = np.array([len(rung.sizes) for rung in rungs])

    count, share = np.array([_standing(rung, CLEAR, points) for rung in rungs]).T
    weight = (share * steadiness) ** 2 * (share >= 0.5)
    if (count * weight).max() > 1:
        count, share = np.array([_standing(rung, LIKELY, points) for rung in rungs]).T
        worth = count * (share * steadiness) ** 2 * (weight > 0)
        # Nearby rungs may have the same modes without the chance ones, if with shallower valleys.
        best, plateau = worth.argmax(), np.cumsum(below < STEADY)
        tidy = (plateau == plateau[best]) & (clusters == count[best]) & (steadiness >= STEADY)
        return _middle(rungs, steadiness * tidy if tidy.any() else worth)

    count, share = np.array([_standing(rung, FAINT, points) for rung in rungs]).T
    lasting = (share >= STEADY) & (np.maximum(below, above) >= STEADY) & (count**2 <= points)
    if lasting.any():
        return _middle(rungs, count * (below + above) * lasting)

    # Too few points for statistics may still lie in plainly separate groups.
    unchanged = np.convolve(below == 1, np.ones(LASTING))[LASTING // 2 :][: len(rungs)] == LASTING
    groups = np.array([rung.sizes.min() > 1 for rung in rungs]) & (points <= FEW_POINTS * clusters)
    worth = clusters * unchanged * groups
    return _middle(rungs, worth) if worth.max() > 1 else rungs[-1].bandwidth


def _middle(rungs: list[Rung], worth: Floats) -> float:
    """Return the middle bandwidth of those that are about the best."""
    best = np.flatnonzero(worth >= 0.98 * worth.max())
    return rungs[best[(len(best) - 1) // 2]].bandwidth


def _standing(rung: Rung, depth: float, points: int) -> tuple[int, float]:
    """Count the modes whose valleys are deeper than `depth`, and their share of the points."""
    sizes = rung.sizes[rung.depths > depth]
    return (len(sizes), sizes.sum() / points) if len(sizes) > 1 else (0, 0.0)


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Return the agreement of two partitions: 1 if they are the same, about 0 by chance."""

    def pairs(labels: Ints) -> float:
        counts = np.unique(labels, return_counts=True)[1]
        return float(counts @ (counts - 1))

    both, in_a, in_b = pairs(a * (b.max() + 1) + b), pairs(a), pairs(b)
    if both == in_a == in_b:
        return 1.0
    chance = in_a * in_b / (len(a) * (len(a) - 1))
    return (both - chance) / ((in_a + in_b) / 2 - chance)
