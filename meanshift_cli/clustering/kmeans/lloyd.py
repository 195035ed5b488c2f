"""The one weighted Lloyd loop. It works on points and means: see `models`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans._lloyd import (
    add_to_clusters,
    find_nearest,
    measure_divergences,
)
from meanshift_cli.clustering.kmeans.models import Model
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints, chunks
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers

GROUP_BYTES = 24  # Six float32 centers, or three float64, fill twelve of AVX2's sixteen registers.
# A search's origin is near the median of a few means, so that packing stays cheap. Thinning many
# means down to 15 or fewer leaves at least 8, and the median of 8 has rank 3.
MAX_ORIGIN_MEANS = 15
MAX_ORIGIN_RANK = 3
MOVED = -1  # In place of a divergence: this point has been given to an empty cluster.


@dataclass(frozen=True)
class LloydRun:
    """Where the loop ended. `losses` holds the mean divergence at the start and after each step."""

    labels: Array
    means: Array
    losses: list[float]

    @property
    def loss(self) -> float:
        """The last of the losses."""
        return self.losses[-1]

    @property
    def steps(self) -> int:
        """How many times the means moved."""
        return len(self.losses) - 1


class NearestCenterSearch:
    """Means, packed for the search of the nearest one.

    With u = x - origin for a point x, and g = m - origin for a mean m, the divergence is

        K = <g - u, shares + curvature (g - u)> = intercept + <slope, u> + curvature |u|²

        intercept = <g, shares + curvature g>
        slope     = -(shares + 2 curvature g)

    The last term of K is the same for all means, so the rest, the score, finds the nearest.

    Parameters
    ----------
    means : (cluster, column) array
    model : Model
    dtype : dtype
        That of the points to come: float32 or float64.
    """

    def __init__(self, means: Array, model: Model, dtype: np.dtype) -> None:
        self._curvature = model.curvature
        self._group_size = Constant(GROUP_BYTES // dtype.itemsize)
        self._origin = _origin_among(means).astype(dtype)

        offsets = means - self._origin
        shares = model.shares(means)
        intercepts = (offsets * (shares + model.curvature * offsets)).sum(axis=1)
        slopes = -(shares + 2 * model.curvature * offsets)

        # The kernel takes whole groups. Centers that only fill up the last one can never win.
        self._intercepts = _in_groups(intercepts, self._group_size, np.inf, dtype).ravel()
        slopes_by_group = _in_groups(slopes, self._group_size, 0, dtype)
        self._slopes = slopes_by_group.transpose(0, 2, 1).copy()

    def run(self, points: Array, labels: Array) -> Array:
        """Fill the int32 `labels` of (point, column) points. Return their rounded divergences."""
        n_points, n_columns = points.shape
        scratch = np.zeros((n_columns, WIDTH), points.dtype)
        rounded_divergences = np.empty(n_points, points.dtype)
        find_nearest(
            points,
            self._origin,
            self._slopes,
            self._intercepts,
            self._curvature,
            scratch,
            labels,
            rounded_divergences,
            self._group_size,
        )
        return rounded_divergences


def _origin_among(means: Array) -> Array:
    """Return a place among the means, about which data far from zero loses no digits."""
    stride = math.ceil(len(means) / MAX_ORIGIN_MEANS)
    rank = min((len(means) - 1) // 2, MAX_ORIGIN_RANK)
    return np.sort(means[::stride], axis=0)[rank]


def _in_groups(values: Array, group_size: int, filler: float, dtype: np.dtype) -> Array:
    """Turn (center, ...) into (group, member, ...), with `filler` after the last center."""
    n_groups = math.ceil(len(values) / group_size)
    item_shape = values.shape[1:]
    padded = np.full((n_groups * group_size, *item_shape), filler, dtype)
    padded[: len(values)] = values
    return padded.reshape(n_groups, group_size, *item_shape)


def nearest(points: Array, means: Array, model: Model, workers: Workers) -> Array:
    """Return the number of each point's nearest mean. A point's result depends on no other."""
    search = NearestCenterSearch(means, model, points.dtype)
    labels = np.empty(len(points), np.int32)
    workers.map(lambda chunk: search.run(points[chunk], labels[chunk]), chunks(points))
    return labels


def divergences(data: WeightedPoints, labels: Array, means: Array, workers: Workers) -> Array:
    """Return each point's divergence from the mean that `labels` gives it."""
    shares = data.model.shares(means)
    curvature = data.model.curvature
    out = np.empty(len(data))

    def measure(chunk: slice) -> None:
        measure_divergences(data.points[chunk], labels[chunk], means, shares, curvature, out[chunk])

    workers.map(measure, chunks(data.points))
    return out


def cluster_means(data: WeightedPoints, labels: Array, n_clusters: int) -> Array:
    """Return the best center, as a point, for each cluster. None of them may be empty."""
    sums, masses = _add_up(data.points, data.weights, labels, n_clusters)
    return data.model.normalized(sums / masses[:, None])


def lloyd(
    data: WeightedPoints, means: Array, workers: Workers, *, max_steps: int, tolerance: float = 0
) -> LloydRun:
    """Give each point to its nearest mean, move each mean to its points, and repeat.

    Parameters
    ----------
    data : WeightedPoints
        With positive weights.
    means : (cluster, column) array
        Where to start.
    workers : Workers
    max_steps : int
    tolerance : float
        The loop stops once a step lowers the loss by no more than this share of it.

    Returns
    -------
    LloydRun
        Its labels are those of the nearest final means. No cluster is empty, if there are enough
        distinct points.
    """
    total_weight = data.weights.sum()
    labels = np.empty(len(data), np.int32)
    losses: list[float] = []
    while True:
        totals = _assign_and_add_up(data, means, labels, workers)
        if not totals.masses.all():
            means = _refill_empty_clusters(data, labels, means, workers)
            totals = _add_up_as_labeled(data, labels, means, workers)
        losses.append(float(totals.cost / total_weight))
        if len(losses) > max_steps or _has_converged(losses, tolerance):
            return LloydRun(labels, means, losses)
        means = _moved_means(means, totals, data.model)


class _ClusterTotals(NamedTuple):
    """Weighted sums over some points."""

    cost: float  # Of their divergences.
    sums: Array  # (cluster, column): of the points themselves.
    masses: Array  # (cluster,): of their weights alone.


def _assign_and_add_up(
    data: WeightedPoints, means: Array, labels: Array, workers: Workers
) -> _ClusterTotals:
    """Fill `labels` with the nearest means, adding up each chunk while it is in the cache."""
    search = NearestCenterSearch(means, data.model, data.points.dtype)

    def visit(chunk: slice) -> _ClusterTotals:
        points = data.points[chunk]
        weights = data.weights[chunk]
        rounded_divergences = search.run(points, labels[chunk])
        cost = np.einsum("i,i", rounded_divergences, weights)
        sums, masses = _add_up(points, weights, labels[chunk], len(means))
        return _ClusterTotals(cost, sums, masses)

    by_chunk = workers.map(visit, chunks(data.points))
    return _ClusterTotals(
        cost=np.sum([totals.cost for totals in by_chunk]),
        sums=np.sum([totals.sums for totals in by_chunk], axis=0),
        masses=np.sum([totals.masses for totals in by_chunk], axis=0),
    )


def _add_up_as_labeled(
    data: WeightedPoints, labels: Array, means: Array, workers: Workers
) -> _ClusterTotals:
    cost = np.einsum("i,i", divergences(data, labels, means, workers), data.weights)
    sums, masses = _add_up(data.points, data.weights, labels, len(means))
    return _ClusterTotals(cost, sums, masses)


def _add_up(points: Array, weights: Array, labels: Array, n_clusters: int) -> tuple[Array, Array]:
    """Return the weighted sum of each cluster's points, and the sum of their weights."""
    sums = np.zeros((n_clusters, points.shape[1]))
    masses = np.zeros(n_clusters)
    add_to_clusters(points, weights, labels, sums, masses)
    return sums, masses


def _has_converged(losses: list[float], tolerance: float) -> bool:
    if len(losses) < 2:
        return False
    gain = losses[-2] - losses[-1]
    return gain <= tolerance * abs(losses[-1])


def _moved_means(means: Array, totals: _ClusterTotals, model: Model) -> Array:
    """Return the best mean of each cluster. One that has no points stays where it is."""
    has_points = totals.masses > 0
    averages = totals.sums[has_points] / totals.masses[has_points, None]
    moved = means.copy()
    moved[has_points] = model.normalized(averages)
    return moved


def _refill_empty_clusters(
    data: WeightedPoints, labels: Array, means: Array, workers: Workers
) -> Array:
    """Give each empty cluster the worst-served point and its copies. This changes `labels`."""
    points = data.points
    means = means.copy()
    point_divergences = divergences(data, labels, means, workers)
    sizes = np.bincount(labels, minlength=len(means))
    while not sizes.all() and point_divergences.max() > MOVED:
        empty = sizes.argmin()
        worst = point_divergences.argmax()
        tied = np.flatnonzero(point_divergences == point_divergences[worst])
        copies = tied[(points[tied] == points[worst]).all(axis=1)]

        sizes[labels[worst]] -= len(copies)
        sizes[empty] = len(copies)
        labels[copies] = empty
        point_divergences[copies] = MOVED
        means[empty] = data.model.normalized(points[worst].astype(float))
    return means
