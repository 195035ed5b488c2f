"""Group points by the mode that they climb to. Those of one mode are its basin of attraction."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.clustering.points.climb import (
    COARSE_CELL,
    EXACT_CELL,
    MAX_STEPS,
    climb_together,
    squared_lengths,
)
from meanshift_cli.clustering.points.kd_tree import KDTree, WindowSums
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers

SAME_MODE = 0.5  # Ends of climbs that are closer than this, in bandwidths, are one mode.
MAX_EXACT_POINTS = 20_000  # Up to here, no shortcut is taken that could change a result.
USUAL_STEPS = 3  # That a point takes before it shares a path; only progress reports use it.
TYPICAL_TO_MIN_SIZE = 10  # By default, a cluster this many times below the typical size is kept.

# More points take their first steps on a thinned copy of the table. The values are tuned.
THINNED_STEPS = 8
MIN_THINNED_COUNT = 64  # Thinned points that a window needs, to stand for all of its points.
WINDOW_PROBES = 128  # About this many of them show what the usual window holds.
STEEP_ERRORS = 4  # A window lies on a clear slope if its step is this many standard errors long,
PEAKED_VARIANCE = 0.8  # and on a peak if its variance is below this share of an even spread's.


@dataclass(frozen=True)
class Basins:
    """Points grouped by mode.

    Attributes
    ----------
    labels : (point,) array
        From 0, for the points in the order of their tree.
    modes : (cluster, axis) array
    heights : (cluster,) array
        At each mode: the density, but for a constant factor.
    """

    labels: Ints
    modes: Floats
    heights: Floats

    @functools.cached_property
    def sizes(self) -> Ints:
        """The number of points in each cluster."""
        return np.bincount(self.labels, minlength=len(self.modes))


def find_basins(
    tree: KDTree, bandwidth: float, workers: Workers, cell: float | None = None
) -> Basins:
    """Climb from each of a tree's points, and group them by where they end.

    Parameters
    ----------
    tree : KDTree
    bandwidth : float
    workers : Workers
        Its progress counts up to about 1.
    cell : float, optional
        Climbs share a path once they meet in a cell of this diagonal, in bandwidths. The default
        is `EXACT_CELL`, or `COARSE_CELL` for many points.
    """
    n_points = len(tree.points)
    if cell is None:
        cell = COARSE_CELL if n_points > MAX_EXACT_POINTS else EXACT_CELL
    progress_per_step = 1 / (USUAL_STEPS * n_points)
    start_of_point, starts = _head_start(tree, bandwidth, cell, workers, progress_per_step)

    def mean_shift(places: Floats) -> Floats:
        return tree.window_sums(places, bandwidth, workers, progress_per_step).shifts

    end_of_start, ends = climb_together(mean_shift, starts, bandwidth, cell, MAX_STEPS)
    of_ends = _merge_close_ends(tree, ends, bandwidth, workers)
    labels = of_ends.labels[end_of_start][start_of_point]
    return Basins(labels, of_ends.modes, of_ends.heights)


def default_min_size(sizes: Ints) -> int:
    """Return the default minimum size: ∛n, but at most a tenth of the median point's cluster."""
    n_points = sizes.sum()
    rising = np.sort(sizes)
    typical_size = rising[np.searchsorted(np.cumsum(rising), n_points / 2)]
    return math.ceil(min(math.cbrt(n_points), typical_size / TYPICAL_TO_MIN_SIZE))


def absorb_small(tree: KDTree, basins: Basins, min_size: int, workers: Workers) -> Basins:
    """Give each cluster under `min_size` to the larger cluster with the point nearest its mode."""
    is_kept = basins.sizes >= min_size
    is_kept[basins.sizes.argmax()] = True
    if is_kept.all():
        return basins

    kept_points = np.flatnonzero(is_kept[basins.labels])
    kept_tree = KDTree(tree.points.take(kept_points, axis=0))
    nearest_points = kept_points[kept_tree.nearest(basins.modes[~is_kept], workers)]

    new_labels = np.cumsum(is_kept) - 1
    new_labels[~is_kept] = new_labels[basins.labels[nearest_points]]
    return Basins(new_labels[basins.labels], basins.modes[is_kept], basins.heights[is_kept])


def _merge_close_ends(tree: KDTree, ends: Floats, bandwidth: float, workers: Workers) -> Basins:
    """Group the ends of climbs that are linked by short hops. A group's mode is its densest end."""
    heights = tree.window_sums(ends, bandwidth, workers).heights
    groups = KDTree(ends).components(SAME_MODE * bandwidth)

    densest_first = np.argsort(-heights, kind="stable")
    group_numbers, first_of_group = np.unique(groups[densest_first], return_index=True)
    peaks = densest_first[first_of_group]
    labels = np.searchsorted(group_numbers, groups)
    return Basins(labels, ends[peaks], heights[peaks])


def _head_start(
    tree: KDTree, bandwidth: float, cell: float, workers: Workers, progress_per_step: float
) -> tuple[Ints, Floats]:
    """Take the first steps of many points on a thinned copy, wherever that shows the way.

    Return what `climb_together` does. Without this shortcut, each point stays where it is.
    """
    n_points = len(tree.points)
    if n_points <= MAX_EXACT_POINTS or cell <= EXACT_CELL:
        return np.arange(n_points), tree.points

    thinned = KDTree(tree.points[::WIDTH])  # One point of each leaf.
    probes = thinned.points[:: n_points // (WIDTH * WINDOW_PROBES)]
    usual_count = np.median(thinned.window_sums(probes, bandwidth, workers).counts)
    if usual_count < MIN_THINNED_COUNT:
        return np.arange(n_points), tree.points

    def mean_shift(places: Floats) -> Floats:
        windows = thinned.window_sums(places, bandwidth, workers, progress_per_step)
        is_unsure = ~_shows_the_way(windows, bandwidth)
        shifts = windows.shifts
        shifts[is_unsure] = tree.window_sums(places[is_unsure], bandwidth, workers).shifts
        return shifts

    return climb_together(mean_shift, tree.points, bandwidth, cell, THINNED_STEPS)


def _shows_the_way(windows: WindowSums, bandwidth: float) -> NDArray[np.bool_]:
    """Tell which windows hold enough points, and lie on a clear slope or on a peak."""
    dims = windows.shifts.shape[1]
    # Lengths are in bandwidths. The mean of |x_i − y|² is 1 − height / count.
    squared_step = squared_lengths(windows.shifts) / bandwidth**2
    variance = 1 - windows.heights / windows.counts.clip(1) - squared_step
    is_steep = squared_step * windows.counts > STEEP_ERRORS**2 * variance
    is_peaked = variance < PEAKED_VARIANCE * dims / (dims + 2)  # An even ball has d / (d + 2).
    return (windows.counts >= MIN_THINNED_COUNT) & (is_steep | is_peaked)
