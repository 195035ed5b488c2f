"""Where Lloyd's loop starts for a given k: the best of several Euclidean k-means runs."""

import numpy as np

from meanshift_cli.core.kmeans.lloyd import Partition, lloyd
from meanshift_cli.core.kmeans.models import MODELS, Array
from meanshift_cli.core.parallel import spread
from meanshift_cli.kernels.divergence import try_seeds
from meanshift_cli.kernels.lanes import WIDTH
from meanshift_cli.kernels.native import Constant

TRIALS = Constant(6)
STEPS, TOLERANCE = 50, 3e-4


def best_start(
    points: Array, weights: Array, k: int, restarts: int, random: np.random.Generator
) -> Partition:
    """Run Euclidean k-means from `restarts` seedings, and return the run of lowest loss."""

    def run(stream: np.random.Generator) -> Partition:
        seeds = points[choose_seeds(points, weights, k, stream)].astype(float)
        return lloyd(points, weights, seeds, MODELS["gaussian"], STEPS, TOLERANCE)

    return min(spread(run, random.spawn(restarts)), key=lambda found: found.losses[-1])


def choose_seeds(points: Array, weights: Array, k: int, random: np.random.Generator) -> list[int]:
    """Pick `k` rows by greedy k-means++: draw a few by their cost, and keep the most useful."""
    count, columns = points.shape
    padding = -count % WIDTH
    blocks = np.pad(points, ((0, padding), (0, 0))).reshape(-1, WIDTH, columns)
    blocks = blocks.transpose(0, 2, 1).copy()
    weights = np.pad(weights / weights.max(), (0, padding)).astype(points.dtype)
    costs, odds = np.full_like(weights, np.inf), weights
    outcomes = np.empty((TRIALS, len(weights)), points.dtype)
    chosen: list[int] = []
    for draws in random.random((k, TRIALS)):
        running = np.cumsum(odds, dtype=float)
        rows = np.minimum(np.searchsorted(running, draws * running[-1], "right"), count - 1)
        try_seeds(blocks, points[rows].T.copy(), weights, costs, outcomes, TRIALS)
        best = outcomes.sum(axis=1).argmin() if chosen else 0
        chosen.append(int(rows[best]))
        costs = odds = outcomes[best].copy()
    return chosen
