"""The hierarchy by color: Ward's method on the graph of regions."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._ward import join_by_ward, ward_costs
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.hierarchy import Hierarchy, rounded_levels

BATCH = 1 / 8  # The share of the edges, cheapest first, that one round tries.


def grow_color_tree(leaves: RegionGraph) -> Hierarchy:
    """Join neighbors in order of Ward's cost until none is left. A level is a scale in pixels.

    Costs are renewed between rounds and not after each join, so a ground with very many neighbors
    costs no more than any other region. The graph shrinks by a share in each round, which makes the
    time linear.
    """
    graph = leaves.copy()
    nodes = graph.identity()  # The tree's node for each region that is left.
    n_nodes = len(nodes)
    children = np.empty((2 * n_nodes, 2), np.int32)
    levels = np.zeros(2 * n_nodes)
    while len(graph.edges):
        costs = np.empty(len(graph.edges))
        ward_costs(graph.sizes, graph.means, graph.edges, costs, graph.bands)
        batch = _cheapest(costs)
        parents = graph.identity()
        n_nodes = join_by_ward(
            graph.sizes,
            graph.means,
            graph.edges[batch],
            costs[batch],
            parents,
            nodes,
            children,
            levels,
            n_nodes,
            graph.bands,
        )
        _, roots = graph.contract(parents)
        nodes = nodes[roots]
    return _sorted_by_level(leaves.sizes, children[:n_nodes], levels[:n_nodes])


def _cheapest(costs: Array) -> Array:
    """Return the indices of a round's edges, by rising cost and then by position."""
    rank = int(BATCH * len(costs))
    highest = np.partition(costs, rank)[rank]
    batch = np.flatnonzero(costs <= highest)
    return batch[np.argsort(costs[batch], kind="stable")]


def _sorted_by_level(areas: Array, children: Array, levels: Array) -> Hierarchy:
    """Renumber the joins in order of level. `children` and `levels` have rows for leaves too."""
    first_joined = len(areas)
    # A node's level is no lower than its children's, so a stable sort keeps it after them.
    order = first_joined + np.argsort(levels[first_joined:], kind="stable")
    numbers = np.arange(len(levels), dtype=np.int32)
    numbers[order] = np.arange(first_joined, len(levels))
    return Hierarchy(areas, numbers[children[order]], rounded_levels(levels[order]))
