"""Gather what merging knows about each leaf and each boundary."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.network import describe_cells
from meanshift_cli.imaging.value_range import Space
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.segmentation.objects._cues import (
    LAB_BANDS,
    REGION_COLUMNS,
    sum_boundaries,
    sum_regions,
)
from meanshift_cli.segmentation.objects.leaves import Leaves

LAB_LIMIT = 200  # No sRGB color comes to this. Outliers are clipped, since the model saw none.
COMPONENT_GAIN = 2  # From a principal component to a band of chroma.


@dataclass(frozen=True)
class CueGraph:
    """The adjacency graph of the leaves, with the sums that `_cues` describes.

    Attributes
    ----------
    regions : (region, REGION_COLUMNS) float32 array
    boundaries : (pair, WIDTH) float32 array
    pairs : (pair, 2) int64 array
        The lower and the higher region at each boundary.
    """

    regions: Array
    boundaries: Array
    pairs: Array


def gather_cues(leaves: Leaves, model: Mapping[str, Array]) -> CueGraph:
    """Run the network, and add up its outputs and the colors over every leaf and boundary."""
    labels = leaves.small_labels
    lab = _as_lab(leaves.small_bands, leaves.space)
    cells = describe_cells(lab, model)

    graph = leaves.regions.graph
    regions = np.zeros((len(graph.sizes), REGION_COLUMNS), np.float32)
    sum_regions(labels, lab, cells, regions)

    pairs = graph.pairs.astype(np.int64)
    first_pairs = np.searchsorted(pairs[:, 0], np.arange(len(regions) + 1))
    boundaries = np.zeros((len(pairs), WIDTH), np.float32)
    sum_boundaries(labels, lab, cells, pairs, first_pairs, regions, boundaries)
    return CueGraph(regions, boundaries, pairs)


def _as_lab(bands: Array, space: Space) -> Array:
    """Show any bands to the model as a photo: their mean, and the two main ways they differ."""
    height, width, n_bands = bands.shape
    lab = np.zeros((height, width, LAB_BANDS), np.float32)
    if space is not Space.LINEAR or n_bands == 1:
        lab[..., :n_bands] = bands
    else:
        bands = bands.clip(-LAB_LIMIT, LAB_LIMIT)
        mean = bands.mean(axis=2, keepdims=True)
        lab[..., :1] = mean * n_bands**0.5  # Linear bands come divided by that.
        components = _two_principal_components((bands - mean).reshape(-1, n_bands))
        lab[..., 1:] = COMPONENT_GAIN * components.reshape(height, width, 2)
    return lab.clip(-LAB_LIMIT, LAB_LIMIT)


def _two_principal_components(points: Array) -> Array:
    """Center (point, band) `points` in place, and project them on their two main axes."""
    points -= points.mean(axis=0)
    _, eigenvectors = np.linalg.eigh(points.T @ points)  # By rising eigenvalue.
    axes = eigenvectors[:, ::-1][:, :2]
    # An eigenvector's sign is arbitrary, so make its largest entry positive.
    largest_entries = axes[np.abs(axes).argmax(axis=0), [0, 1]]
    axes *= np.where(largest_entries < 0, -1, 1)
    return np.asarray(points @ axes)
