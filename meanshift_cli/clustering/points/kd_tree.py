"""A spatial index that sums over balls, finds nearest points and links close ones."""

import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.points import _kd_tree as point_tree
from meanshift_cli.clustering.points._kd_tree import COUNT, HIGH, LOW, MEAN, SCATTER
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import SERIAL, spans

UNROLLED_DIMS = 3
WORK_PER_CALL = 200_000_000  # Coordinates that one kernel call may have to read, for Ctrl-C's sake.


@dataclass(frozen=True)
class Windows:
    """What the ball around each of some places holds."""

    shifts: Floats  # The mean shift vector M(y).
    counts: Floats  # n_y.
    heights: Floats  # Σ (1 − |x_i − y|² / h²), the density but for a constant factor.


class KDTree:
    """A k-d tree. `points` are the given ones in tree order, and `order` says where each was."""

    def __init__(self, points: Floats) -> None:
        self.points = np.array(points, np.float64, order="C")
        self.order = np.arange(len(points))
        point_tree.sort_points(self.points, self.order)
        self._arrays = (_in_lanes(self.points), *_nodes(self.points))
        dims = points.shape[1]
        self._dims = Constant(dims) if dims <= UNROLLED_DIMS else dims
        self._span = min(max(WORK_PER_CALL // points.size, 256 // dims + 1), 1024)

    def windows(self, places: Floats, radius: float, share: float = 0.0) -> Windows:
        """Sum over the open ball around each place, which counts as `share` of a job's progress."""
        places = np.ascontiguousarray(places)
        found = Windows(np.empty_like(places), np.empty(len(places)), np.empty(len(places)))

        def work(part: slice) -> None:
            sums = found.shifts[part], found.counts[part], found.heights[part]
            point_tree.window_means(*self._arrays, places[part], float(radius), *sums, self._dims)
            SERIAL.progress.advance(share * (part.stop - part.start))

        SERIAL.map(work, spans(len(places), self._span))
        return found

    def nearest(self, places: Floats) -> Ints:
        """Return the original index of the point nearest each place."""
        places, found = np.ascontiguousarray(places), np.empty(len(places), np.int64)

        def work(part: slice) -> None:
            point_tree.nearest_points(*self._arrays, places[part], found[part], int(self._dims))

        SERIAL.map(work, spans(len(places), self._span))
        return self.order[found]

    def components(self, radius: float) -> Ints:
        """Give one number to all points that are linked by hops shorter than `radius`."""
        parents = np.arange(len(self.points))
        for part in spans(len(parents), self._span):
            queries = self.points[part], part.start
            point_tree.link_neighbors(*self._arrays, *queries, radius, parents, int(self._dims))
        point_tree.flatten(parents)
        return self.in_given_order(parents)

    def in_given_order(self, values: Ints) -> Ints:
        """Put a value for each of `points` back in the order that the points came in."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def _in_lanes(rows: Floats) -> Floats:
    """Turn (item, column) into (group, column, lane), with infinity in the unused lanes."""
    padded = np.empty((math.ceil(len(rows) / WIDTH) * WIDTH, rows.shape[1]))
    padded[: len(rows)], padded[len(rows) :] = rows, np.inf
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1))


def _nodes(points: Floats) -> tuple[Floats, Ints]:
    """Summarize runs of 16 points, then runs of 16 of those, and so on up to the root."""
    low = high = mean = points
    count, scatter = np.ones(len(points)), np.zeros(len(points))
    levels: list[Floats] = []
    while not levels or len(levels[0]) > 1:
        starts = np.arange(0, len(count), WIDTH)
        rows = np.empty((len(starts), 2 + 3 * points.shape[1]))
        rows[:, COUNT] = np.add.reduceat(count, starts)
        rows[:, LOW::3] = np.minimum.reduceat(low, starts)
        rows[:, HIGH::3] = np.maximum.reduceat(high, starts)
        # Sums are taken from a corner, so that equal points have exactly their own mean.
        gaps = mean - np.repeat(rows[:, LOW::3], WIDTH, axis=0)[: len(count)]
        offsets = np.add.reduceat(gaps * count[:, None], starts) / rows[:, COUNT, None]
        rows[:, MEAN::3] = rows[:, LOW::3] + offsets
        gaps -= np.repeat(offsets, WIDTH, axis=0)[: len(count)]
        scatter = scatter + count * np.einsum("ij,ij->i", gaps, gaps)
        rows[:, SCATTER] = np.add.reduceat(scatter, starts)
        levels.insert(0, _in_lanes(rows))
        count, scatter = rows[:, COUNT], rows[:, SCATTER]
        low, high, mean = rows[:, LOW::3], rows[:, HIGH::3], rows[:, MEAN::3]
    ends = np.cumsum([len(level) for level in levels])
    children = [
        end + WIDTH * np.arange(len(level)) for end, level in zip(ends, levels, strict=True)
    ]
    return np.concatenate(levels), np.concatenate(children)
