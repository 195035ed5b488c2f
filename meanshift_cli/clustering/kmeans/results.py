"""What `infokmeans` returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.smoothing import Smoothing
from meanshift_cli.clustering.kmeans.surroundings import Codebook
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers


@dataclass(frozen=True)
class Clustering:
    """A finished fit: all that is needed to cluster more data, and nothing of the data itself.

    It is the `fit` of a result of `infokmeans`, and can be pickled.

    Attributes
    ----------
    model : {"histogram", "gaussian"}
    centers : (cluster, column) array
        In the data's units, with every column. A histogram's center sums to 1. For images, the
        columns are the colors and then the textons of `codebook`.
    smoothing : Smoothing or None
        For histograms: the `amount` of the `mean` row that is mixed into each row.
    covariance : (column, column) array or None
        For Gaussians, if one was given.
    codebook : Codebook or None
        For images: the colors and textons that the histograms count.

    Examples
    --------
    >>> from meanshift_cli import infokmeans
    >>> fit = infokmeans([[0.0], [1.0], [2.0], [10.0]], 2, model="gaussian").fit
    >>> fit.centers.tolist()
    [[1.0], [10.0]]
    >>> infokmeans([[9.0], [3.0]], centers=fit).labels.tolist()
    [2, 1]
    """

    model: str
    centers: Array
    smoothing: Smoothing | None = None
    covariance: Array | None = None
    codebook: Codebook | None = None

    def encode(self, rows: Array, workers: Workers) -> Array:
        """Turn (row, column) data into what Lloyd's loop takes: smoothed, or whitened."""
        if self.smoothing:
            return self.smoothing.apply(rows, workers)
        return self._whitened(rows)

    def encoded_centers(self) -> Array:
        """Return the centers as the loop has them: less the dropped columns, or whitened."""
        if self.smoothing:
            return self.centers[:, self.smoothing.kept_columns]
        return self._whitened(self.centers)

    def with_centers(self, encoded: Array) -> "Clustering":
        """Return this fit with the centers that the loop found. It undoes `encoded_centers`."""
        if self.smoothing:
            centers = np.zeros((len(encoded), len(self.smoothing.mean)))
            centers[:, self.smoothing.kept_columns] = encoded
        elif self.covariance is not None:
            centers = encoded @ np.linalg.cholesky(self.covariance).T
        else:
            centers = encoded
        return replace(self, centers=centers)

    def _whitened(self, rows: Array) -> Array:
        """Return L⁻¹ x for the covariance L Lᵀ, so that plain distance is Mahalanobis distance."""
        if self.covariance is None:
            return rows
        root = np.linalg.cholesky(self.covariance)
        return rows @ np.linalg.inv(root).T


@dataclass(frozen=True)
class Clusters:
    """The result of `infokmeans`. It shares no memory with the arguments, and can be pickled.

    Attributes
    ----------
    labels : array, or list of arrays
        Clusters count from 1, the largest of the fit first. A table gives one label for each row.
        An image gives a (row, column) map with 0 for no data, and a list of images a list of maps.
    centers : (cluster, column) array
        Cluster k has `centers[k - 1]`.
    divergences : (row,) array or None
        Of each row from its center, in nats. None for images.
    loss : float or None
        The mean divergence. For images it is that of the windows fitted, and None if the centers
        were given.
    steps : int
        The Lloyd steps that were taken on all the rows.
    fit : Clustering
        Pass it, or this whole result, as `centers` to cluster more data.
    bound : float or None
        With `bound=True`, an estimated bound on the loss of unseen rows, at 95% confidence.
    held_out_loss : float or None
        With `bound=True`, the loss on a fifth of the rows. Both figures belong to a second fit,
        made without those rows.

    Examples
    --------
    >>> from meanshift_cli import infokmeans
    >>> found = infokmeans([[0.0], [1.0], [2.0], [10.0]], 2, model="gaussian")
    >>> found.labels.tolist()
    [1, 1, 1, 2]
    >>> found.divergences.tolist()
    [0.5, 0.0, 0.5, 0.0]
    >>> found.loss
    0.25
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
        """One row for each cluster."""
        return self.fit.centers
