"""Build the hierarchy by objects, in which a model decides which regions join first."""

import functools
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation.hierarchy import Hierarchy, rounded_levels
from meanshift_cli.segmentation.objects._features import N_FEATURES
from meanshift_cli.segmentation.objects._merging import GONE, LOGGED_NODES, NONE, merge_all
from meanshift_cli.segmentation.objects.cues import CueGraph, gather_cues
from meanshift_cli.segmentation.objects.leaves import Leaves

MODEL_PATH = Path(__file__).with_name("model.npz")
# The layers of `imaging.network`, and the "first" and "second" layers of the score of a pair.
Model = Mapping[str, Array]


@functools.cache
def packaged_model() -> Model:
    """Load the weights that ship with the package."""
    with np.load(MODEL_PATH) as stored:
        model = {name: np.ascontiguousarray(stored[name], np.float32) for name in stored.files}
    for weights in model.values():
        weights.setflags(write=False)
    return MappingProxyType(model)


def grow_object_tree(leaves: Leaves) -> Hierarchy:
    """Merge all the way, with the packaged model."""
    model = packaged_model()
    graph = gather_cues(leaves, model)
    return merge_graph(graph, leaves.regions.graph.sizes, model)


def merge_graph(graph: CueGraph, areas: Array, model: Model, log: Array | None = None) -> Hierarchy:
    """Join the pair with the lowest chance of a boundary, again and again.

    Parameters
    ----------
    graph : CueGraph
        It is left as it is.
    areas : (region,) int array
        Of the leaves, at full size.
    model : mapping of arrays
    log : (row, LOGGED_NODES + N_FEATURES) float32 array, optional
        For fitting. Until it is full, it gets the nodes and features of each pair that is scored.

    Returns
    -------
    Hierarchy
        A level is the highest chance among the joins so far, so that cuts are nested.
    """
    if log is None:
        log = np.empty((0, LOGGED_NODES + N_FEATURES), np.float32)
    n_regions = len(graph.regions)
    n_pairs = max(len(graph.pairs), 2)  # A tournament needs at least one match.

    nodes = np.arange(n_regions)
    heads = np.full(n_regions, NONE)
    links = np.empty(2 * n_pairs, np.int64)
    pair_with = np.full(n_regions, NONE)
    scores = np.full(n_pairs, GONE)
    tournament = np.tile(np.arange(n_pairs), 2)
    children = np.empty((n_regions, 2), np.int32)
    log_odds = np.empty(n_regions)
    n_joins = merge_all(
        graph.regions.copy(),
        graph.boundaries.copy(),
        graph.pairs.copy(),
        model["first"],
        model["second"],
        nodes,
        heads,
        links,
        pair_with,
        scores,
        tournament,
        children,
        log_odds,
        log,
    )

    highest_log_odds = np.maximum.accumulate(log_odds[:n_joins])
    chances = 1 / (1 + np.exp(-highest_log_odds))
    return Hierarchy(areas, children[:n_joins], rounded_levels(chances))
