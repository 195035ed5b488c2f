"""Measure `modes` beside scikit-learn and mlpack: python benchmarks/points.py [DATA_FOLDER]

The folder holds the benchmark sets of Fränti and others as points/NAME.csv (x, y, label).
Without it, a generated set of the same size stands in for s1. Every tool may use every core.
"""

import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from sklearn.cluster import MeanShift
from sklearn.metrics import adjusted_rand_score
from timing import meanshift, timed

from meanshift_cli import modes
from meanshift_cli.jit.workers import available_cores

# The target for each set, as an adjusted Rand index (ARI) with its own labels.
LEAST_ARI = MappingProxyType(
    {"s1": 0.93, "r15": 0.93, "d31": 0.93, "aggregation": 0.93, "unbalance": 0.93, "flame": 0.85}
)
BLOBS = 15
GRID_NODES = 4  # Along each axis.
MAX_MEGABYTES = 500


class Dataset(NamedTuple):
    points: np.ndarray
    labels: np.ndarray


class Peer(NamedTuple):
    name: str
    cluster: Callable[[np.ndarray, float], np.ndarray]  # From points and a bandwidth to labels.
    repeats: int
    least_speedup: int


def with_scikit_learn(points: np.ndarray, bandwidth: float) -> np.ndarray:
    return MeanShift(bandwidth=bandwidth, n_jobs=available_cores()).fit(points).labels_


def with_mlpack(points: np.ndarray, bandwidth: float) -> np.ndarray:
    import mlpack

    result = mlpack.mean_shift(input_=points.copy(), radius=bandwidth, labels_only=True)
    return result["output"].ravel().astype(int)


SCIKIT_LEARN = Peer("scikit-learn", with_scikit_learn, repeats=1, least_speedup=100)
MLPACK = Peer("mlpack", with_mlpack, repeats=2, least_speedup=1)


def blobs(rows: int, dims: int) -> Dataset:
    """Return unit Gaussians near the nodes of a grid."""
    random = np.random.default_rng(0)
    node_numbers = random.choice(GRID_NODES**dims, BLOBS, replace=False)
    nodes = np.stack(np.unravel_index(node_numbers, [GRID_NODES] * dims), axis=1)
    centers = 8 * nodes + random.uniform(-1, 1, (BLOBS, dims))
    labels = random.integers(0, BLOBS, rows)
    return Dataset(centers[labels] + random.normal(size=(rows, dims)), labels)


def read_set(folder: str, name: str) -> Dataset:
    table = np.loadtxt(Path(folder, f"points/{name}.csv"), delimiter=",", skiprows=1)
    return Dataset(table[:, :2].copy(), table[:, 2])


def show(what: str, ours: str, peer: str, target: str, met: bool) -> None:
    print(f"{what:<34}{ours:<25}{peer:<40}{target:<16}{'met' if met else 'MISSED'}", flush=True)


def quality(name: str, dataset: Dataset) -> None:
    """Score the clusters at the automatic bandwidth. The stand-in has the target of s1."""
    found = modes(dataset.points)
    score = adjusted_rand_score(dataset.labels, found.labels)
    least = LEAST_ARI.get(name, LEAST_ARI["s1"])
    measured = f"ARI {score:.3f}, {len(found.modes)} modes"
    show(f"{name}, no bandwidth", measured, "", f">= {least}", score >= least)


def race(what: str, dataset: Dataset, bandwidth: float, peer: Peer) -> None:
    """Time `modes` and a peer at the same bandwidth."""
    our_seconds, found = timed(lambda: modes(dataset.points, bandwidth=bandwidth), 5)
    peer_seconds, peer_labels = timed(lambda: peer.cluster(dataset.points, bandwidth), peer.repeats)
    our_score = adjusted_rand_score(dataset.labels, found.labels)
    peer_score = adjusted_rand_score(dataset.labels, peer_labels)
    speedup = peer_seconds / our_seconds
    show(
        what,
        f"{our_seconds * 1000:.1f} ms, ARI {our_score:.3f}",
        f"{peer.name} {peer_seconds * 1000:.0f} ms, ARI {peer_score:.3f}",
        f"{speedup:.1f}x >= {peer.least_speedup}x",
        speedup >= peer.least_speedup,
    )


def peak_memory(rows: int) -> None:
    """Run the whole command, with its own choice of bandwidth, on a CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        table = f"{folder}/points.csv"
        np.savetxt(table, blobs(rows, 2).points, "%.5f", ",", header="x,y", comments="")
        peak = meanshift("modes", table, "-o", folder).megabytes
    what = f"{rows:,} 2-D points, CSV to CSV"
    show(what, f"{peak:.0f} MB", "", f"<= {MAX_MEGABYTES} MB", peak <= MAX_MEGABYTES)


def main(folder: str | None = None) -> None:
    title = f"modes, {available_cores()} cores"
    print(f"{title:<34}{'measured':<25}{'peer':<40}target")
    if folder:
        datasets = {name: read_set(folder, name) for name in LEAST_ARI}
    else:
        datasets = {"5,000 generated": blobs(5000, 2)}
    for name, dataset in datasets.items():
        quality(name, dataset)

    name, dataset = next(iter(datasets.items()))
    race(f"{name}, same bandwidth", dataset, modes(dataset.points).bandwidth, SCIKIT_LEARN)
    if find_spec("mlpack"):
        for dims, bandwidth in [(2, 2.0), (3, 2.5), (8, 4.5)]:
            race(f"100,000 points in {dims}-D", blobs(100_000, dims), bandwidth, MLPACK)
    else:
        print("Install mlpack to compare on 100,000 points.")
    peak_memory(1_000_000)


if __name__ == "__main__":
    main(*sys.argv[1:2])
