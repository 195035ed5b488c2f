"""The start that chooses the number of clusters: split until each one's loss is at most η."""

import numpy as np

from meanshift_cli.clustering.kmeans.fit import TOLERANCE, Fit, draw, finish, prepare
from meanshift_cli.clustering.kmeans.lloyd import cluster_means, divergences
from meanshift_cli.clustering.kmeans.models import MODELS, Model
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array

MAX_ROWS = 20_000  # More rows than this are split through a sample.
MAX_CLUSTERS = 500


def fit_by_splitting(
    rows: Array, eta: float, model: str, *, weights: Array | None, seed: int, max_steps: int
) -> Fit:
    """Split with η at the share `eta` of the one-cluster loss, then refine by Lloyd's loop."""
    geometry = MODELS[model]
    points, weights = prepare(rows, weights, geometry)
    sampled = len(points) > MAX_ROWS
    some, masses = points, weights
    if sampled:
        some, masses = draw(points, weights, MAX_ROWS, np.random.default_rng(seed))
    distinct, copies = np.unique(some, axis=0, return_inverse=True)
    labels = split(distinct, np.bincount(copies, masses), eta, geometry)[copies]
    means = cluster_means(some, masses, labels, int(labels.max()) + 1, geometry)
    if max_steps or sampled:
        return finish(points, weights, means, geometry, max_steps, TOLERANCE * sampled)
    far = divergences(points, labels, means, geometry)
    return Fit(labels, geometry.centers(means), far, float(np.average(far, weights=weights)), 0)


def split(points: Array, weights: Array, eta: float, model: Model) -> Array:
    """Label distinct points. A cluster sheds its worst ones, and those form the next cluster."""

    def survey(members: Array) -> tuple[float, Array]:
        """Return a cluster's loss, and its members' divergences."""
        own, masses, one = points[members], weights[members], np.zeros(len(members), np.int32)
        far = divergences(own, one, cluster_means(own, masses, one, 1, model), model)
        return float(np.average(far, weights=masses)) if len(members) > 1 else 0.0, far

    labels = np.zeros(len(points), np.int32)
    limit = eta * survey(np.arange(len(points)))[0]
    for label in range(MAX_CLUSTERS):
        members = np.flatnonzero(labels == label)
        loss, far = survey(members)
        if loss <= limit:
            return labels
        labels[members] = label + 1
        batch = len(members)
        while loss > limit:
            # A tenth at a time. A batch that goes too far is halved, down to a single point.
            batch = max(1, min(batch, len(members) // 10))
            rest = members[np.sort(np.argpartition(far, -batch)[:-batch])]
            outcome = survey(rest)
            if outcome[0] > limit or batch == 1:
                members, (loss, far) = rest, outcome
            else:
                batch //= 2
        labels[members] = label
    raise MeanshiftError(f"--eta {eta:g} gives over {MAX_CLUSTERS} clusters: raise it, or use -k")
