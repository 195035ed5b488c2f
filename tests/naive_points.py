"""Mean shift on points, slow and obvious, in the symbols of Derpanis (2006)."""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist


def blobs(sizes, dims, seed=0, gap=8.0):
    """Return unit Gaussians whose centers lie `gap` apart along a diagonal, and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), dims))
    return noise + labels[:, None] * gap / math.sqrt(dims), labels


def window(x, y, h):
    return x[((x - y) ** 2).sum(axis=1) < h * h]


def ball_volume(d, h):
    return math.pi ** (d / 2) / math.gamma(d / 2 + 1) * h**d


def density(x, y, h):
    n, d = x.shape
    weights = 1 - ((window(x, y, h) - y) ** 2).sum(axis=1) / h**2
    return (d + 2) / (2 * n * ball_volume(d, h)) * weights.sum()


def path(x, y, h):
    places = [y]
    while len(places) < 2 or np.linalg.norm(places[-1] - places[-2]) >= 1e-3 * h:
        places.append(window(x, places[-1], h).mean(axis=0))
    return np.array(places)


def clusters(x, h):
    """Return each point's cluster and each cluster's mode."""
    ends = np.array([path(x, y, h)[-1] for y in x])
    count, labels = connected_components(cdist(ends, ends) < h / 2)
    tops = [max(ends[labels == k], key=lambda y: density(x, y, h)) for k in range(count)]
    return labels, np.array(tops)
