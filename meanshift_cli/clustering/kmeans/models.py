"""The two models, as Lloyd's loop sees them.

A row becomes a *point*: log R for a histogram R, and X itself for the Gaussian N(X, I). In both
models the best center is then the weighted *mean* of its points, since the normalized geometric
mean is Q = exp(mean log R) / Z. The divergence of a point x from a mean m is

    K = <m - x, shares + curvature * (m - x)>

with shares Q and no curvature for histograms, and no shares and curvature 1/2 for Gaussians.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array


class Gaussian:
    """K = |X - center|² / 2."""

    curvature = 0.5

    def points(self, rows: Array) -> Array:
        """Turn rows, or centers, into points."""
        return rows

    def centers(self, means: Array) -> Array:
        """Turn means into centers."""
        return means

    def normalized(self, means: Array) -> Array:
        """Return the points of the centers that these means stand for."""
        return means

    def shares(self, means: Array) -> Array:
        """Return the linear part of the divergence, for normalized means."""
        return np.zeros_like(means)

    def euclidean(self, points: Array) -> Array:
        """Place points so that squared distance is close to proportional to the divergence."""
        return points


class Histogram(Gaussian):
    """K(Q, R) = sum of Q log(Q / R), with the center Q first."""

    curvature = 0.0

    def points(self, rows: Array) -> Array:
        return np.log(rows)

    def centers(self, means: Array) -> Array:
        return np.exp(self.normalized(means))

    def normalized(self, means: Array) -> Array:
        shifted = means - means.max(axis=-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

    def shares(self, means: Array) -> Array:
        return np.exp(means)

    def euclidean(self, points: Array) -> Array:
        return np.exp(points / 2)


Model = Gaussian
MODELS: dict[str, Model] = {"histogram": Histogram(), "gaussian": Gaussian()}
