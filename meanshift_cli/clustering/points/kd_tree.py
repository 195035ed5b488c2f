"""A spatial index that sums over balls, finds nearest points and links close ones.

`_kd_tree` describes the arrays that it is made of.
"""

import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.points._kd_sort import sort_points
from meanshift_cli.clustering.points._kd_tree import (
    COUNT,
    FIELDS_PER_AXIS,
    HIGH,
    LOW,
    MEAN,
    SCATTER,
    link_neighbors,
    nearest_points,
    sum_windows,
)
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.segmentation._union_find import flatten

MAX_UNROLLED_DIMS = 3  # Each of the common numbers of axes gets its own build of `sum_windows`.

# One call of a kernel is one thread's task, and cannot be interrupted by Ctrl-C.
MAX_READS_PER_CALL = 200_000_000  # Coordinates, if every query had to read all of the points.
MIN_COORDINATES_PER_CALL = 256  # Of its queries, so that a call is worth making. Tuned.
MAX_QUERIES_PER_CALL = 1024  # So that there are tasks for every thread. Tuned.

# Where the fields for all the axes lie in a box's summary.
LOWS = slice(LOW, None, FIELDS_PER_AXIS)
HIGHS = slice(HIGH, None, FIELDS_PER_AXIS)
MEANS = slice(MEAN, None, FIELDS_PER_AXIS)


@dataclass(frozen=True)
class WindowSums:
    """What the open ball of radius h around each of some places y holds.

    Attributes
    ----------
    shifts : (place, axis) array
        The mean shift M(y), which is the mean of x_i − y. It is zero for an empty ball.
    counts : (place,) array of float
        The number of points x_i.
    heights : (place,) array
        Σ (1 − |x_i − y|² / h²): the density, but for a constant factor.
    """

    shifts: Floats
    counts: Floats
    heights: Floats


class KDTree:
    """A k-d tree with sixteen children to a node.

    Attributes
    ----------
    points : (point, axis) array
        A copy of the given ones, in tree order: each run of sixteen is a leaf.
    order : (point,) array
        Where each of them was among the given ones.
    """

    def __init__(self, points: Floats) -> None:
        self.points = np.array(points, np.float64, order="C")
        self.order = np.arange(len(points))
        sort_points(self.points, self.order)
        self._leaves = _in_lanes(self.points)
        self._nodes, self._first_children = _build_nodes(self.points)
        self._dims = points.shape[1]

    def window_sums(
        self, places: Floats, radius: float, workers: Workers, progress_per_place: float = 0.0
    ) -> WindowSums:
        """Sum over the open ball around each of some (place, axis) places."""
        places = np.ascontiguousarray(places)
        shifts = np.empty_like(places)
        counts = np.empty(len(places))
        heights = np.empty(len(places))
        dims = Constant(self._dims) if self._dims <= MAX_UNROLLED_DIMS else self._dims

        def query(batch: slice) -> None:
            sum_windows(
                self._leaves,
                self._nodes,
                self._first_children,
                places[batch],
                float(radius),
                shifts[batch],
                counts[batch],
                heights[batch],
                dims,
            )
            workers.progress.advance(progress_per_place * (batch.stop - batch.start))

        workers.map(query, self._batches(len(places)))
        return WindowSums(shifts, counts, heights)

    def nearest(self, places: Floats, workers: Workers) -> Ints:
        """Return the index, among the given points, of the one nearest each place."""
        places = np.ascontiguousarray(places)
        in_tree_order = np.empty(len(places), np.int64)

        def query(batch: slice) -> None:
            nearest_points(
                self._leaves,
                self._nodes,
                self._first_children,
                places[batch],
                in_tree_order[batch],
                self._dims,
            )

        workers.map(query, self._batches(len(places)))
        return self.order[in_tree_order]

    def components(self, radius: float) -> Ints:
        """Give one number to all the given points that are linked by hops shorter than `radius`."""
        parents = np.arange(len(self.points))
        for batch in self._batches(len(self.points)):  # In turn, since all write to `parents`.
            link_neighbors(
                self._leaves,
                self._nodes,
                self._first_children,
                self.points[batch],
                batch.start,
                radius,
                parents,
                self._dims,
            )
        flatten(parents)
        return self.in_given_order(parents)

    def in_given_order(self, values: Ints) -> Ints:
        """Put a value for each of `points` back in the order that the points came in."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def _batches(self, n_queries: int) -> list[slice]:
        """Cut some queries into calls of a kernel."""
        affordable = MAX_READS_PER_CALL // self.points.size
        worthwhile = MIN_COORDINATES_PER_CALL // self._dims + 1
        size = min(max(affordable, worthwhile), MAX_QUERIES_PER_CALL)
        return spans(n_queries, size)


def _in_lanes(rows: Floats) -> Floats:
    """Turn (item, column) into (group, column, lane), with infinity in the unused lanes."""
    n_items, n_columns = rows.shape
    n_groups = math.ceil(n_items / WIDTH)
    padded = np.empty((n_groups * WIDTH, n_columns))
    padded[:n_items] = rows
    padded[n_items:] = np.inf
    return np.ascontiguousarray(padded.reshape(n_groups, WIDTH, n_columns).transpose(0, 2, 1))


def _build_nodes(points: Floats) -> tuple[Floats, Ints]:
    """Summarize runs of 16 points, then runs of 16 of those, and so on up to the root.

    Return the nodes, level by level from the root down, and the first child of each.
    """
    boxes = _merge_boxes(
        counts=np.ones(len(points)),
        scatters=np.zeros(len(points)),
        lows=points,
        highs=points,
        means=points,
    )
    levels = [_in_lanes(boxes)]
    while len(boxes) > WIDTH:
        boxes = _merge_boxes(
            counts=boxes[:, COUNT],
            scatters=boxes[:, SCATTER],
            lows=boxes[:, LOWS],
            highs=boxes[:, HIGHS],
            means=boxes[:, MEANS],
        )
        levels.insert(0, _in_lanes(boxes))

    first_children = []
    next_level_start = 0
    for level in levels:
        next_level_start += len(level)
        first_children.append(next_level_start + WIDTH * np.arange(len(level)))
    return np.concatenate(levels), np.concatenate(first_children)


def _merge_boxes(
    counts: Floats, scatters: Floats, lows: Floats, highs: Floats, means: Floats
) -> Floats:
    """Summarize each run of 16 boxes as one. A point is a box too.

    Parameters
    ----------
    counts, scatters : (box,) arrays
    lows, highs, means : (box, axis) arrays

    Returns
    -------
    (merged box, field) array
    """
    n_boxes, dims = means.shape
    run_starts = np.arange(0, n_boxes, WIDTH)

    def for_each_box(of_runs: Floats) -> Floats:
        return np.repeat(of_runs, WIDTH, axis=0)[:n_boxes]

    merged = np.empty((len(run_starts), LOW + FIELDS_PER_AXIS * dims))
    merged[:, COUNT] = np.add.reduceat(counts, run_starts)
    merged[:, LOWS] = np.minimum.reduceat(lows, run_starts)
    merged[:, HIGHS] = np.maximum.reduceat(highs, run_starts)

    # Sums are taken from a corner, so that equal points have exactly their own mean.
    gaps = means - for_each_box(merged[:, LOWS])
    mean_gaps = np.add.reduceat(gaps * counts[:, None], run_starts) / merged[:, COUNT, None]
    merged[:, MEANS] = merged[:, LOWS] + mean_gaps

    # A box's scatter about another place is its own, plus its count times the squared distance.
    gaps -= for_each_box(mean_gaps)
    scatters = scatters + counts * np.einsum("ij,ij->i", gaps, gaps)
    merged[:, SCATTER] = np.add.reduceat(scatters, run_starts)
    return merged
