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
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.jit.workers import available_cores, thread_pool

ROWS, BINS, K = 500_000, 33, 256
PEER_STEPS = 100  # Its later steps change its loss by far less than the 0.5% in question.


def show(measure: str, ours: str, peer: str, target: str) -> None:
    print(f"{measure:44}{ours:>16}{peer:>16}   {target}", flush=True)


def quality() -> None:
    counts, truth = load_digits(return_X_y=True)
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    def scores(cluster: Callable[[int], Any]) -> str:
        found = [normalized_mutual_info_score(truth, cluster(seed)) for seed in range(5)]
        return f"{min(found):.3f}-{max(found):.3f}"

    ours = scores(lambda seed: infokmeans(counts, 10, seed=seed).labels)
    peer = scores(lambda seed: KMeans(10, n_init=10, random_state=seed).fit_predict(roots))
    show("digits NMI, 5 seeds (peer: KMeans on roots)", ours, peer, ">= 0.73")

    textures = [
        (t - t.mean() + 128).clip(0, 255) for t in (data.brick(), data.grass(), data.gravel())
    ]
    y, x = np.mgrid[:512, :512]
    layouts = {
        "stripes": x * 3 // 512,
        "disc": np.where(np.hypot(y - 256, x - 256) < 128, 2, x // 256),
    }
    for name, layout in layouts.items():
        labels = infokmeans([np.choose(layout, textures).astype(np.uint8)], 3).labels[0]
        table = contingency_matrix(layout.ravel(), labels.ravel())
        right = table[linear_sum_assignment(-table)].sum() / layout.size
        show(f"texture mosaic, {name}: pixels right", f"{right:.1%}", "", ">= 95%")


def large_table() -> None:
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.ones(BINS), 400)
    rows = (
        random.gamma(60 * topics[random.integers(400, size=ROWS)] + 0.1).astype(np.float32) + 1e-3
    )
    rows /= rows.sum(axis=1, keepdims=True)
    infokmeans(rows[:20_000], 8, model="gaussian")  # Loads the kernels.

    seconds, found = timed(lambda: infokmeans(rows, K, model="gaussian"))
    # KMeans in its two stages, so that it can be stopped once it is within 0.5% of its own end.
    seeding, (seeds, _) = timed(lambda: kmeans_plusplus(rows, K, random_state=0))
    stepping, peer = timed(lambda: KMeans(K, init=seeds, n_init=1, max_iter=PEER_STEPS).fit(rows))
    with thread_pool(None) as workers:
        loss = refine(rows, peer.cluster_centers_, "gaussian", workers=workers).loss
        ones, start = np.ones(ROWS), seeds.astype(float)
        path = lloyd(rows, ones, start, MODELS["gaussian"], 30).losses
        steps = next((step for step, value in enumerate(path) if value <= 1.005 * loss), 30)
        per_step = {}
        for name, model in MODELS.items():
            points, means = model.points(rows), model.points(start)
            spent, run = timed(lambda: lloyd(points, ones, means, model, 4))  # noqa: B023
            per_step[name] = spent / len(run.losses)
    peer_step = stepping / peer.n_iter_
    show(
        f"{ROWS:,} x {BINS}, k = {K}: loss over KMeans's",
        f"{found.loss / loss - 1:+.2%}",
        "",
        "<= +0.5%",
    )
    show("  seconds, whole fit", f"{seconds:.2f}", f"{seeding + stepping:.2f}", "")
    show(
        "  seconds, peer stopped within 0.5%",
        f"{seconds:.2f}",
        f"{seeding + steps * peer_step:.2f}",
        "2x sooner",
    )
    for name, spent in per_step.items():
        show(f"  seconds per step, {name}", f"{spent:.3f}", f"{peer_step:.3f}", "as fast")
    tracemalloc.start()
    infokmeans(rows, K, model="gaussian", restarts=1, max_steps=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    show(
        "  peak MB (peer: a rows-by-clusters matrix)",
        f"{peak / 1e6:.0f}",
        f"{ROWS * K * 4 / 1e6:.0f}",
        "no such matrix",
    )


def large_photo(folder: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        photo = large_photos(folder, Path(scratch))[0]
        ours, peer = (
            f"{meanshift(*command, photo, '-o', scratch, repeats=3).seconds:.2f}"
            for command in (["infokmeans", "-k", 5], ["segment"])
        )
        show("5-megapixel photo, seconds (peer: segment)", ours, peer, "<= 2x")


def main() -> None:
    show(f"infokmeans, {available_cores()} cores", "ours", "peer", "target")
    quality()
    large_table()
    large_photo(sys.argv[1] if sys.argv[1:] else None)


if __name__ == "__main__":
    main()
