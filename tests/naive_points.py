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


def height(x, y, h):
    return (1 - ((window(x, y, h) - y) ** 2).sum(axis=1) / h**2).sum()


def density(x, y, h):
    n, d = x.shape
    return (d + 2) / (2 * n * ball_volume(d, h)) * height(x, y, h)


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


def valley_depth(x, modes, mode, h):
    """Return the fall from a mode toward a higher one of its four nearest, in units of noise."""
    peak = height(x, mode, h)
    nearest = sorted(modes, key=lambda other: np.linalg.norm(other - mode))[1:5]
    floors = []
    floors_toward_higher = []
    for other in nearest:
        way = np.linspace(mode, other, 21)[4:17:3]  # From 20% to 80%.
        floors.append(min(height(x, y, h) for y in way))
        if height(x, other, h) >= peak:
            floors_toward_higher.append(floors[-1])
    floor = max(floors_toward_higher, default=min(floors))
    return (peak - 1 - floor) / math.sqrt((peak + floor) * 4 / (x.shape[1] + 4))
