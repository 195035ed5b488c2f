"""Fit information k-means to rows, and assign rows to given centers.

For the model "histogram" rows are distributions without zeros (see `smoothing`). For "gaussian"
they are any finite numbers. float32 rows are searched in float32, which is twice as fast as
float64. Labels count from 0.
"""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.lloyd import divergences, lloyd, nearest
from meanshift_cli.clustering.kmeans.models import MODELS, Histogram, Model
from meanshift_cli.clustering.kmeans.starts import initial_means, relocate
from meanshift_cli.clustering.kmeans.weighted_points import WeightedPoints, as_floats
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.infokmeans import InfokmeansParams

# A large table is fitted through samples of growing size. The values are tuned.
MIN_FIRST_SAMPLE = 4096  # Rows, for the restarts.
FIRST_SAMPLE_PER_CLUSTER = 32
SAMPLE_GROWTH = 5  # Each later sample is this many times larger.
MIN_SAMPLING_GAIN = 2  # A sample is used only if the table is over this many times its size.
TOLERANCE = 1e-4  # The least gain, as a share of the loss, that earns all rows another step.
SAMPLE_TOLERANCE = 2 * TOLERANCE

# float32 has seven digits. It will do if the median divergence is well above the rounding,
FLOAT32_MIN_NATS = 1e-3  # of logarithms, for histograms;
FLOAT32_MIN_OF_EXTENT = 1e-4  # of scores, which grow as the squared extent of the means;
FLOAT32_MIN_OF_NORM = 1e-9  # and of the points themselves, which grows as their squared norm.
FLOAT32_SMALLEST_SQUARE = 1e-20  # Squares must also stay far inside its range of 1e±38.
FLOAT32_LARGEST_SQUARE = 1e20


@dataclass(frozen=True)
class Fit:
    """Centers, and how the rows fall to them.

    Attributes
    ----------
    labels : (row,) array of int32
        From 0.
    centers : (cluster, column) array
    divergences : (row,) array
        Of each row from its center.
    loss : float
        Their weighted mean.
    steps : int
        The Lloyd steps that were taken on all the rows.
    """

    labels: Array
    centers: Array
    divergences: Array
    loss: float
    steps: int


def fit(
    rows: Array,
    n_clusters: int,
    model: str = "histogram",
    *,
    weights: Array | None = None,
    restarts: int = InfokmeansParams.restarts,
    seed: int = InfokmeansParams.seed,
    max_steps: int = InfokmeansParams.max_steps,
    what: str = "rows",
    workers: Workers = SERIAL,
) -> Fit:
    """Find `n_clusters` centers, none of them without rows.

    Parameters
    ----------
    rows : (row, column) array
    n_clusters : int
    model : {"histogram", "gaussian"}
    weights : (row,) array, optional
        A row without weight gets a label, but pulls no center.
    restarts, seed, max_steps : int
        As for `infokmeans`.
    what : str
        What to call the rows if there are too few.
    workers : Workers, optional

    Raises
    ------
    MeanshiftError
        If there are fewer distinct rows than clusters.
    """
    if weights is not None and not weights.all():
        has_weight = weights > 0
        found = fit(
            rows[has_weight],
            n_clusters,
            model,
            weights=weights[has_weight],
            restarts=restarts,
            seed=seed,
            max_steps=max_steps,
            what=what,
            workers=workers,
        )
        return refine(rows, found.centers, model, weights=weights, workers=workers)

    n_distinct = count_distinct(rows, n_clusters, model)
    if n_distinct < n_clusters:
        raise MeanshiftError(
            f"cannot make {n_clusters:,} clusters from {n_distinct:,} distinct {what}"
        )

    data = WeightedPoints.from_rows(rows, weights, MODELS[model], workers)
    random = np.random.default_rng(seed)
    if len(data) > MIN_SAMPLING_GAIN * _first_sample_size(n_clusters):
        return _fit_through_samples(data, n_clusters, restarts, max_steps, random, workers)
    means = initial_means(data, n_clusters, restarts, random, workers, rough=False)
    return fit_from_means(data, means, workers, max_steps=max_steps)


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
    data = WeightedPoints.from_rows(rows, weights, MODELS[model], workers)
    means = _as_means(centers, data.model)
    if max_steps:
        return fit_from_means(data, means, workers, max_steps=max_steps)
    labels = nearest(data.points, means, data.model, workers)
    row_divergences = divergences(data, labels, means, workers)
    return Fit(labels, centers, row_divergences, data.average(row_divergences), steps=0)


def assign(rows: Array, centers: Array, model: str, workers: Workers) -> Array:
    """Return each row's nearest center. A row's result depends on no other row."""
    points = MODELS[model].points(as_floats(rows))
    means = _as_means(centers, MODELS[model])
    return nearest(points, means, MODELS[model], workers)


def fit_from_means(
    data: WeightedPoints, means: Array, workers: Workers, *, max_steps: int, tolerance: float = 0
) -> Fit:
    """Run Lloyd's loop on all the points, and measure where it ends."""
    run = lloyd(data, means, workers, max_steps=max_steps, tolerance=tolerance)
    return measure_fit(data, run.labels, run.means, run.steps, workers)


def measure_fit(
    data: WeightedPoints, labels: Array, means: Array, steps: int, workers: Workers
) -> Fit:
    """Return the fit in which each point belongs to the mean that `labels` gives it."""
    row_divergences = divergences(data, labels, means, workers)
    loss = data.average(row_divergences)
    return Fit(labels, data.model.centers(means), row_divergences, loss, steps)


def count_distinct(rows: Array, enough: int, model: str = "gaussian") -> int:
    """Count distinct rows, stopping at or beyond `enough`."""
    # Histograms in one proportion may differ in their last bits, which float32 rounds away.
    dtype: type = np.float32 if model == "histogram" else np.float64
    seen: set[bytes] = set()
    start = 0
    while len(seen) < enough and start < len(rows):
        stop = 2 * max(start, enough)  # Batches double, since the first one is usually enough.
        batch = np.ascontiguousarray(rows[start:stop], dtype) + 0.0  # The sum turns -0.0 into 0.0.
        row_bytes = batch.view(f"V{batch[0].nbytes}").ravel()
        seen.update(row_bytes.tolist())
        start = stop
    return len(seen)


def _as_means(centers: Array, model: Model) -> Array:
    return model.points(np.ascontiguousarray(centers, float))


def _first_sample_size(n_clusters: int) -> int:
    return max(MIN_FIRST_SAMPLE, FIRST_SAMPLE_PER_CLUSTER * n_clusters)


def _fit_through_samples(
    data: WeightedPoints,
    n_clusters: int,
    restarts: int,
    max_steps: int,
    random: np.random.Generator,
    workers: Workers,
) -> Fit:
    """Fit a large table: start on a sample, improve on larger ones, and end on all the rows."""
    sample = data.sample(_first_sample_size(n_clusters), random)
    # One start shows the precision that is needed, so that all the rest may be in float32.
    means = initial_means(sample, n_clusters, 1, random, workers, rough=True)
    fast_data = data
    if _float32_suffices(sample, means, workers):
        fast_data = data.as_float32()
        sample = sample.as_float32()
    if restarts > 1:
        means = initial_means(sample, n_clusters, restarts, random, workers, rough=True)
    if not max_steps:
        return fit_from_means(data, means, workers, max_steps=0)

    means = _improve_on_larger_samples(fast_data, means, max_steps, random, workers)
    if fast_data.points.dtype == data.points.dtype:
        return fit_from_means(data, means, workers, max_steps=max_steps, tolerance=TOLERANCE)

    fast_run = lloyd(fast_data, means, workers, max_steps=max_steps, tolerance=TOLERANCE)
    # The last search is in the rows' own precision, so that it agrees with `assign`.
    exact_run = lloyd(data, fast_run.means, workers, max_steps=0)
    return measure_fit(data, exact_run.labels, exact_run.means, fast_run.steps, workers)


def _improve_on_larger_samples(
    data: WeightedPoints,
    means: Array,
    max_steps: int,
    random: np.random.Generator,
    workers: Workers,
) -> Array:
    """Relocate means on the second sample, and take Lloyd steps on each later one."""
    # These samples favor ill-served rows, so that a small, far cluster is not overlooked.
    row_divergences = _divergences_from_nearest(data, means, workers)
    importance = 1 + row_divergences / (data.average(row_divergences) or 1)

    size = SAMPLE_GROWTH * _first_sample_size(len(means))
    means = relocate(data.sample(size, random, importance), means, random, workers)

    size *= SAMPLE_GROWTH
    while len(data) > MIN_SAMPLING_GAIN * size:
        sample = data.sample(size, random, importance)
        means = lloyd(sample, means, workers, max_steps=max_steps, tolerance=SAMPLE_TOLERANCE).means
        size *= SAMPLE_GROWTH
    return means


def _divergences_from_nearest(data: WeightedPoints, means: Array, workers: Workers) -> Array:
    labels = nearest(data.points, means, data.model, workers)
    return divergences(data, labels, means, workers)


def _float32_suffices(data: WeightedPoints, means: Array, workers: Workers) -> bool:
    """Tell whether a typical divergence is far above float32's rounding of the scores."""
    typical = np.median(_divergences_from_nearest(data, means, workers))
    if isinstance(data.model, Histogram):
        return bool(typical > FLOAT32_MIN_NATS)

    squared_extent = np.square(np.ptp(means, axis=0)).sum()
    squared_norm = np.square(means).sum(axis=1).max()
    least = max(
        FLOAT32_MIN_OF_EXTENT * squared_extent,
        FLOAT32_MIN_OF_NORM * squared_norm,
        FLOAT32_SMALLEST_SQUARE,
    )
    return bool(typical > least and squared_norm < FLOAT32_LARGEST_SQUARE)
