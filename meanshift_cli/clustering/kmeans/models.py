"""The two models, as Lloyd's loop sees them.

A row becomes a *point*: log R for a histogram R, and X itself for the Gaussian N(X, I). In both
models the best center is then the weighted *mean* of its points, since the normalized geometric
mean is Q = exp(mean log R) / Z. The divergence of a point x from a mean m is

    K = <m - x, shares + curvature * (m - x)>

with shares Q and no curvature for histograms, and no shares and curvature 1/2 for Gaussians.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Protocol

import numpy as np

from meanshift_cli.jit.arrays import Array


class Model(Protocol):
    """A divergence K. Each method takes a (row, column) array, and returns one of that shape."""

    @property
    def curvature(self) -> float:
        """The factor of |m - x|² in K."""

    def points(self, rows: Array) -> Array:
        """Turn rows, or centers, into points."""

    def centers(self, means: Array) -> Array:
        """Turn means into centers, in the units of the rows."""

    def normalized(self, means: Array) -> Array:
        """Turn plain averages of points into the points of the centers that they stand for."""

    def shares(self, means: Array) -> Array:
        """Return the factor of m - x in K, for normalized means."""

    def euclidean(self, points: Array) -> Array:
        """Place points so that squared distance is close to proportional to K."""


class Gaussian:
    """The `Model` for measurements: K = |X - center|² / 2. Rows are their own points."""

    curvature = 0.5

    def points(self, rows: Array) -> Array:
        return rows

    def centers(self, means: Array) -> Array:
        return means

    def normalized(self, means: Array) -> Array:
        return means

    def shares(self, means: Array) -> Array:
        return np.zeros_like(means)

    def euclidean(self, points: Array) -> Array:
        return points


class Histogram:
    """The `Model` for distributions: K(Q, R) = Σ Q log(Q / R), with the center Q first."""

    curvature = 0.0

    def points(self, rows: Array) -> Array:
        """Return log R."""
        return np.log(rows)

    def centers(self, means: Array) -> Array:
        """Return Q = exp(m) / Z."""
        return np.exp(self.normalized(means))

    def normalized(self, means: Array) -> Array:
        """Return log Q = m - log Z."""
        shifted = means - means.max(axis=-1, keepdims=True)  # So that Z cannot underflow.
        log_z = np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
        return shifted - log_z

    def shares(self, means: Array) -> Array:
        """Return Q."""
        return np.exp(means)

    def euclidean(self, points: Array) -> Array:
        """Return √R, between which the distance is Hellinger's."""
        return np.exp(points / 2)


MODELS: Mapping[str, Model] = MappingProxyType({"histogram": Histogram(), "gaussian": Gaussian()})
