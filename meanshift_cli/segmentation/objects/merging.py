"""The hierarchy by objects, in which a model decides which regions join first."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meanshift_cli.imaging.network import describe_cells
from meanshift_cli.imaging.value_range import Space
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.segmentation.hierarchy import Hierarchy, rounded_levels
from meanshift_cli.segmentation.objects._cues import (
    FEATURES,
    REGION_SIZE,
    sum_boundaries,
    sum_regions,
)
from meanshift_cli.segmentation.objects._merging import merge_all
from meanshift_cli.segmentation.objects.leaves import Leaves

MODEL = Path(__file__).with_name("model.npz")
Model = Mapping[str, Array]


@dataclass(frozen=True)
class Graph:
    """The sums of `kernels.cues` for each leaf, and for each pair of them in `ends`."""

    regions: Array
    boundaries: Array
    ends: Array


@functools.cache
def packaged_model() -> Model:
    """Load the weights that ship with the package."""
    with np.load(MODEL) as stored:
        return {name: np.ascontiguousarray(stored[name], np.float32) for name in stored.files}


def grow_tree(leaves: Leaves) -> Hierarchy:
    """Merge all the way, with the packaged model."""
    model = packaged_model()
    return merge_graph(build_graph(leaves, model), leaves.regions.graph.sizes, model)


def build_graph(leaves: Leaves, model: Model) -> Graph:
    """Gather the cues of every leaf and boundary."""
    lab, labels = _as_lab(leaves.small_bands, leaves.space), leaves.small_labels
    cells = describe_cells(lab, model)
    ends = leaves.regions.graph.edges[:, :2].astype(np.int64)
    regions = np.zeros((len(leaves.regions.graph.sizes), REGION_SIZE), np.float32)
    boundaries = np.zeros((len(ends), WIDTH), np.float32)
    sum_regions(labels, lab, cells, regions)
    starts = np.searchsorted(ends[:, 0], np.arange(len(regions) + 1))
    sum_boundaries(labels, lab, cells, starts, ends, regions, boundaries)
    return Graph(regions, boundaries, ends)


def merge_graph(graph: Graph, areas: Array, model: Model, log: Array | None = None) -> Hierarchy:
    """Merge greedily. A level is the highest chance of a boundary among the merges so far."""
    count, slots = len(graph.regions), max(len(graph.ends), 2)
    merges = np.empty((count, 3))
    best = np.tile(np.arange(slots), 2)
    sums = graph.regions.copy(), graph.boundaries.copy(), graph.ends.copy()
    room = np.empty((count, 3), np.int64), np.empty(2 * slots, np.int64), np.full(slots, np.inf)
    log = np.empty((0, 2 + FEATURES), np.float32) if log is None else log
    merges = merges[: merge_all(*sums, model["first"], model["second"], *room, best, merges, log)]
    levels = 1 / (1 + np.exp(-np.maximum.accumulate(merges[:, 2])))
    return Hierarchy(areas, merges[:, :2].astype(np.int32), rounded_levels(levels))


def _as_lab(bands: Array, space: Space) -> Array:
    """Show any bands to the model as a photo: their mean, and the two main ways they differ."""
    lab = np.zeros((*bands.shape[:2], 3), np.float32)
    if space is not Space.LINEAR or bands.shape[2] == 1:
        lab[..., : bands.shape[2]] = bands
    else:
        bands = bands.clip(-200, 200)
        mean = bands.mean(axis=2, keepdims=True)
        rest = (bands - mean).reshape(-1, bands.shape[2])
        rest -= rest.mean(axis=0)
        axes = np.linalg.eigh(rest.T @ rest)[1][:, :-3:-1]
        axes *= np.where(axes[np.abs(axes).argmax(axis=0), [0, 1]] < 0, -1, 1)
        lab[..., :1] = mean * bands.shape[2] ** 0.5
        lab[..., 1:] = 2 * (rest @ axes).reshape(*bands.shape[:2], 2)
    return lab.clip(-200, 200)
