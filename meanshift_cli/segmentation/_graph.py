"""Joins on a region adjacency graph.

A graph is `sizes` in pixels, (region, band) `means` in range radii, and `edges`, whose rows are
(region, region, length of their border). Region 0 is no-data and has no edges.
"""

import math

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import add_at, peek, poke
from meanshift_cli.segmentation._union_find import find

# Two regions are alike if their means are closer than FAINT radii when their harmonic size is
# FAINT_SIZE. The bound falls with the fourth root of that size, and stays between these two.
FAINT, FAINT_SIZE = 0.54, 50
ALWAYS_ALIKE, NEVER_ALIKE = 0.15, 0.64
STALE = 1.05  # A join of the hierarchy waits a round if its cost has risen by more than this.


@helper
def _edge_at(edges: Array, row: int) -> tuple[int, int, int]:
    """Return an edge's two regions and its length."""
    return peek(edges, 3 * row), peek(edges, 3 * row + 1), peek(edges, 3 * row + 2)


@helper
def _squared_distance(means: Array, a: int, b: int, bands: int) -> float:
    """Return the squared distance between the means of regions a and b."""
    squared = np.float32(0)
    for band in range(bands):
        gap = peek(means, a * bands + band) - peek(means, b * bands + band)
        squared += gap * gap
    return float(squared)


@helper
def _harmonic_size(sizes: Array, a: int, b: int) -> float:
    size_a, size_b = float(peek(sizes, a)), float(peek(sizes, b))
    return size_a * size_b / (size_a + size_b)


@helper
def _ward_cost(sizes: Array, means: Array, a: int, b: int, length: int, bands: int) -> float:
    """Return the root of the variance added by joining a and b, weighted by their border's length.

    A square S pixels wide that differs by one radius from the region around it costs S. A thread
    of the same area costs a little less, and a region that barely touches the other more.
    """
    width = math.sqrt(_harmonic_size(sizes, a, b))
    compactness = 4 * width / length
    squared = _squared_distance(means, a, b, bands)
    return width * math.sqrt(squared * math.sqrt(math.sqrt(compactness)))


@helper
def _are_alike(squared: float, harmonic_size: float) -> bool:
    is_faint = squared * squared * harmonic_size < FAINT**4 * FAINT_SIZE
    return (squared < ALWAYS_ALIKE**2) | (is_faint & (squared < NEVER_ALIKE**2))


@helper
def _join(sizes: Array, means: Array, parents: Array, a: int, b: int, bands: int) -> int:
    """Join roots a and b, and return the root of the result."""
    root, other = min(a, b), max(a, b)
    size = peek(sizes, a) + peek(sizes, b)
    share = peek(sizes, other) / size
    for band in range(bands):
        mean = peek(means, root * bands + band)
        poke(means, root * bands + band, mean + (peek(means, other * bands + band) - mean) * share)
    poke(sizes, root, size)
    poke(parents, other, root)
    return root


@kernel
def join_partners(
    sizes: Array,
    means: Array,
    edges: Array,
    held: Array,
    min_size: int,
    costs: Array,
    partners: Array,
    parents: Array,
    bands: int,
) -> int:
    """Let each region join one neighbor, if it is too small or the two are alike.

    A region that is `held` seeks no partner, and nor does one that has joined it. `costs` starts
    infinite and `partners` at 0. Return the number of joins.
    """
    for row in range(len(edges)):
        a, b, length = _edge_at(edges, row)
        squared = _squared_distance(means, a, b, bands)
        harmonic_size = _harmonic_size(sizes, a, b)
        alike = _are_alike(squared, harmonic_size)
        # Small neighbors come first, so that a crowd of specks can outgrow the minimum size.
        cost = squared * harmonic_size * harmonic_size / length
        _offer(costs, partners, a, b, cost, alike | (peek(sizes, a) < min_size))
        _offer(costs, partners, b, a, cost, alike | (peek(sizes, b) < min_size))

    joins = 0
    for region in range(len(sizes)):
        a, b = find(parents, region), find(parents, peek(partners, region))
        if a == b or b == 0 or peek(held, a):
            continue
        if peek(sizes, a) >= min_size:  # Earlier joins may have moved the means.
            squared = _squared_distance(means, a, b, bands)
            if not _are_alike(squared, _harmonic_size(sizes, a, b)):
                continue
        poke(held, _join(sizes, means, parents, a, b, bands), peek(held, b))
        joins += 1
    return joins


@helper
def _offer(costs: Array, partners: Array, region: int, other: int, cost: float, fits: bool) -> None:
    """Keep the cheaper, or else the lower, of a region's partner and `other`, without a branch."""
    best, partner = peek(costs, region), peek(partners, region)
    better = fits & ((cost < best) | ((cost == best) & (other < partner)))
    poke(costs, region, min(best, cost if fits else np.inf))
    poke(partners, region, partner + better * (other - partner))


@kernel
def join_pairs(sizes: Array, means: Array, pairs: Array, parents: Array, bands: int) -> None:
    """Join the two regions of each row of `pairs`."""
    for row in range(len(pairs)):
        a, b = find(parents, peek(pairs, 2 * row)), find(parents, peek(pairs, 2 * row + 1))
        if a != b:
            _join(sizes, means, parents, a, b, bands)


@kernel
def contract_edges(edges: Array, numbers: Array, places: Array, by_region: Array) -> int:
    """Rename regions to their `numbers`, and leave one edge for each pair that still touches.

    The result is in the first rows of `edges`, in order of the lower region, and their number is
    returned. `places` starts as zeros, one more than there are new numbers. `by_region` is room
    for a copy of `edges`.
    """
    count, kept = len(places) - 1, 0
    for row in range(len(edges)):
        a, b, length = _edge_at(edges, row)
        a, b = peek(numbers, a), peek(numbers, b)
        low, high = min(a, b), max(a, b)
        set_edge(edges, kept, low, high, length)
        is_border = (low != high) & (low != 0)
        add_at(places, low + 1, is_border)
        kept += is_border

    for region in range(count):  # A counting sort.
        add_at(places, region + 1, peek(places, region))
    for row in range(kept):
        low, high, length = _edge_at(edges, row)
        set_edge(by_region, peek(places, low), low, high, length)
        add_at(places, low, 1)

    for region in range(count):  # From here on, the row of each region's latest edge as `high`.
        poke(places, region, -1)
    distinct, first_of_low, previous_low = 0, 0, 0
    for row in range(kept):
        low, high, length = _edge_at(by_region, row)
        first_of_low = first_of_low if low == previous_low else distinct
        previous_low = low
        is_new = peek(places, high) < first_of_low
        place = distinct if is_new else peek(places, high)
        set_edge(edges, distinct, low, high, 0)
        add_at(edges, 3 * place + 2, length)
        poke(places, high, place)
        distinct += is_new
    return distinct


@helper
def set_edge(edges: Array, row: int, a: int, b: int, length: int) -> None:
    """Write a row of `edges`."""
    poke(edges, 3 * row, a)
    poke(edges, 3 * row + 1, b)
    poke(edges, 3 * row + 2, length)


@kernel
def ward_costs(sizes: Array, means: Array, edges: Array, costs: Array, bands: int) -> None:
    """Write the Ward cost of each edge."""
    for row in range(len(edges)):
        a, b, length = _edge_at(edges, row)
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
    made: int,
    bands: int,
) -> int:
    """Join along `edges` in turn, unless a cost has gone stale, and add each join to a tree.

    `nodes` has the tree node of each region. `children` and `levels` have a row for each node, of
    which `made` exist so far. Return their new number.
    """
    for row in range(len(edges)):
        a, b, length = _edge_at(edges, row)
        a, b = find(parents, a), find(parents, b)
        if a == b:
            continue
        cost = _ward_cost(sizes, means, a, b, length, bands)
        if cost <= STALE * costs[row]:
            children[made, 0], children[made, 1] = nodes[a], nodes[b]
            levels[made] = max(cost, levels[nodes[a]], levels[nodes[b]])
            nodes[_join(sizes, means, parents, a, b, bands)] = made
            made += 1
    return made
