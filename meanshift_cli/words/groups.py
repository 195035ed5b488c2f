"""Group images by their bags."""

import numpy as np

from meanshift_cli.clustering.kmeans.fit import Fit, fit
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.words.working import spaced

NEIGHBORS = 5  # Including the image itself.
REFERENCES = 2048  # Neighbors are sought among this many images, so that time stays linear.
AXES = 20


def group_bags(bags: Array, groups: int, seed: int, workers: Workers) -> Fit:
    """Cluster the bags by information k-means, after averaging each with its nearest few."""
    references = bags[spaced(len(bags), REFERENCES, np.random.default_rng(seed))]
    # Neighbors must be a small part of a group, or they would blur the groups together.
    neighbors = min(NEIGHBORS, len(references) // (4 * groups))
    if neighbors > 1:
        bags = _averaged(bags, references, neighbors, max(AXES, groups))
    smoothed = choose_smoothing(bags, workers=workers).apply(bags, workers)
    return fit(smoothed, groups, seed=seed, what="bags", workers=workers)


def _averaged(bags: Array, references: Array, neighbors: int, axes: int) -> Array:
    """Neighbors are nearest in angle along the main axes of √P, with those half whitened."""
    roots = np.sqrt(references, dtype=float)
    mean = roots.mean(axis=0)
    roots -= mean
    variances, directions = np.linalg.eigh(roots.T @ roots)
    projection = directions[:, -axes:] / np.maximum(variances[-axes:], 1e-6) ** 0.25
    places = roots @ projection
    places /= np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-9)
    averaged = np.empty_like(bags)
    for piece in spans(len(bags), 512):
        closeness = (np.sqrt(bags[piece], dtype=float) - mean) @ projection @ places.T
        nearest = np.argpartition(-closeness, neighbors - 1, axis=1)[:, :neighbors]
        averaged[piece] = references[np.sort(nearest, axis=1)].mean(axis=1)
    return averaged
