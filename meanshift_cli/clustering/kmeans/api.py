"""`infokmeans`, for Python callers."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from meanshift_cli.clustering.kmeans.images import collect_pages, fit_images, label_pages
from meanshift_cli.clustering.kmeans.results import Clustering, Clusters
from meanshift_cli.clustering.kmeans.tables import apply_rows, fit_rows
from meanshift_cli.clustering.rows import as_numbers, as_rows
from meanshift_cli.errors import UsageError
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.selection import Selection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.infokmeans import DEFAULT, InfokmeansParams


def infokmeans(
    data: Any,
    clusters: int | None = None,
    *,
    eta: float | None = None,
    model: str | None = None,
    covariance: Any = None,
    smoothing: float | None = None,
    restarts: int = DEFAULT.restarts,
    max_steps: int = DEFAULT.max_steps,
    centers: Clusters | Clustering | None = None,
    bound: bool = DEFAULT.bound,
    seed: int = DEFAULT.seed,
    threads: int | None = None,
) -> Clusters:
    """Cluster the rows of a table, or the pixels of images, by information k-means.

    This is k-means with the Kullback-Leibler divergence in place of squared distance [1]_. A pixel
    is described by the histogram of the colors and textures around it.

    Give one of `clusters`, `eta` and `centers`.

    Parameters
    ----------
    data : array_like, or list of arrays
        A (row, column) table, a (row, column, band) image, or a list of image arrays that share
        one fit. Put a 2-D gray image in a list, or add an axis to it. An image's masked pixels,
        and those that are not finite, have no data.
    clusters : int, optional
        The number of clusters: at most that of the distinct rows, and 256 for images.
    eta : float, optional
        From 0 to 1. Split until each cluster's loss is at most this share of the one-cluster
        loss. Try 0.8, and lower it for more clusters.
    model : {"histogram", "gaussian"}, optional
        Whether rows are counts or shares, or else measurements such as coordinates. The default
        is "histogram", or "gaussian" with a `covariance`.
    covariance : array_like, optional
        The (column, column) covariance of every Gaussian, or one variance for each column.
    smoothing : float, optional
        The share of the mean histogram that is mixed into each row, above 0 and below 1. By
        default it is chosen from the counts, and is 0.1 for images.
    restarts : int, optional
        How many starts to try, with `clusters`.
    max_steps : int, optional
        The most Lloyd steps to take. 0 returns the start itself.
    centers : Clusters or Clustering, optional
        An earlier result, or its `fit`, to apply instead of fitting.
    bound : bool, optional
        Also estimate a bound on the loss of unseen rows. It never changes the clusters.
    seed : int, optional
    threads : int, optional
        By default, one for each core. It does not change the result.

    Returns
    -------
    Clusters
        Its `labels` count from 1, the largest cluster first.

    Raises
    ------
    MeanshiftError
        If the settings contradict each other, the data does not suit the model or the given
        centers, or there are fewer distinct rows than clusters.

    References
    ----------
    .. [1] G. Appert, with O. Catoni, "Information k means and application to digital images",
       talk, 2018.

    Examples
    --------
    Rows of counts, and then a new row:

    >>> found = infokmeans([[9, 1, 0], [8, 2, 1], [0, 1, 9]], 2)
    >>> found.labels.tolist()
    [1, 1, 2]
    >>> infokmeans([[1, 1, 7]], centers=found).labels.tolist()
    [2]

    An image that is red, but for its last 20 columns:

    >>> import numpy as np
    >>> image = np.full((40, 60, 3), (200, 0, 0), np.uint8)
    >>> image[:, 40:] = (0, 0, 200)
    >>> infokmeans(image, 2).labels[20, 5::10].tolist()
    [1, 1, 1, 1, 2, 2]
    """
    params = InfokmeansParams(
        clusters=clusters,
        eta=eta,
        model=model,
        smoothing=smoothing,
        restarts=restarts,
        max_steps=max_steps,
        bound=bound,
        seed=seed,
    )
    params.check_use(centers is not None, covariance is not None)
    given_fit = _copy_of_fit(centers)

    is_one_image = getattr(data, "ndim", 0) == 3
    with thread_pool(threads) as workers:
        if not is_one_image and not _is_list_of_images(data):
            return _cluster_table(data, params, covariance, given_fit, workers)
        if covariance is not None:
            raise UsageError("--covariance is for tables")
        if is_one_image:
            found = _cluster_images([data], params, given_fit, workers)
            return replace(found, labels=found.labels[0])
        return _cluster_images(data, params, given_fit, workers)


def _copy_of_fit(centers: Clusters | Clustering | None) -> Clustering | None:
    """Return a copy of the caller's fit, for the new result to own."""
    fit = centers.fit if isinstance(centers, Clusters) else centers
    if not isinstance(fit, Clustering | None):
        raise UsageError("centers must be an earlier result of infokmeans, or its `fit`")
    return copy.deepcopy(fit)


def _is_list_of_images(data: Any) -> bool:
    if not isinstance(data, list | tuple) or not data:
        return False
    return getattr(data[0], "ndim", 0) >= 2


def _cluster_table(
    table: Any,
    params: InfokmeansParams,
    covariance: Any,
    given_fit: Clustering | None,
    workers: Workers,
) -> Clusters:
    rows = as_rows(table)
    if given_fit:
        return apply_rows(rows, given_fit, workers=workers)
    if covariance is not None:
        covariance = as_numbers(covariance, "the covariance")
    return fit_rows(rows, params, covariance, workers=workers)


def _cluster_images(
    arrays: Sequence[Any], params: InfokmeansParams, given_fit: Clustering | None, workers: Workers
) -> Clusters:
    """Return a result whose `labels` are a list of maps."""
    sources = [[Selection(as_raster(array))] for array in arrays]  # Each has one page.
    images = collect_pages(sources, contextlib.nullcontext, workers)
    if given_fit:
        found = Clusters(labels=None, divergences=None, loss=None, steps=0, fit=given_fit)
    else:
        found = fit_images(images, params)

    def label(number: int) -> Array:
        known = images.kept.get(number, {})
        (cluster_map,) = label_pages(sources[number], found.fit, known, workers)
        return cluster_map.read(cluster_map.box).values[..., 0]

    return replace(found, labels=workers.map(label, range(len(sources))))
