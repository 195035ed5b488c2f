"""Where Lloyd's loop starts for a given number of clusters, and how to improve on a start."""

import numpy as np

from meanshift_cli.clustering.kmeans._starts import try_seeds
from meanshift_cli.clustering.kmeans.lloyd import LloydRun, cluster_means, lloyd
from meanshift_cli.clustering.kmeans.models import MODELS, Model
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers, spans

# All of these are tuned. A tolerance is the least gain, as a share of the loss, to go on for.
CANDIDATES = Constant(6)  # Drawn for each seed, of which the best is kept.
START_STEPS = 50
START_TOLERANCE = 3e-4
ROUGH_TOLERANCE = 10 * START_TOLERANCE

RELOCATION_ROUNDS = 5
RELOCATION_TOLERANCE = 3 * START_TOLERANCE  # For a Lloyd step within a round.
ROUND_TOLERANCE = 6 * START_TOLERANCE  # For a whole round.
CLUSTERS_PER_SPARE = 8
STEPS_WITH_SPARES = 2
STEPS_AFTER_MERGING = 4

PARTNER_ROWS = 128  # Costs of merges are found for this many clusters at once, to bound memory.


def initial_means(
    data: WeightedPoints,
    n_clusters: int,
    restarts: int,
    random: np.random.Generator,
    workers: Workers,
    *,
    rough: bool,
) -> Array:
    """Return the means of the clusters of the best of `restarts` Euclidean k-means runs.

    `rough` runs stop early, which suits a sample that `relocate` will improve on.
    """
    euclidean = WeightedPoints(data.model.euclidean(data.points), data.weights, MODELS["gaussian"])
    tolerance = ROUGH_TOLERANCE if rough else START_TOLERANCE

    def run_kmeans(own_random: np.random.Generator) -> LloydRun:
        seeds = choose_seeds(euclidean.points, euclidean.weights, n_clusters, own_random)
        means = euclidean.points[seeds].astype(float)
        return lloyd(euclidean, means, workers, max_steps=START_STEPS, tolerance=tolerance)

    runs = workers.map(run_kmeans, random.spawn(restarts))
    best = min(runs, key=lambda run: run.loss)

    # A sample may have too few distinct points. Then means repeat, and the loop moves them later.
    labels_in_use, labels = np.unique(best.labels, return_inverse=True)
    means = cluster_means(data, labels.astype(np.int32), len(labels_in_use))
    return np.resize(means, (n_clusters, means.shape[1]))


def choose_seeds(
    points: Array,
    weights: Array,
    n_seeds: int,
    random: np.random.Generator,
    squared_distances: Array | None = None,
) -> list[int]:
    """Pick seeds by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    A point costs its weight times its squared distance to the nearest seed. For each new seed a
    few candidates are drawn in proportion to their cost, and the one that saves most is kept.

    Parameters
    ----------
    points : (point, column) array
    weights : (point,) array
    n_seeds : int
    random : Generator
    squared_distances : (point,) array, optional
        To the nearest of the centers that there are already, if there are any.

    Returns
    -------
    list of int
        The rows of `points` that were picked.
    """
    n_points, n_columns = points.shape
    padding = -n_points % WIDTH  # Points without weight fill up the kernel's last block.
    blocks = np.pad(points, ((0, padding), (0, 0))).reshape(-1, WIDTH, n_columns)
    blocks = blocks.transpose(0, 2, 1).copy()
    weights = np.pad(weights / weights.max(), (0, padding)).astype(points.dtype)

    if squared_distances is None:
        costs = np.full_like(weights, np.inf)
    else:
        costs = np.pad(squared_distances, (0, padding)) * weights

    costs_by_candidate = np.empty((CANDIDATES, len(weights)), points.dtype)
    seeds: list[int] = []
    for draws in random.random((n_seeds, CANDIDATES)):
        # Before there is any center, costs are infinite. The first is picked by weight alone.
        is_first = not seeds and squared_distances is None
        cumulative = np.cumsum(weights if is_first else costs, dtype=float)
        candidates = np.searchsorted(cumulative, draws * cumulative[-1], side="right")
        candidates = np.minimum(candidates, n_points - 1)

        coordinates = points[candidates].T.copy()
        try_seeds(blocks, coordinates, weights, costs, costs_by_candidate, CANDIDATES)
        best = 0 if is_first else costs_by_candidate.sum(axis=1).argmin()
        seeds.append(int(candidates[best]))
        costs = costs_by_candidate[best].copy()
    return seeds


def relocate(
    data: WeightedPoints, means: Array, random: np.random.Generator, workers: Workers
) -> Array:
    """Move centers from where they crowd to where they lack, which Lloyd's steps cannot do.

    A round seeds spare centers, lets them settle, and merges as many of the cheapest pairs.
    """
    n_clusters = len(means)
    places = data.model.euclidean(data.points)
    best = lloyd(data, means, workers, max_steps=START_STEPS, tolerance=RELOCATION_TOLERANCE)
    for _ in range(RELOCATION_ROUNDS):
        means = _with_spare_means(data, places, best, random)
        settled = lloyd(data, means, workers, max_steps=STEPS_WITH_SPARES)
        masses = np.bincount(settled.labels, data.weights, minlength=len(means))
        if not masses.all():  # There are too few distinct points for the spares.
            break

        means = _merge_cheapest_pairs(settled.means, masses, n_clusters, data.model)
        merged = lloyd(
            data, means, workers, max_steps=STEPS_AFTER_MERGING, tolerance=RELOCATION_TOLERANCE
        )
        gained_enough = merged.loss < (1 - ROUND_TOLERANCE) * best.loss
        if merged.loss < best.loss:
            best = merged
        if not gained_enough:
            break
    return best.means


def _with_spare_means(
    data: WeightedPoints, places: Array, run: LloydRun, random: np.random.Generator
) -> Array:
    """Add means where a run serves the points worst. `places` are the points' Euclidean ones."""
    center_places = data.model.euclidean(run.means).astype(places.dtype)
    squared_distances = np.square(places - center_places[run.labels]).sum(axis=1)
    n_spares = 1 + len(run.means) // CLUSTERS_PER_SPARE
    seeds = choose_seeds(places, data.weights, n_spares, random, squared_distances)
    return np.vstack([run.means, data.points[seeds]])


def _merge_cheapest_pairs(means: Array, masses: Array, n_clusters: int, model: Model) -> Array:
    """Join the pairs of means that add least to the squared distances, until few enough remain."""
    while len(means) > n_clusters:
        partners, costs = _cheapest_partners(model.euclidean(means), masses)
        cheapest = np.argsort(costs, kind="stable")[: len(means) - n_clusters]

        means = means.copy()
        masses = masses.copy()
        has_merged = np.zeros(len(means), bool)
        for absorbed in cheapest.tolist():
            partner = partners[absorbed]
            pair = [absorbed, partner]
            if has_merged[pair].any():  # This cost is out of date, so the pair waits a turn.
                continue
            means[partner] = np.average(means[pair], axis=0, weights=masses[pair])
            masses[partner] += masses[absorbed]
            masses[absorbed] = 0
            has_merged[pair] = True

        remains = masses > 0
        means = model.normalized(means[remains])
        masses = masses[remains]
    return means


def _cheapest_partners(places: Array, masses: Array) -> tuple[Array, Array]:
    """Return each cluster's best partner for a merge, and Ward's cost of that merge.

    For clusters at a and b, the cost is |a - b|² / (1 / mass_a + 1 / mass_b).
    """
    places = places - places.mean(axis=0)  # So that expanding the square loses few digits.
    squared_norms = np.square(places).sum(axis=1)
    partners = np.empty(len(places), int)
    lowest_costs = np.empty(len(places))
    for rows in spans(len(places), PARTNER_ROWS):
        costs = squared_norms[rows, None] + squared_norms - 2 * places[rows] @ places.T
        costs /= 1 / masses[rows, None] + 1 / masses
        np.fill_diagonal(costs[:, rows], np.inf)
        partners[rows] = costs.argmin(axis=1)
        lowest_costs[rows] = costs.min(axis=1)
    return partners, lowest_costs
