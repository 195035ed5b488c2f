"""Fit information k-means to rows, and assign rows to given centers.

For the model "histogram" rows are distributions without zeros (see `smoothing`). For "gaussian"
they are any finite numbers. float32 rows are searched in float32, which is twice as fast as
float64. Labels count from 0. Work is spread over the caller's `threads`.
"""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.lloyd import cluster_means, divergences, lloyd, nearest, pieces
from meanshift_cli.clustering.kmeans.models import MODELS, Model
from meanshift_cli.clustering.kmeans.starts import best_start, relocate
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.infokmeans import InfokmeansParams

SAMPLE, SAMPLE_PER_CLUSTER = 4096, 32  # Restarts see this many rows, whichever is more.
GROWTH = 5  # Each later sample is this many times larger, until it is all the rows.
TOLERANCE = 1e-4  # The least gain, as a share of the loss, that earns many rows another step.


@dataclass(frozen=True)
class Fit:
    """Each row's cluster and its divergence from that center, and their weighted mean."""

    labels: Array
    centers: Array
    divergences: Array
    loss: float
    steps: int


def fit(
    rows: Array,
    k: int,
    model: str = "histogram",
    *,
    weights: Array | None = None,
    restarts: int = InfokmeansParams.restarts,
    seed: int = InfokmeansParams.seed,
    max_steps: int = InfokmeansParams.max_steps,
    tolerance: float = TOLERANCE,
    what: str = "rows",
    workers: Workers = SERIAL,
) -> Fit:
    """Find `k` centers, none of them without rows. `what` names the rows in a refusal."""
    if weights is not None and not weights.all():
        kept = weights > 0
        centers = fit(
            rows[kept], k, model, weights=weights[kept], restarts=restarts, seed=seed,
            max_steps=max_steps, tolerance=tolerance, what=what,
        ).centers  # fmt: skip
        return refine(rows, centers, model, weights=weights)
    geometry = MODELS[model]
    points, weights = prepare(rows, weights, geometry)
    if (distinct := count_distinct(rows, k, model)) < k:
        raise MeanshiftError(f"cannot make {k:,} clusters from {distinct:,} distinct {what}")
    random = np.random.default_rng(seed)
    size = max(SAMPLE, SAMPLE_PER_CLUSTER * k)
    if len(points) <= 2 * size:
        means = _start(points, weights, k, geometry, restarts, random, False)
        return finish(points, weights, means, geometry, max_steps, 0)

    some, ones = draw(points, weights, size, random)
    means = _start(some, ones, k, geometry, 1, random, True)  # This shows the precision needed.
    quick = points
    if _fits_float32(some, means, geometry):
        quick, some = points.astype(np.float32, copy=False), some.astype(np.float32)
    if restarts > 1:
        means = _start(some, ones, k, geometry, restarts, random, True)
    if not max_steps:
        return finish(points, weights, means, geometry, 0, 0)
    # Later samples favor ill-served rows, so that a small, far cluster is not overlooked.
    far = divergences(quick, nearest(quick, means, geometry), means, geometry)
    favor = 1 + far / (np.average(far, weights=weights) or 1)
    steps, size = 0, size * GROWTH
    means = relocate(*draw(quick, weights, size, random, favor), means, geometry, random)
    while (size := size * GROWTH) * 2 < len(points):
        sample = draw(quick, weights, size, random, favor)
        means = lloyd(*sample, means, geometry, max_steps, 2 * tolerance).means
    if quick is not points:  # The last search is in the rows' own precision, like `assign`'s.
        found = lloyd(quick, weights, means, geometry, max_steps, tolerance)
        means, steps, max_steps = found.means, len(found.losses) - 1, 0
    return finish(points, weights, means, geometry, max_steps, tolerance, steps)


def refine(
    rows: Array,
    centers: Array,
    model: str = "histogram",
    *,
    weights: Array | None = None,
    max_steps: int = 0,
    workers: Workers = SERIAL,
) -> Fit:
    """Take up to `max_steps` Lloyd steps from `centers`. Without steps, they stay as they are."""
    geometry = MODELS[model]
    points, weights = prepare(rows, weights, geometry)
    means = geometry.points(np.ascontiguousarray(centers, float))
    if max_steps:
        return finish(points, weights, means, geometry, max_steps, 0)
    labels = nearest(points, means, geometry)
    far = divergences(points, labels, means, geometry)
    return Fit(labels, centers, far, float(np.average(far, weights=weights)), 0)


def assign(rows: Array, centers: Array, model: str = "histogram") -> Array:
    """Return each row's nearest center. A row's result depends on no other row."""
    geometry = MODELS[model]
    means = geometry.points(np.ascontiguousarray(centers, float))
    return nearest(geometry.points(_floats(rows)), means, geometry)


def prepare(rows: Array, weights: Array | None, model: Model) -> tuple[Array, Array]:
    """Return the points and weights that the loop takes."""
    rows = points = _floats(rows)
    if model is not MODELS["gaussian"]:
        points = np.empty_like(rows)
        SERIAL.map(lambda at: np.copyto(points[at], model.points(rows[at])), pieces(rows))
    return points, np.ones(len(rows)) if weights is None else np.ascontiguousarray(weights, float)


def finish(
    points: Array,
    weights: Array,
    means: Array,
    model: Model,
    max_steps: int,
    tolerance: float,
    steps_before: int = 0,
) -> Fit:
    """Run the loop on all the points, and measure where it ends."""
    found = lloyd(points, weights, means, model, max_steps, tolerance)
    far = divergences(points, found.labels, found.means, model)
    loss, steps = float(np.average(far, weights=weights)), steps_before + len(found.losses) - 1
    return Fit(found.labels, model.centers(found.means), far, loss, steps)


def count_distinct(rows: Array, enough: int, model: str = "gaussian") -> int:
    """Count distinct rows, stopping at or beyond `enough`."""
    # Histograms in one proportion may differ in their last bits, which float32 rounds away.
    dtype: type = np.float32 if model == "histogram" else np.float64
    seen: set[bytes] = set()
    start = 0
    while len(seen) < enough and start < len(rows):
        stop = 2 * max(start, enough)
        piece = np.ascontiguousarray(rows[start:stop], dtype) + 0.0  # The sum turns -0.0 into 0.0.
        seen.update(piece.view(f"V{piece[0].nbytes}").ravel().tolist())
        start = stop
    return len(seen)


def draw(
    points: Array, weights: Array, size: int, random: np.random.Generator, favor: Array | float = 1
) -> tuple[Array, Array]:
    """Return a weighted sample, spread evenly along the running sum of `weights * favor`."""
    running = np.cumsum(weights * favor)
    marks = (np.arange(size) + random.random(size)) * (running[-1] / size)
    rows, times = np.unique(np.searchsorted(running[:-1], marks, "right"), return_counts=True)
    return points[rows], times / np.broadcast_to(favor, weights.shape)[rows]


def _floats(rows: Array) -> Array:
    return np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)


def _start(
    points: Array,
    weights: Array,
    k: int,
    model: Model,
    restarts: int,
    random: np.random.Generator,
    rough: bool,
) -> Array:
    found = best_start(model.euclidean(points), weights, k, restarts, random, rough)
    used, labels = np.unique(found.labels, return_inverse=True)
    means = cluster_means(points, weights, labels.astype(np.int32), len(used), model)
    return np.resize(means, (k, points.shape[1]))  # The loop moves repeated means elsewhere.


def _fits_float32(points: Array, means: Array, model: Model) -> bool:
    """Tell whether a typical divergence is far above float32's rounding of the scores."""
    typical = np.median(divergences(points, nearest(points, means, model), means, model))
    if not model.curvature:
        return bool(typical > 1e-3)
    spread_out, size = np.square(np.ptp(means, axis=0)).sum(), np.square(means).sum(axis=1).max()
    return bool(typical > max(1e-4 * spread_out, 1e-9 * size, 1e-20) and size < 1e20)
