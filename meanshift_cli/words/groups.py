"""Group images by their bags."""

import numpy as np

from meanshift_cli.clustering.kmeans.fit import Fit, fit
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.words.sampling import stratified_sample

MAX_NEIGHBORS = 5  # Including the image itself. Tuned.
# Neighbors must be a small part of a group, or they would blur the groups together. So a group of
# average size has at least this many images for each neighbor.
IMAGES_PER_NEIGHBOR = 4
MAX_REFERENCES = 2048  # Neighbors are sought among this many images, so that time stays linear.
MIN_AXES = 20  # Principal axes along which neighbors are sought, or one a group if more. Tuned.
MIN_VARIANCE, MIN_LENGTH = 1e-6, 1e-9  # These only keep divisions away from zero.
BAGS_PER_BATCH = 512  # This bounds the memory that the table of similarities takes.


def group_bags(bags: Array, n_groups: int, seed: int, workers: Workers) -> Fit:
    """Cluster bags (image, word) by information k-means, after averaging each with its nearest."""
    random = np.random.default_rng(seed)
    references = bags[stratified_sample(len(bags), MAX_REFERENCES, random)]
    n_neighbors = min(MAX_NEIGHBORS, len(references) // (IMAGES_PER_NEIGHBOR * n_groups))
    if n_neighbors > 1:
        bags = _average_neighbors(bags, references, n_neighbors, n_axes=max(MIN_AXES, n_groups))

    smoothing = choose_smoothing(bags, workers=workers)
    return fit(smoothing.apply(bags, workers), n_groups, seed=seed, what="bags", workers=workers)


def _average_neighbors(bags: Array, references: Array, n_neighbors: int, n_axes: int) -> Array:
    """Replace each bag P by the mean of the references that are nearest to it.

    Nearness is by angle, after √P is centered and projected on the references' principal axes.
    """
    roots = np.sqrt(references, dtype=float)
    mean_root = roots.mean(axis=0)
    roots -= mean_root
    projection = _half_whitened_axes(roots, n_axes)
    directions = roots @ projection
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), MIN_LENGTH)

    averaged = np.empty_like(bags)
    for batch in spans(len(bags), BAGS_PER_BATCH):
        projected = (np.sqrt(bags[batch], dtype=float) - mean_root) @ projection
        # These are cosines times the bag's own length, which does not change their order.
        similarities = projected @ directions.T
        neighbors = np.argpartition(-similarities, n_neighbors - 1, axis=1)[:, :n_neighbors]
        neighbors = np.sort(neighbors, axis=1)  # The order of a sum decides its last bits.
        averaged[batch] = references[neighbors].mean(axis=1)
    return averaged


def _half_whitened_axes(centered: Array, n_axes: int) -> Array:
    """Return the main principal axes of some rows as columns, each over its variance to the ¼.

    Whitening would divide by the square root, and make all axes count alike.
    """
    variances, axes = np.linalg.eigh(centered.T @ centered)  # The largest come last.
    scales = np.maximum(variances[-n_axes:], MIN_VARIANCE) ** 0.25
    return axes[:, -n_axes:] / scales
