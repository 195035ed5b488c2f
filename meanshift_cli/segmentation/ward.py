"""The hierarchy by color: Ward's method on the graph of regions."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._graph import join_by_ward, ward_costs
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.hierarchy import Hierarchy, rounded_levels

BATCH = 1 / 8  # The share of the edges, cheapest first, that one round tries.


def grow_color_tree(leaves: RegionGraph) -> Hierarchy:
    """Join neighbors in order of Ward's cost until none is left. A level is a scale in pixels.

    Costs are renewed between rounds and not after each join, so a ground with very many neighbors
    costs no more than any other region. The graph shrinks by a share in each round, which makes the
    time linear.
    """
    graph, count = leaves.copy(), len(leaves.sizes)
    nodes, made = graph.singletons(), count
    children, levels = np.empty((2 * count, 2), np.int32), np.zeros(2 * count)
    while len(graph.edges):
        costs = np.empty(len(graph.edges))
        ward_costs(graph.sizes, graph.means, graph.edges, costs, graph.bands)
        batch, parents = _cheapest(costs), graph.singletons()
        sizes, means, edges = graph.sizes, graph.means, graph.edges[batch]
        made = join_by_ward(
            sizes, means, edges, costs[batch], parents, nodes, children, levels, made, graph.bands
        )
        nodes = nodes[graph.contract(parents)]

    # A node's level is no lower than its children's, so a stable sort keeps it after them.
    order = count + np.argsort(levels[count:made], kind="stable")
    names = np.arange(made, dtype=np.int32)
    names[order] = np.arange(count, made)
    return Hierarchy(leaves.sizes, names[children[order]], rounded_levels(levels[order]))


def _cheapest(costs: Array) -> Array:
    """Return the indices of a round's edges, by rising cost and then by position."""
    rank = int(BATCH * len(costs))
    batch = np.flatnonzero(costs <= np.partition(costs, rank)[rank])
    return batch[np.argsort(costs[batch], kind="stable")]
