"""The one weighted Lloyd loop. It works on points and means: see `models`."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans import _lloyd as divergence
from meanshift_cli.clustering.kmeans.models import Model
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import SERIAL, spans

GROUP_BYTES = 24  # Six float32 centers, or three float64, fill twelve of AVX2's sixteen registers.


@dataclass(frozen=True)
class Partition:
    """Where the loop ended. `losses` holds the mean divergence at the start and after each step."""

    labels: Array
    means: Array
    losses: list[float]


def pieces(points: Array) -> list[slice]:
    """Cut the points into shares of work, by their shape alone so that sums keep one order."""
    count, columns = points.shape
    return spans(count, max(256, 2**17 // columns, -(-count // 64)))


class Search:
    """Means, packed for the search of the nearest one."""

    def __init__(self, means: Array, model: Model, dtype: np.dtype) -> None:
        k, columns = means.shape
        self.curvature, self.group = model.curvature, Constant(GROUP_BYTES // dtype.itemsize)
        # Scores are taken about a point among the centers, so that a far offset costs no digits.
        self.origin = np.sort(means[:: -(-k // 15)], axis=0)[(min(k, 8) - 1) // 2].astype(dtype)
        shares, gaps = model.shares(means), means - self.origin
        padded = -(-k // self.group) * self.group
        self.heights = np.full(padded, np.inf, dtype)
        self.heights[:k] = (gaps * (shares + self.curvature * gaps)).sum(axis=1)
        slopes = np.zeros((padded, columns), dtype)
        slopes[:k] = -(shares + 2 * self.curvature * gaps)
        self.slopes = slopes.reshape(-1, self.group, columns).transpose(0, 2, 1).copy()

    def run(self, points: Array, labels: Array) -> Array:
        """Fill `labels`, and return the divergences up to rounding."""
        block = np.zeros((points.shape[1], WIDTH), points.dtype)
        scores = np.empty(len(points), points.dtype)
        packed = self.origin, self.slopes, self.heights, self.curvature
        divergence.nearest(points, *packed, block, labels, scores, self.group)
        return scores


def nearest(points: Array, means: Array, model: Model) -> Array:
    """Return the number of each point's nearest mean. A point's result depends on no other."""
    search, labels = Search(means, model, points.dtype), np.empty(len(points), np.int32)
    SERIAL.map(lambda piece: search.run(points[piece], labels[piece]), pieces(points))
    return labels


def divergences(points: Array, labels: Array, means: Array, model: Model) -> Array:
    """Return each point's divergence from the mean that `labels` gives it."""
    out, fixed = np.empty(len(points)), (means, model.shares(means), model.curvature)
    SERIAL.map(
        lambda at: divergence.measure(points[at], labels[at], *fixed, out[at]), pieces(points)
    )
    return out


def cluster_means(points: Array, weights: Array, labels: Array, k: int, model: Model) -> Array:
    """Return the best center, as a point, for each of `k` clusters, none of them empty."""
    sums, masses = _add_up(points, weights, labels, k)
    return model.normalized(sums / masses[:, None])


def lloyd(
    points: Array, weights: Array, means: Array, model: Model, max_steps: int, tolerance: float = 0
) -> Partition:
    """Alternate nearest centers and best centers, starting from `means`. Weights are positive.

    It stops once a step lowers the loss by no more than the share `tolerance`. The labels are
    those of the nearest final means, and no cluster is empty if there are enough distinct points.
    """
    k, total = len(means), weights.sum()
    labels = np.empty(len(points), np.int32)
    losses: list[float] = []

    def sweep(search: Search) -> list[Array]:
        def one(at: slice) -> tuple[Array, ...]:
            cost = np.einsum("i,i", search.run(points[at], labels[at]), weights[at])
            return cost, *_add_up(points[at], weights[at], labels[at], k)

        return [
            np.sum(parts, axis=0) for parts in zip(*SERIAL.map(one, pieces(points)), strict=True)
        ]

    while True:
        cost, sums, masses = sweep(Search(means, model, points.dtype))
        if not masses.all():
            means = _refill(points, labels, means, model)
            cost = np.einsum("i,i", divergences(points, labels, means, model), weights)
            sums, masses = _add_up(points, weights, labels, k)
        losses.append(float(cost / total))
        settled = len(losses) > 1 and losses[-2] - losses[-1] <= tolerance * abs(losses[-1])
        if settled or len(losses) > max_steps:
            return Partition(labels, means, losses)
        means = means.copy()
        means[masses > 0] = model.normalized(sums[masses > 0] / masses[masses > 0, None])


def _add_up(points: Array, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    sums, masses = np.zeros((k, points.shape[1])), np.zeros(k)
    divergence.add_up(points, weights, labels, sums, masses)
    return sums, masses


def _refill(points: Array, labels: Array, means: Array, model: Model) -> Array:
    """Move each empty cluster onto the point that is worst served, together with its copies."""
    means, far = means.copy(), divergences(points, labels, means, model)
    sizes = np.bincount(labels, minlength=len(means))
    while not sizes.all() and far.max() >= 0:
        empty, worst = sizes.argmin(), far.argmax()
        tied = np.flatnonzero(far == far[worst])
        copies = tied[(points[tied] == points[worst]).all(axis=1)]
        sizes[labels[worst]] -= len(copies)
        sizes[empty], labels[copies], far[copies] = len(copies), empty, -1
        means[empty] = model.normalized(points[worst].astype(float))
    return means
