"""`infokmeans`, for Python callers."""

import contextlib
from dataclasses import replace
from typing import Any

from meanshift_cli.clustering.kmeans.images import collect_pages, fit_images, label_pages
from meanshift_cli.clustering.kmeans.tables import Clustering, Clusters, apply_rows, fit_rows
from meanshift_cli.clustering.rows import as_numbers, as_rows
from meanshift_cli.errors import UsageError
from meanshift_cli.imaging.raster import Selection, as_raster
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

    `data` is a 2-D table, a (rows, columns, bands) image, or a list of image arrays that share
    one fit and give a list of label maps. Put a 2-D gray image in a list, or add an axis to it.
    `model` defaults to "histogram", or to "gaussian" with a `covariance`. `centers` is an earlier
    result to apply. The other parameters are the command's flags.
    """
    params = InfokmeansParams(clusters, eta, model, smoothing, restarts, max_steps, bound, seed)
    params.check_use(centers is not None, covariance is not None)
    given = centers.fit if isinstance(centers, Clusters) else centers
    if not isinstance(given, Clustering | None):
        raise UsageError("centers must be an earlier result of infokmeans, or its `fit`")
    several = isinstance(data, list | tuple) and len(data) and getattr(data[0], "ndim", 0) >= 2
    with thread_pool(threads) as workers:
        if several or getattr(data, "ndim", 0) == 3:
            if covariance is not None:
                raise UsageError("--covariance is for tables")
            found = _cluster_images(data if several else [data], params, given, workers)
            return found if several else replace(found, labels=found.labels[0])
        rows = as_rows(data)
        if given:
            return apply_rows(rows, given, workers=workers)
        matrix = None if covariance is None else as_numbers(covariance, "the covariance")
        return fit_rows(rows, params, matrix, workers=workers)


def _cluster_images(
    arrays: Any, params: InfokmeansParams, given: Clustering | None, workers: Workers
) -> Clusters:
    sources = [[Selection(as_raster(array))] for array in arrays]  # Each has one page.
    images = collect_pages(sources, contextlib.nullcontext, workers)
    found = Clusters(None, None, None, 0, given) if given else fit_images(images, params)

    def label(number: int) -> Array:
        (page,) = label_pages(sources[number], found.fit, images.kept.get(number, {}), workers)
        return page.read(page.box).values[..., 0]

    return replace(found, labels=workers.map(label, range(len(sources))))
