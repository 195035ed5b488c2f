"""Cluster the rows of a table: check them, smooth or whiten them, and fit or apply centers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.fit import Fit, count_distinct, fit, refine
from meanshift_cli.clustering.kmeans.smoothing import Smoothing, choose_smoothing
from meanshift_cli.clustering.kmeans.surroundings import Codebook
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.infokmeans import InfokmeansParams

LARGEST = 1e100  # Squares of sums of such values are still finite.
MAX_BOUND_CLUSTERS = 256
HELD_OUT = 5  # One row in this many.
Where = Callable[[int, int | None], str]


@dataclass(frozen=True)
class Clustering:
    """All that is needed to cluster more data. `centers` has every column, in the data's units."""

    model: str
    centers: Array
    smoothing: Smoothing | None = None
    covariance: Array | None = None
    codebook: Codebook | None = None

    def encode(self, rows: Array) -> Array:
        """Turn the data's rows into those that the loop takes."""
        if self.smoothing:
            return self.smoothing.apply(rows)
        return rows if self.covariance is None else rows @ np.linalg.inv(self._root()).T

    def encoded_centers(self) -> Array:
        """Return the centers as the loop has them."""
        if self.smoothing:
            return self.centers[:, self.smoothing.mean > 0]
        return self.encode(self.centers)

    def with_centers(self, encoded: Array) -> "Clustering":
        """Take over centers that the loop found."""
        if self.smoothing:
            centers = np.zeros((len(encoded), len(self.smoothing.mean)))
            centers[:, self.smoothing.mean > 0] = encoded
        else:
            centers = encoded if self.covariance is None else encoded @ self._root().T
        return replace(self, centers=centers)

    def _root(self) -> Array:
        return np.linalg.cholesky(np.asarray(self.covariance))


@dataclass(frozen=True)
class Clusters:
    """The result of `infokmeans`.

    labels: from 1, the largest cluster first. One per row, or a map per image with 0 for no data.
    divergences: of each row from its center. None for images.
    loss: their mean. For images it is that of the windows fitted, and None without a fit.
    fit: pass it as `centers` to cluster more data.
    """

    labels: Any
    divergences: Array | None
    loss: float | None
    steps: int
    fit: Clustering
    bound: float | None = None
    held_out_loss: float | None = None

    @property
    def centers(self) -> Array:
        """One row per cluster."""
        return self.fit.centers


def by_number(row: int, column: int | None) -> str:
    """Name a row or a cell, counting from 1."""
    return f"row {row + 1}" + ("" if column is None else f", column {column + 1}")


def fit_rows(
    rows: Array,
    params: InfokmeansParams,
    covariance: Array | None = None,
    *,
    weights: Array | None = None,
    where: Where = by_number,
    what: str = "rows",
    workers: Workers = SERIAL,
) -> Clusters:
    """Find clusters. `where` and `what` name a cell and the rows in messages."""
    model = params.model or ("histogram" if covariance is None else "gaussian")
    _check(rows, model, where)
    setup = Clustering(
        model,
        rows[:0],
        choose_smoothing(rows, params.smoothing) if model == "histogram" else None,
        None if covariance is None else as_covariance(covariance, rows.shape[1]),
    )
    encoded = setup.encode(rows)
    found = _fit(encoded, params, model, weights, what)
    order = np.argsort(-np.bincount(found.labels, weights, len(found.centers)), kind="stable")
    labels = np.argsort(order).astype(np.int32)[found.labels] + 1
    bound = _bound(encoded, params, model, len(order)) if params.bound else ()
    clustering = setup.with_centers(found.centers[order])
    return Clusters(labels, found.divergences, found.loss, found.steps, clustering, *bound)


def apply_rows(
    rows: Array, clustering: Clustering, where: Where = by_number, workers: Workers = SERIAL
) -> Clusters:
    """Give each row its nearest center, whatever the other rows are."""
    if clustering.codebook:
        raise MeanshiftError("these centers were fitted to images, not to a table")
    if rows.shape[1] != (width := clustering.centers.shape[1]):
        raise MeanshiftError(f"the table has {rows.shape[1]} columns and the centers have {width}")
    _check(rows, clustering.model, where)
    found = refine(clustering.encode(rows), clustering.encoded_centers(), clustering.model)
    return Clusters(found.labels + 1, found.divergences, found.loss, 0, clustering)


def _fit(
    rows: Array, params: InfokmeansParams, model: str, weights: Array | None, what: str
) -> Fit:
    seed, max_steps = params.seed, params.max_steps
    if params.clusters:
        return fit(
            rows, params.clusters, model, weights=weights, restarts=params.restarts, seed=seed,
            max_steps=max_steps, what=what,
        )  # fmt: skip
    from meanshift_cli.clustering.kmeans.splitting import fit_by_splitting

    eta = params.eta or 0
    return fit_by_splitting(rows, eta, model, weights=weights, seed=seed, max_steps=max_steps)


def _bound(rows: Array, params: InfokmeansParams, model: str, k: int) -> tuple[float, float]:
    """Fit again without some rows. Return the bound for that fit, and its loss on those rows."""
    from meanshift_cli.clustering.kmeans.bound import risk_bound

    if len(rows) < HELD_OUT or k > MAX_BOUND_CLUSTERS:
        limits = f"at least {HELD_OUT} rows and at most {MAX_BOUND_CLUSTERS} clusters"
        raise MeanshiftError(f"--bound needs {limits}, not {len(rows):,} and {k:,}")
    held = np.random.default_rng(params.seed).permutation(len(rows)) < len(rows) // HELD_OUT
    seen = rows[~held]
    again = replace(params, clusters=min(k, count_distinct(seen, k, model)), eta=None)
    centers = _fit(seen, again, model, None, "rows").centers
    return risk_bound(seen, centers, model), refine(rows[held], centers, model).loss


def _check(rows: Array, model: str, where: Where) -> None:
    def refuse(bad: Array, problem: str) -> None:
        row, column = divmod(int(bad.argmax()), rows.shape[1])
        raise MeanshiftError(f"{where(row, column)}: {rows[row, column]:g} {problem}")

    low, high = float(rows.min()), float(rows.max())
    if not -LARGEST <= low <= high <= LARGEST:
        refuse(~(np.abs(rows, dtype=float) <= LARGEST), f"is not a number within ±{LARGEST:g}")
    if model != "histogram":
        return
    advice = "for measurements, use --model gaussian"
    if low < 0:
        refuse(rows < 0, f"is negative, which a count cannot be; {advice}")
    if rows.shape[1] < 2:
        raise MeanshiftError(f"a histogram needs at least 2 columns; {advice}")
    if low == 0 and not (filled := rows.any(axis=1)).all():
        place = where(int(filled.argmin()), None)
        raise MeanshiftError(f"{place} is zero in every column, so it is no histogram; {advice}")


def as_covariance(values: Array, columns: int) -> Array:
    """Accept a matrix, or one variance per column."""
    matrix = np.diag(values.ravel()) if values.size == columns else values
    if matrix.shape != (columns, columns):
        wanted = f"{columns} by {columns}, or {columns} variances"
        raise MeanshiftError(f"the covariance must be {wanted}, not of shape {values.shape}")
    if np.isfinite(matrix).all() and (matrix.diagonal() > 0).all():
        deviations = np.sqrt(matrix.diagonal())
        correlation = matrix / np.outer(deviations, deviations)
        symmetric = np.allclose(correlation, correlation.T, atol=1e-6)
        if symmetric and np.linalg.eigvalsh(correlation)[0] > 1e-12:
            return matrix.astype(float)
    raise MeanshiftError("the covariance must be symmetric and positive definite")
