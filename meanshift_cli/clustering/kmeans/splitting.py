"""The start that chooses the number of clusters: split until each one's loss is at most η.

It follows Appert and Catoni (2018), but a cluster sheds its worst points in batches.
"""

from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans.fit import TOLERANCE, Fit, fit_from_means, measure_fit
from meanshift_cli.clustering.kmeans.lloyd import cluster_means, divergences
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.limits import MAX_SPLIT_CLUSTERS

# Each cluster takes many passes over the rows, so these two limit the time.
MAX_ROWS = 20_000  # More rows than this are split through a sample.
MEMBERS_PER_SHED = 10  # A cluster sheds at most one of this many members at a time. Tuned.


def fit_by_splitting(
    rows: Array,
    eta: float,
    model: str,
    *,
    weights: Array | None,
    seed: int,
    max_steps: int,
    workers: Workers,
) -> Fit:
    """Split with η at the share `eta` of the one-cluster loss, then refine by Lloyd's loop."""
    data = WeightedPoints.from_rows(rows, weights, MODELS[model], workers)
    if len(data) > MAX_ROWS:
        sample = data.sample(MAX_ROWS, np.random.default_rng(seed))
        _, means = _split(sample, eta, workers)
        return fit_from_means(data, means, workers, max_steps=max_steps, tolerance=TOLERANCE)

    labels, means = _split(data, eta, workers)
    if max_steps:
        return fit_from_means(data, means, workers, max_steps=max_steps)
    # This shows the split itself, in which a row's center need not be its nearest.
    return measure_fit(data, labels, means, 0, workers)


class _Cluster(NamedTuple):
    """Some of the points, measured from their own best center."""

    members: Array  # Their indices, rising.
    divergences: Array
    loss: float


def _split(data: WeightedPoints, eta: float, workers: Workers) -> tuple[Array, Array]:
    """Return labels and means. The copies of a point count as one, so they stay together."""
    points, which_distinct = np.unique(data.points, axis=0, return_inverse=True)
    distinct = WeightedPoints(points, np.bincount(which_distinct, data.weights), data.model)
    labels = _split_distinct(distinct, eta, workers)[which_distinct]
    n_clusters = int(labels.max()) + 1
    return labels, cluster_means(data, labels, n_clusters)


def _split_distinct(data: WeightedPoints, eta: float, workers: Workers) -> Array:
    """Label distinct points. A cluster sheds its worst ones, and those form the next cluster."""
    labels = np.zeros(len(data), np.int32)
    cluster = _measure(data, np.arange(len(data)), workers)
    max_loss = eta * cluster.loss
    for label in range(MAX_SPLIT_CLUSTERS):
        if cluster.loss <= max_loss:
            return labels
        core = _shed_worst(data, cluster, max_loss, workers)
        labels[cluster.members] = label + 1
        labels[core.members] = label
        cluster = _measure(data, np.flatnonzero(labels == label + 1), workers)
    raise MeanshiftError(
        f"--eta {eta:g} gives over {MAX_SPLIT_CLUSTERS} clusters: raise it, or use -k"
    )


def _shed_worst(
    data: WeightedPoints, cluster: _Cluster, max_loss: float, workers: Workers
) -> _Cluster:
    """Remove a cluster's worst members until its loss is at most `max_loss`.

    A batch that would get there may be more than is needed, so it is halved, down to one point.
    """
    batch_size = len(cluster.members)
    while cluster.loss > max_loss:
        batch_size = min(batch_size, len(cluster.members) // MEMBERS_PER_SHED)
        batch_size = max(batch_size, 1)
        staying = np.argpartition(cluster.divergences, -batch_size)[:-batch_size]
        smaller = _measure(data, cluster.members[np.sort(staying)], workers)
        if smaller.loss > max_loss or batch_size == 1:
            cluster = smaller
        else:
            batch_size //= 2
    return cluster


def _measure(data: WeightedPoints, members: Array, workers: Workers) -> _Cluster:
    own = data.subset(members)
    labels = np.zeros(len(own), np.int32)
    means = cluster_means(own, labels, n_clusters=1)
    own_divergences = divergences(own, labels, means, workers)
    # Rounding must not give a lone point a loss, since it has nothing left to shed.
    loss = own.average(own_divergences) if len(own) > 1 else 0.0
    return _Cluster(members, own_divergences, loss)
