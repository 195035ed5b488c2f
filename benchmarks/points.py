"""Measure `modes` beside scikit-learn and mlpack: python benchmarks/points.py [DATA_FOLDER]

The folder holds the benchmark sets of Fränti and others as points/NAME.csv (x, y, label).
Without it, a generated set of the same size stands in for s1. Every tool may use every core.
"""

import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import MeanShift
from sklearn.metrics import adjusted_rand_score
from timing import meanshift, timed

from meanshift_cli import modes
from meanshift_cli.jit.workers import available_cores

LEAST_ARI = dict.fromkeys(["s1", "r15", "d31", "aggregation", "unbalance"], 0.93) | {"flame": 0.85}


def blobs(rows: int, dims: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 15 unit Gaussians near the nodes of a grid, and their labels."""
    rng = np.random.default_rng(0)
    nodes = np.unravel_index(rng.choice(4**dims, 15, replace=False), [4] * dims)
    centers = 8 * np.stack(nodes, axis=1) + rng.uniform(-1, 1, (15, dims))
    labels = rng.integers(0, 15, rows)
    return centers[labels] + rng.normal(size=(rows, dims)), labels


def show(what: str, ours: str, peer: str, target: str, met: bool) -> None:
    print(f"{what:<34}{ours:<25}{peer:<40}{target:<16}{'met' if met else 'MISSED'}", flush=True)


def race(what: str, data: Any, h: float, name: str, peer: Any, repeats: int, factor: int) -> None:
    points, truth = data
    ours, found = timed(partial(modes, points, bandwidth=h), 5)
    theirs, labels = timed(partial(peer, points, h), repeats)
    show(
        what,
        f"{ours * 1000:.1f} ms, ARI {adjusted_rand_score(truth, found.labels):.3f}",
        f"{name} {theirs * 1000:.0f} ms, ARI {adjusted_rand_score(truth, labels):.3f}",
        f"{theirs / ours:.1f}x >= {factor}x",
        theirs / ours >= factor,
    )


def with_scikit_learn(points: np.ndarray, bandwidth: float) -> np.ndarray:
    return MeanShift(bandwidth=bandwidth, n_jobs=available_cores()).fit(points).labels_


def with_mlpack(points: np.ndarray, bandwidth: float) -> np.ndarray:
    import mlpack

    result = mlpack.mean_shift(input_=points.copy(), radius=bandwidth, labels_only=True)
    return result["output"].ravel().astype(int)


def peak_megabytes(rows: int) -> float:
    """Run the whole command, with its own choice of bandwidth, on a CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        table = f"{folder}/points.csv"
        np.savetxt(table, blobs(rows, 2)[0], "%.5f", ",", header="x,y", comments="")
        return meanshift("modes", table, "-o", folder).megabytes


def main(folder: str | None = None) -> None:
    print(f"{f'modes, {available_cores()} cores':<34}{'measured':<25}{'peer':<40}target")
    sets = {"5,000 generated": blobs(5000, 2)}
    if folder:
        tables = {
            n: np.loadtxt(Path(folder, f"points/{n}.csv"), delimiter=",", skiprows=1)
            for n in LEAST_ARI
        }
        sets = {name: (table[:, :2].copy(), table[:, 2]) for name, table in tables.items()}
    for name, (points, truth) in sets.items():
        found, least = modes(points), LEAST_ARI.get(name, 0.93)
        score = adjusted_rand_score(truth, found.labels)
        measured = f"ARI {score:.3f}, {len(found.modes)} modes"
        show(f"{name}, no bandwidth", measured, "", f">= {least}", score >= least)

    name, first = next(iter(sets.items()))
    bandwidth = modes(first[0]).bandwidth
    race(f"{name}, same bandwidth", first, bandwidth, "scikit-learn", with_scikit_learn, 1, 100)
    if find_spec("mlpack"):
        for dims, bandwidth in [(2, 2.0), (3, 2.5), (8, 4.5)]:
            what = f"100,000 points in {dims}-D"
            race(what, blobs(100_000, dims), bandwidth, "mlpack", with_mlpack, 2, 1)
    else:
        print("Install mlpack to compare on 100,000 points.")
    peak = peak_megabytes(1_000_000)
    show("1,000,000 2-D points, CSV to CSV", f"{peak:.0f} MB", "", "<= 500 MB", peak <= 500)


if __name__ == "__main__":
    main(*sys.argv[1:2])
