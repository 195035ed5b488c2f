"""Measure `infokmeans` against scikit-learn, on the same cores: python benchmarks/kmeans.py [DATA]

DATA is a folder with a large photo under `photos/`. Without it, the sample images are tiled.
"""

import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage import data
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.datasets import load_digits
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from timing import large_photos, meanshift, timed

from meanshift_cli import infokmeans
from meanshift_cli.clustering.kmeans.fit import refine
from meanshift_cli.clustering.kmeans.lloyd import lloyd
from meanshift_cli.clustering.kmeans.models import MODELS, Model
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints
from meanshift_cli.jit.workers import Workers, available_cores, thread_pool

# The large table, and its number of clusters.
ROWS = 500_000
BINS = 33
TOPICS = 400
K = 256

PEER_STEPS = 100  # Its later steps change its loss by far less than the 0.5% in question.
MAX_COUNTED_STEPS = 30


def show(measure: str, ours: str, peer: str = "", target: str = "") -> None:
    print(f"{measure:44}{ours:>16}{peer:>16}   {target}", flush=True)


def digits() -> None:
    """Compare the clusters of handwritten digits, whose pixels are taken as counts."""
    counts, truth = load_digits(return_X_y=True)
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    def scores(cluster: Callable[[int], Any]) -> str:
        found = [normalized_mutual_info_score(truth, cluster(seed)) for seed in range(5)]
        return f"{min(found):.3f}-{max(found):.3f}"

    ours = scores(lambda seed: infokmeans(counts, 10, seed=seed).labels)
    peer = scores(lambda seed: KMeans(10, n_init=10, random_state=seed).fit_predict(roots))
    show("digits NMI, 5 seeds (peer: KMeans on roots)", ours, peer, ">= 0.73")


def texture_mosaics() -> None:
    """Count the pixels labeled right in mosaics of three textures of equal brightness."""
    originals = (data.brick(), data.grass(), data.gravel())
    textures = [(texture - texture.mean() + 128).clip(0, 255) for texture in originals]
    y, x = np.mgrid[:512, :512]
    layouts = {
        "stripes": x * 3 // 512,
        "disc": np.where(np.hypot(y - 256, x - 256) < 128, 2, x // 256),
    }
    for name, layout in layouts.items():
        mosaic = np.choose(layout, textures).astype(np.uint8)
        labels = infokmeans([mosaic], 3).labels[0]
        overlaps = contingency_matrix(layout.ravel(), labels.ravel())
        accuracy = overlaps[linear_sum_assignment(-overlaps)].sum() / layout.size
        show(f"texture mosaic, {name}: pixels right", f"{accuracy:.1%}", target=">= 95%")


def topic_histograms() -> np.ndarray:
    """Return float32 distributions that are scattered about more topics than there are clusters."""
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.ones(BINS), TOPICS)
    topic_of_row = random.integers(TOPICS, size=ROWS)
    rows = random.gamma(60 * topics[topic_of_row] + 0.1).astype(np.float32) + 1e-3
    return rows / rows.sum(axis=1, keepdims=True)


def steps_to_reach(loss: float, rows: np.ndarray, seeds: np.ndarray, workers: Workers) -> int:
    """Count the Lloyd steps from `seeds` to a loss, up to a limit that favors the peer."""
    points = WeightedPoints.from_rows(rows, None, MODELS["gaussian"], workers)
    losses = lloyd(points, seeds.astype(float), workers, max_steps=MAX_COUNTED_STEPS).losses
    return next((step for step, reached in enumerate(losses) if reached <= loss), MAX_COUNTED_STEPS)


def seconds_per_step(model: Model, rows: np.ndarray, seeds: np.ndarray, workers: Workers) -> float:
    points = WeightedPoints.from_rows(rows, None, model, workers)
    means = model.points(seeds.astype(float))
    seconds, run = timed(lambda: lloyd(points, means, workers, max_steps=4))
    return seconds / len(run.losses)


def large_table(rows: np.ndarray) -> None:
    """Compare the loss and the time of a Gaussian fit with those of KMeans."""
    infokmeans(rows[:20_000], 8, model="gaussian")  # Loads the kernels.
    seconds, found = timed(lambda: infokmeans(rows, K, model="gaussian"))

    # KMeans in its two stages, so that it can be stopped once it is within 0.5% of its own end.
    seeding, (seeds, _) = timed(lambda: kmeans_plusplus(rows, K, random_state=0))
    stepping, peer = timed(lambda: KMeans(K, init=seeds, n_init=1, max_iter=PEER_STEPS).fit(rows))
    peer_step = stepping / peer.n_iter_

    with thread_pool(None) as workers:
        peer_loss = refine(rows, peer.cluster_centers_, "gaussian", workers=workers).loss
        needed_steps = steps_to_reach(1.005 * peer_loss, rows, seeds, workers)
        our_steps = {
            name: seconds_per_step(model, rows, seeds, workers) for name, model in MODELS.items()
        }

    excess = found.loss / peer_loss - 1
    peer_stopped = seeding + needed_steps * peer_step
    show(f"{ROWS:,} x {BINS}, k = {K}: loss over KMeans's", f"{excess:+.2%}", target="<= +0.5%")
    show("  seconds, whole fit", f"{seconds:.2f}", f"{seeding + stepping:.2f}")
    show(
        "  seconds, peer stopped within 0.5%", f"{seconds:.2f}", f"{peer_stopped:.2f}", "2x sooner"
    )
    for name, our_step in our_steps.items():
        show(f"  seconds per step, {name}", f"{our_step:.3f}", f"{peer_step:.3f}", "as fast")


def peak_memory(rows: np.ndarray) -> None:
    tracemalloc.start()
    infokmeans(rows, K, model="gaussian", restarts=1, max_steps=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    matrix_bytes = ROWS * K * rows.itemsize
    show(
        "  peak MB (peer: a rows-by-clusters matrix)",
        f"{peak_bytes / 1e6:.0f}",
        f"{matrix_bytes / 1e6:.0f}",
        "no such matrix",
    )


def large_photo(folder: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        photo = large_photos(folder, Path(scratch))[0]
        ours = meanshift("infokmeans", "-k", 5, photo, "-o", scratch, repeats=3).seconds
        peer = meanshift("segment", photo, "-o", scratch, repeats=3).seconds
    show("5-megapixel photo, seconds (peer: segment)", f"{ours:.2f}", f"{peer:.2f}", "<= 2x")


def main(folder: str | None = None) -> None:
    show(f"infokmeans, {available_cores()} cores", "ours", "peer", "target")
    digits()
    texture_mosaics()
    rows = topic_histograms()
    large_table(rows)
    peak_memory(rows)
    large_photo(folder)


if __name__ == "__main__":
    main(*sys.argv[1:2])
