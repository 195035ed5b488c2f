"""Climb from every point to a mode of the Epanechnikov density, and group the points by mode."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.points._kd_tree import flatten, share_paths
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.lanes import WIDTH

TOLERANCE = 1e-3  # A climb ends with a step shorter than this, in bandwidths.
MAX_STEPS = 1000
EXACT_POINTS = 20_000  # Up to here, climbs share a path only from the very same place on.
EXACT_CELL = 1e-9  # The diagonal, in bandwidths, of a cell that counts as one place,
COARSE_CELL = 1 / 32  # and the same for more points.
CROWD = 64  # Thinned points that a window needs, to stand for all of its points.
PEAKED = 0.8  # A window holds a peak if its scatter is below this share of an even spread's.
APPROACH_STEPS = 8
USUAL_STEPS = 3  # That a point takes before it shares a path; only progress reports use it.
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Partition:
    """Points grouped by mode."""

    labels: Ints  # From 0, in tree order.
    modes: Floats
    heights: Floats

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.modes))


def climb(
    mean_shift: Callable[[Floats], Floats],
    starts: Floats,
    bandwidth: float,
    cell: float,
    steps: int,
) -> tuple[Ints, Floats]:
    """Return which end each climb reaches in at most `steps` steps, and the ends.

    All climbs step together. One that enters a cell where another has been follows that one.
    """
    parents, ends = np.arange(len(starts)), np.empty_like(starts)
    slots = 1 << min((8 * len(starts)).bit_length(), 21)
    seen, visitors = np.full(slots, -1), np.empty(slots, np.int64)
    side = cell * bandwidth / math.sqrt(starts.shape[1])
    climbers, places = parents.copy(), starts
    for step in range(1, steps + 1):
        share_paths(climbers, _hash_cells(places, side), seen, visitors, parents)
        leading = np.flatnonzero(parents[climbers] == climbers)
        climbers, places = climbers[leading], places.take(leading, axis=0)
        shifts = mean_shift(places)
        places += shifts
        arrived = _is_last_step(shifts, bandwidth) | (step == steps)
        ends[climbers[arrived]] = places.compress(arrived, axis=0)
        climbers, places = climbers[~arrived], places.compress(~arrived, axis=0)
        if not len(climbers):
            break
    flatten(parents)
    leads = parents == np.arange(len(parents))
    return (np.cumsum(leads) - 1)[parents], ends[leads]


def path(tree: KDTree, start: Floats, bandwidth: float) -> Floats:
    """Return every place on one climb, from its start to its end."""
    places = [start]
    for _ in range(MAX_STEPS):
        shift = tree.windows(places[-1][None], bandwidth).shifts
        if np.abs(shift).max() > EXACT_CELL * bandwidth:
            places.append(places[-1] + shift[0])
        if _is_last_step(shift, bandwidth)[0]:
            break
    return np.array(places)


def partition(tree: KDTree, bandwidth: float, cell: float | None = None) -> Partition:
    """Group a tree's points. Ends within half a bandwidth are one mode, placed at the densest."""
    share = 0.0 if cell else 1 / (USUAL_STEPS * len(tree.points))
    cell = cell or (EXACT_CELL if len(tree.points) <= EXACT_POINTS else COARSE_CELL)
    begun, starts = _approach(tree, bandwidth, cell, share)

    def mean_shift(places: Floats) -> Floats:
        return tree.windows(places, bandwidth, share).shifts

    reached, ends = climb(mean_shift, starts, bandwidth, cell, MAX_STEPS)
    reached = reached[begun]
    heights = tree.windows(ends, bandwidth).heights
    groups = KDTree(ends).components(bandwidth / 2)
    by_height = np.argsort(-heights, kind="stable")
    _, first, numbers = np.unique(groups[by_height], return_index=True, return_inverse=True)
    groups[by_height] = numbers
    return Partition(groups[reached], ends[by_height[first]], heights[by_height[first]])


def _approach(tree: KDTree, bandwidth: float, cell: float, share: float) -> tuple[Ints, Floats]:
    """Start many climbs on one point of each leaf, wherever that tells the way well enough."""
    rows, dims = tree.points.shape
    if rows <= EXACT_POINTS or cell <= EXACT_CELL:
        return np.arange(rows), tree.points
    thinned = KDTree(tree.points[::WIDTH])
    if np.median(thinned.windows(thinned.points[:: rows // 2048], bandwidth).counts) < CROWD:
        return np.arange(rows), tree.points

    def mean_shift(places: Floats) -> Floats:
        found = thinned.windows(places, bandwidth, share)
        length = np.einsum("ij,ij->i", found.shifts, found.shifts) / bandwidth**2
        scatter = 1 - found.heights / found.counts.clip(1) - length  # About the window's mean.
        steep = length * found.counts > 16 * scatter  # The step is four standard errors long.
        peaked = scatter < PEAKED * dims / (dims + 2)
        unsure = (found.counts < CROWD) | ~(steep | peaked)
        found.shifts[unsure] = tree.windows(places[unsure], bandwidth).shifts
        return found.shifts

    return climb(mean_shift, tree.points, bandwidth, cell, APPROACH_STEPS)


def stray_size(sizes: Ints) -> int:
    """Return the default minimum size: ∛n, but at most a tenth of the median point's cluster."""
    ordered = np.sort(sizes)
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    return math.ceil(min(math.cbrt(ordered.sum()), typical / 10))


def absorb_small(tree: KDTree, found: Partition, min_size: int) -> Partition:
    """Give each cluster under `min_size` to the larger cluster with the point nearest its mode."""
    sizes = found.sizes
    kept = sizes >= min_size
    kept[sizes.argmax()] = True
    if kept.all():
        return found
    members = np.flatnonzero(kept[found.labels])
    nearest = KDTree(tree.points.take(members, axis=0)).nearest(found.modes[~kept])
    numbers = np.cumsum(kept) - 1
    numbers[~kept] = numbers[found.labels[members[nearest]]]
    return Partition(numbers[found.labels], found.modes[kept], found.heights[kept])


def _is_last_step(shifts: Floats, bandwidth: float) -> np.ndarray:
    return np.einsum("ij,ij->i", shifts, shifts) < (TOLERANCE * bandwidth) ** 2


def _hash_cells(places: Floats, side: float) -> Ints:
    """Return 63 bits that tell the cells of a grid apart."""
    hashes = np.zeros(len(places), np.uint64)
    for column in places.T:
        hashes ^= np.rint(column / side).view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= MIXER
    hashes ^= hashes >> np.uint64(32)
    return (hashes >> np.uint64(1)).view(np.int64)
