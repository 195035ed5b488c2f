"""Carry the leaves of a small copy to the full image, along that image's own edges."""

import numpy as np

from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation.graph import RegionGraph, least_of_each
from meanshift_cli.segmentation.tiles import LabelMap, Regions

SAME_COLOR = 1.0  # Radii between a small pixel and a region that it still speaks for.
GROWTH = 4  # Regions without a leaf join a neighbor in turns, each this much larger than the last.


def group_into_leaves(
    full: Regions, leaves: Array, colors: Array, min_size: int, workers: Workers
) -> Regions:
    """Join full-size regions as the small copy's leaves join its pixels.

    Parameters
    ----------
    full : Regions
        The regions of the full image.
    leaves : (row, column) int array
        The labels of the small copy.
    colors : (row, column, band) float array
        Its bands, in range radii.
    min_size : int
        Smaller groups join a neighbor.
    """
    graph = full.graph.copy()
    sampled = sample_labels(full.labels, leaves.shape, workers)
    leaf_of = _elect_leaves(graph, sampled, leaves, colors)
    numbers, size = graph.singletons(), 1
    while size < full.labels.size and not leaf_of[1:].all():
        size *= GROWTH
        step = graph.settle(size, held=leaf_of > 0)
        numbers = step[numbers]
        leaf_of = np.bincount(step, leaf_of).astype(np.int32)  # At most one member had a leaf.
    pairs = graph.edges[:, :2]
    numbers = graph.join(pairs[leaf_of[pairs[:, 0]] == leaf_of[pairs[:, 1]]])[numbers]
    numbers = graph.settle(min_size)[numbers]
    return Regions(full.labels.relabeled(numbers), graph)


def sample_labels(labels: LabelMap, shape: tuple[int, int], workers: Workers) -> Array:
    """Return the int32 label at the center of each pixel of a copy of another `shape`."""
    sampled = resize(labels, shape, Resampling.NEAREST, workers=workers)
    return sampled.values[..., 0].astype(np.int32)


def _elect_leaves(graph: RegionGraph, regions: Array, leaves: Array, colors: Array) -> Array:
    """Give each region the leaf of most small pixels on it, or 0 if none can speak for it.

    A small pixel on a leaf's rim may straddle an edge, so it votes only for a region of its color.
    """
    around = np.pad(leaves, 1, "edge")
    neighbors = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    is_inside = np.all([leaves == neighbor for neighbor in neighbors], axis=0)
    has_color = ((graph.means[regions] - colors) ** 2).sum(axis=2) < SAME_COLOR**2
    votes = (is_inside | has_color) & (regions > 0)
    ballots = regions[votes].astype(np.int64) << 32 | leaves[votes]
    ballots, counts = np.unique(ballots, return_counts=True)
    voter, leaf = ballots >> 32, ballots & 0xFFFFFFFF
    winners = least_of_each(voter, -counts)
    leaf_of = np.zeros(len(graph.sizes), np.int32)
    leaf_of[voter[winners]] = leaf[winners]
    return leaf_of
