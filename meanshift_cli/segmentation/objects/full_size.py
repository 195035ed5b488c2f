"""Carry the leaves of a small copy to the full image, along that image's own edges."""

import numpy as np

from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation.graph import RegionGraph, argmin_by_group
from meanshift_cli.segmentation.tiled_rasters import LabelMap
from meanshift_cli.segmentation.tiles import Regions

SAME_COLOR = 1.0  # A small pixel has a region's color if it is within this many range radii.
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
    workers : Workers
    """
    graph = full.graph.copy()
    regions = sample_labels(full.labels, leaves.shape, workers)
    may_vote = _voting_pixels(graph, regions, leaves, colors)
    leaf_of_region = _majority_leaves(regions[may_vote], leaves[may_vote], len(graph.sizes))
    numbers, leaf_of_region = _join_regions_without_leaf(graph, leaf_of_region, full.labels.size)

    low_leaf, high_leaf = leaf_of_region[graph.pairs].T
    numbers = graph.join(graph.pairs[low_leaf == high_leaf])[numbers]
    numbers = graph.settle(min_size)[numbers]
    return Regions(full.labels.relabeled(numbers), graph)


def sample_labels(labels: LabelMap, shape: tuple[int, int], workers: Workers) -> Array:
    """Return the int32 label at the center of each pixel of a copy of another `shape`."""
    sampled = resize(labels, shape, Resampling.NEAREST, workers=workers)
    return sampled.values[..., 0].astype(np.int32)


def _voting_pixels(graph: RegionGraph, regions: Array, leaves: Array, colors: Array) -> Array:
    """Mark the small pixels that have a say in the leaf of the region under their centers.

    One on a leaf's rim may straddle an edge, so it votes only for a region of its own color.
    """
    padded = np.pad(leaves, 1, "edge")
    above, below = padded[:-2, 1:-1], padded[2:, 1:-1]
    left, right = padded[1:-1, :-2], padded[1:-1, 2:]
    is_interior = (leaves == above) & (leaves == below) & (leaves == left) & (leaves == right)
    squared_distances = ((graph.means[regions] - colors) ** 2).sum(axis=2)
    has_same_color = squared_distances < SAME_COLOR**2
    return np.asarray((is_interior | has_same_color) & (regions > 0))


def _majority_leaves(regions: Array, leaves: Array, n_regions: int) -> Array:
    """Return the leaf with most votes in each region, or 0 if there is no vote.

    Vote i is for leaves[i] in regions[i]. A tie goes to the lower leaf.
    """
    # Counting distinct numbers is far faster than counting distinct rows.
    n_leaves = int(leaves.max(initial=0)) + 1
    codes = regions.astype(np.int64) * n_leaves + leaves
    distinct_codes, n_votes = np.unique(codes, return_counts=True)
    region, leaf = np.divmod(distinct_codes, n_leaves)

    winners = argmin_by_group(region, -n_votes)
    leaf_of_region = np.zeros(n_regions, np.int32)
    leaf_of_region[region[winners]] = leaf[winners]
    return leaf_of_region


def _join_regions_without_leaf(
    graph: RegionGraph, leaf_of_region: Array, n_pixels: int
) -> tuple[Array, Array]:
    """Let regions without a leaf join their neighbors, the smallest first.

    Return the new number of each old region, and the leaf of each new one.
    """
    numbers = graph.identity()
    min_size = 1
    while min_size < n_pixels and not leaf_of_region[1:].all():
        min_size *= GROWTH
        new_numbers = graph.settle(min_size, held=leaf_of_region > 0)
        numbers = new_numbers[numbers]
        # At most one of the regions in a join had a leaf, so the sum of their leaves is that one.
        leaf_of_region = np.bincount(new_numbers, weights=leaf_of_region).astype(np.int32)
    return numbers, leaf_of_region
