"""Ward's cost, and joins in order of it. The graph and the symbols are as in `_graph`."""

import math

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.segmentation._edges import get_edge
from meanshift_cli.segmentation._graph import harmonic_size, join_roots, squared_distance
from meanshift_cli.segmentation._union_find import find

STALE = 1.05  # A join waits for the next round if its cost has risen by more than this factor.


@helper
def _ward_cost(sizes: Array, means: Array, a: int, b: int, length: int, bands: int) -> float:
    """Return d sqrt(h) (4 sqrt(h) / L)^(1/8) for regions a and b.

    The first two factors are the root of the variance that joining them adds (Ward, 1963). So a
    square S pixels wide that differs by one radius from a much larger ground costs S. The last
    factor is 1 for that square, a little less for a thread of the same area, and more for a region
    that barely touches the other.
    """
    width = math.sqrt(harmonic_size(sizes, a, b))
    compactness = 4 * width / length
    d_squared = squared_distance(means, a, b, bands)
    return width * math.sqrt(d_squared * math.sqrt(math.sqrt(compactness)))


@kernel
def ward_costs(sizes: Array, means: Array, edges: Array, costs: Array, bands: int) -> None:
    """Find the cost of each edge.

    Parameters
    ----------
    sizes, means, edges : arrays
    costs : (edge,) float array
        The result.
    bands : int
    """
    for row in range(len(edges)):
        a, b, length = get_edge(edges, row)
        costs[row] = _ward_cost(sizes, means, a, b, length, bands)


@kernel
def join_by_ward(
    sizes: Array,
    means: Array,
    edges: Array,
    costs: Array,
    parents: Array,
    nodes: Array,
    children: Array,
    levels: Array,
    n_nodes: int,
    bands: int,
) -> int:
    """Join along `edges` in turn, unless a cost has gone stale, and add each join to a tree.

    Parameters
    ----------
    sizes, means : arrays
        Roots get the sizes and means of their sets.
    edges, costs : (edge, 3) and (edge,) arrays
        The edges to try, and what each cost at the start of the round.
    parents : (region,) int array
        Starts with each region alone, and records the joins.
    nodes : (region,) int array
        The tree's node for each region. A root's is kept up to date.
    children, levels : (node, 2) and (node,) arrays
        The tree. A node's level is its cost or its children's level, whichever is higher.
    n_nodes : int
        How many nodes there are so far.
    bands : int

    Returns
    -------
    int
        The new `n_nodes`.
    """
    for row in range(len(edges)):
        low, high, length = get_edge(edges, row)
        a = find(parents, low)
        b = find(parents, high)
        if a == b:
            continue
        cost = _ward_cost(sizes, means, a, b, length, bands)
        if cost <= STALE * costs[row]:
            node_a, node_b = nodes[a], nodes[b]
            children[n_nodes, 0] = node_a
            children[n_nodes, 1] = node_b
            levels[n_nodes] = max(cost, levels[node_a], levels[node_b])
            root = join_roots(sizes, means, parents, a, b, bands)
            nodes[root] = n_nodes
            n_nodes += 1
    return n_nodes
