"""Cluster the rows of a table: check them, smooth or whiten them, and fit or apply centers."""

from dataclasses import replace

import numpy as np

from meanshift_cli.clustering.kmeans.checks import Where, as_covariance, by_number, check_rows
from meanshift_cli.clustering.kmeans.fit import Fit, count_distinct, fit, refine
from meanshift_cli.clustering.kmeans.results import Clustering, Clusters
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.params.infokmeans import InfokmeansParams
from meanshift_cli.params.limits import MAX_BOUND_CLUSTERS

ROWS_PER_HELD_OUT = 5  # One row in this many is kept out of the bound's fit.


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
    """Find clusters, numbered from 1 with the heaviest first.

    Parameters
    ----------
    rows : (row, column) array
        In the data's own units.
    params : InfokmeansParams
    covariance : (column, column) or (column,) array, optional
    weights : (row,) array, optional
    where : callable, optional
        Names a row or a cell in messages.
    what : str, optional
        What messages call the rows.
    workers : Workers, optional
    """
    default_model = "histogram" if covariance is None else "gaussian"
    model = params.model or default_model
    check_rows(rows, model, where)

    encoder = _learn_encoding(rows, model, params.smoothing, covariance, workers)
    encoded = encoder.encode(rows, workers)
    found = _find_centers(encoded, params, model, weights, what, workers)
    n_clusters = len(found.centers)

    masses = np.bincount(found.labels, weights, minlength=n_clusters)
    heaviest_first = np.argsort(-masses, kind="stable")
    numbers = np.argsort(heaviest_first).astype(np.int32) + 1
    clustering = encoder.with_centers(found.centers[heaviest_first])
    clusters = Clusters(
        numbers[found.labels], found.divergences, found.loss, found.steps, clustering
    )
    if not params.bound:
        return clusters
    bound, held_out_loss = _bound_and_held_out_loss(encoded, params, model, n_clusters, workers)
    return replace(clusters, bound=bound, held_out_loss=held_out_loss)


def apply_rows(
    rows: Array, clustering: Clustering, where: Where = by_number, workers: Workers = SERIAL
) -> Clusters:
    """Give each row its nearest center, whatever the other rows are."""
    if clustering.codebook:
        raise MeanshiftError("these centers were fitted to images, not to a table")
    n_columns = rows.shape[1]
    n_fitted = clustering.centers.shape[1]
    if n_columns != n_fitted:
        raise MeanshiftError(f"the table has {n_columns} columns and the centers have {n_fitted}")
    check_rows(rows, clustering.model, where)

    encoded = clustering.encode(rows, workers)
    found = refine(encoded, clustering.encoded_centers(), clustering.model, workers=workers)
    return Clusters(found.labels + 1, found.divergences, found.loss, steps=0, fit=clustering)


def _learn_encoding(
    rows: Array, model: str, amount: float | None, covariance: Array | None, workers: Workers
) -> Clustering:
    """Return a fit that has no centers yet, but can `encode` rows."""
    n_columns = rows.shape[1]
    smoothing = None
    if model == "histogram":
        smoothing = choose_smoothing(rows, amount, workers)
    if covariance is not None:
        covariance = as_covariance(covariance, n_columns)
    return Clustering(model, np.empty((0, n_columns)), smoothing, covariance)


def _find_centers(
    rows: Array,
    params: InfokmeansParams,
    model: str,
    weights: Array | None,
    what: str,
    workers: Workers,
) -> Fit:
    """Fit encoded rows, with the number of clusters given or else chosen by splitting."""
    if params.clusters:
        return fit(
            rows,
            params.clusters,
            model,
            weights=weights,
            restarts=params.restarts,
            seed=params.seed,
            max_steps=params.max_steps,
            what=what,
            workers=workers,
        )

    from meanshift_cli.clustering.kmeans.splitting import fit_by_splitting

    return fit_by_splitting(
        rows,
        params.eta or 0,
        model,
        weights=weights,
        seed=params.seed,
        max_steps=params.max_steps,
        workers=workers,
    )


def _bound_and_held_out_loss(
    rows: Array, params: InfokmeansParams, model: str, n_clusters: int, workers: Workers
) -> tuple[float, float]:
    """Fit again without some rows. Return the bound for that fit, and its loss on those rows."""
    from meanshift_cli.clustering.kmeans.bound import risk_bound

    if len(rows) < ROWS_PER_HELD_OUT or n_clusters > MAX_BOUND_CLUSTERS:
        limits = f"at least {ROWS_PER_HELD_OUT} rows and at most {MAX_BOUND_CLUSTERS} clusters"
        raise MeanshiftError(f"--bound needs {limits}, not {len(rows):,} and {n_clusters:,}")

    n_held_out = len(rows) // ROWS_PER_HELD_OUT
    is_held_out = np.random.default_rng(params.seed).permutation(len(rows)) < n_held_out
    training = rows[~is_held_out]

    n_clusters = min(n_clusters, count_distinct(training, n_clusters, model))
    params = replace(params, clusters=n_clusters, eta=None)
    centers = _find_centers(training, params, model, None, "rows", workers).centers

    bound = risk_bound(training, centers, model, workers)
    held_out_loss = refine(rows[is_held_out], centers, model, workers=workers).loss
    return bound, held_out_loss
