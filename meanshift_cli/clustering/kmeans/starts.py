"""Where Lloyd's loop starts for a given k: the best of several Euclidean k-means runs."""

import numpy as np

from meanshift_cli.clustering.kmeans._lloyd import try_seeds
from meanshift_cli.clustering.kmeans.lloyd import Partition, lloyd
from meanshift_cli.clustering.kmeans.models import MODELS, Model
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import SERIAL, spans

TRIALS = Constant(6)
STEPS, TOLERANCE = 50, 3e-4
ROUNDS = 5


def best_start(
    points: Array, weights: Array, k: int, restarts: int, random: np.random.Generator, rough: bool
) -> Partition:
    """Run Euclidean k-means from `restarts` seedings, and return the run of lowest loss.

    `rough` runs stop early, which suits a sample that `relocate` will improve on.
    """

    def run(stream: np.random.Generator) -> Partition:
        seeds = points[choose_seeds(points, weights, k, stream)].astype(float)
        return lloyd(
            points, weights, seeds, MODELS["gaussian"], STEPS, TOLERANCE * (10 if rough else 1)
        )

    return min(SERIAL.map(run, random.spawn(restarts)), key=lambda found: found.losses[-1])


def relocate(
    points: Array, weights: Array, means: Array, model: Model, random: np.random.Generator
) -> Array:
    """Move centers from where they crowd to where they lack, which Lloyd's steps cannot do.

    A round seeds spare centers, lets them settle, and merges as many of the cheapest pairs.
    """
    k, places = len(means), model.euclidean(points)
    best = lloyd(points, weights, means, model, STEPS, 3 * TOLERANCE)
    for _ in range(ROUNDS):
        served = np.square(places - model.euclidean(best.means).astype(places.dtype)[best.labels])
        seeds = choose_seeds(places, weights, 1 + k // 8, random, served.sum(axis=1))
        more = lloyd(points, weights, np.vstack([best.means, points[seeds]]), model, 2)
        masses = np.bincount(more.labels, weights, len(more.means))
        if not masses.all():
            break
        means = _merge_pairs(more.means, masses, k, model)
        found, before = lloyd(points, weights, means, model, 4, 3 * TOLERANCE), best.losses[-1]
        best = found if found.losses[-1] < before else best
        if best.losses[-1] >= (1 - 6 * TOLERANCE) * before:
            break
    return best.means


def _merge_pairs(means: Array, masses: Array, k: int, model: Model) -> Array:
    """Join the pairs of means that add least to the squared distances, until `k` are left."""
    while spare := len(means) - k:
        partners, prices = _cheapest_partners(model.euclidean(means), masses)
        means, masses, merged = means.copy(), masses.copy(), np.zeros(len(means), bool)
        for gone in np.argsort(prices, kind="stable")[:spare].tolist():
            pair = [gone, partners[gone]]
            if not merged[pair].any():  # A merge changes the prices of both.
                means[pair[1]] = np.average(means[pair], axis=0, weights=masses[pair])
                masses[pair], merged[pair] = (0, masses[pair].sum()), True
        means, masses = model.normalized(means[masses > 0]), masses[masses > 0]
    return means


def _cheapest_partners(places: Array, masses: Array) -> tuple[Array, Array]:
    """Return each cluster's best partner for a merge, and Ward's price of that merge."""
    places = places - places.mean(axis=0)
    squares = np.square(places).sum(axis=1)
    partners, prices = np.empty(len(places), int), np.empty(len(places))
    for at in spans(len(places), 128):
        costs = squares[at, None] + squares - 2 * places[at] @ places.T
        costs /= 1 / masses[at, None] + 1 / masses
        np.fill_diagonal(costs[:, at], np.inf)
        partners[at], prices[at] = costs.argmin(axis=1), costs.min(axis=1)
    return partners, prices


def choose_seeds(
    points: Array, weights: Array, k: int, random: np.random.Generator, served: Array | None = None
) -> list[int]:
    """Pick `k` rows by greedy k-means++: draw a few by their cost, and keep the most useful.

    `served` holds the squared distances to the centers that there are already.
    """
    count, columns = points.shape
    padding = -count % WIDTH
    blocks = np.pad(points, ((0, padding), (0, 0))).reshape(-1, WIDTH, columns)
    blocks = blocks.transpose(0, 2, 1).copy()
    weights = np.pad(weights / weights.max(), (0, padding)).astype(points.dtype)
    costs, odds = np.full_like(weights, np.inf), weights
    if served is not None:
        costs = odds = np.pad(served, (0, padding)) * weights
    outcomes = np.empty((TRIALS, len(weights)), points.dtype)
    chosen: list[int] = []
    for draws in random.random((k, TRIALS)):
        running = np.cumsum(odds, dtype=float)
        rows = np.minimum(np.searchsorted(running, draws * running[-1], "right"), count - 1)
        try_seeds(blocks, points[rows].T.copy(), weights, costs, outcomes, TRIALS)
        best = outcomes.sum(axis=1).argmin() if costs is odds else 0  # The first is by chance.
        chosen.append(int(rows[best]))
        costs = odds = outcomes[best].copy()
    return chosen
