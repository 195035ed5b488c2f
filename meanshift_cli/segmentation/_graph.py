"""Joins on a region adjacency graph.

`sizes`, `means` and `edges` are those of a `RegionGraph`, and `parents` are disjoint sets of its
regions, as in `_union_find`. For two regions of a and b pixels:

    h = a b / (a + b)   is their harmonic size,
    d                   is the distance between their means, in range radii, and
    L                   is the length of their border.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import add_at, peek, poke
from meanshift_cli.segmentation._union_find import find

LOW, HIGH, LENGTH, EDGE_COLUMNS = range(4)  # The columns of `edges`, and how many there are.

# Two regions are alike if d < FAINT (FAINT_SIZE / h)^(1/4), with that bound kept between
# ALWAYS_ALIKE and NEVER_ALIKE. These were tuned on BSDS500's train split and on drawn images.
FAINT = 0.54
FAINT_SIZE = 50
ALWAYS_ALIKE = 0.15
NEVER_ALIKE = 0.64
# The same without roots. A power in a kernel is slow to compile.
MAX_FAINTNESS = FAINT**4 * FAINT_SIZE
ALWAYS_SQUARED = ALWAYS_ALIKE**2
NEVER_SQUARED = NEVER_ALIKE**2


@helper
def get_edge(edges: Array, row: int) -> tuple[int, int, int]:
    """Return an edge's two regions and its length."""
    at = EDGE_COLUMNS * row
    return peek(edges, at + LOW), peek(edges, at + HIGH), peek(edges, at + LENGTH)


@helper
def set_edge(edges: Array, row: int, a: int, b: int, length: int) -> None:
    """Write a row of `edges`."""
    at = EDGE_COLUMNS * row
    poke(edges, at + LOW, a)
    poke(edges, at + HIGH, b)
    poke(edges, at + LENGTH, length)


@helper
def squared_distance(means: Array, a: int, b: int, bands: int) -> float:
    """Return d^2 for regions a and b."""
    squared = np.float32(0)
    for band in range(bands):
        gap = peek(means, a * bands + band) - peek(means, b * bands + band)
        squared += gap * gap
    return float(squared)


@helper
def harmonic_size(sizes: Array, a: int, b: int) -> float:
    """Return h for regions a and b."""
    size_a = float(peek(sizes, a))
    size_b = float(peek(sizes, b))
    return size_a * size_b / (size_a + size_b)


@helper
def join_roots(sizes: Array, means: Array, parents: Array, a: int, b: int, bands: int) -> int:
    """Join roots a and b. Return the root of the result, which has the size and mean of both."""
    root, other = min(a, b), max(a, b)
    size = peek(sizes, a) + peek(sizes, b)
    share = peek(sizes, other) / size
    for band in range(bands):
        mean = peek(means, root * bands + band)
        gap = peek(means, other * bands + band) - mean
        poke(means, root * bands + band, mean + gap * share)
    poke(sizes, root, size)
    poke(parents, other, root)
    return root


@helper
def _are_alike(d_squared: float, h: float) -> bool:
    is_faint = d_squared * d_squared * h < MAX_FAINTNESS
    return (d_squared < ALWAYS_SQUARED) | (is_faint & (d_squared < NEVER_SQUARED))


@helper
def _offer(
    costs: Array, partners: Array, region: int, other: int, cost: float, is_allowed: bool
) -> None:
    """Make `other` the region's partner if it is cheaper, or as cheap and lower. No branches."""
    best = peek(costs, region)
    partner = peek(partners, region)
    is_better = is_allowed & ((cost < best) | ((cost == best) & (other < partner)))
    poke(costs, region, min(best, cost if is_allowed else np.inf))
    poke(partners, region, partner + is_better * (other - partner))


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
    """Let each region join one neighbor, and return the number of joins.

    A region picks the neighbor with the least d h / sqrt(L) among those that are alike, or among
    all if it is under `min_size`. The factor h puts small neighbors first, so that a crowd of
    specks can outgrow the minimum size.

    Parameters
    ----------
    sizes, means, edges : arrays
        The graph. Roots get the sizes and means of their sets.
    held : (region,) bool array
        These regions seek no partner, and nor does one that has joined them.
    min_size : int
    costs, partners : (region,) float and int arrays
        Scratch space, which starts as infinity and as 0.
    parents : (region,) int array
        Starts with each region alone, and records the joins.
    bands : int
    """
    for row in range(len(edges)):
        a, b, length = get_edge(edges, row)
        d_squared = squared_distance(means, a, b, bands)
        h = harmonic_size(sizes, a, b)
        alike = _are_alike(d_squared, h)
        cost = d_squared * h * h / length  # The square has the same order, and needs no root.
        _offer(costs, partners, a, b, cost, alike | (peek(sizes, a) < min_size))
        _offer(costs, partners, b, a, cost, alike | (peek(sizes, b) < min_size))

    n_joins = 0
    for region in range(len(sizes)):
        seeker = find(parents, region)
        partner = find(parents, peek(partners, region))
        if seeker == partner or partner == 0 or peek(held, seeker):
            continue
        if peek(sizes, seeker) >= min_size:  # Earlier joins may have moved the means.
            d_squared = squared_distance(means, seeker, partner, bands)
            if not _are_alike(d_squared, harmonic_size(sizes, seeker, partner)):
                continue
        root = join_roots(sizes, means, parents, seeker, partner, bands)
        poke(held, root, peek(held, partner))
        n_joins += 1
    return n_joins


@kernel
def join_pairs(sizes: Array, means: Array, pairs: Array, parents: Array, bands: int) -> None:
    """Join the two regions of each pair.

    Parameters
    ----------
    sizes, means, parents, bands
        As for `join_partners`.
    pairs : (pair, 2) int array
    """
    for pair in range(len(pairs)):
        a = find(parents, peek(pairs, 2 * pair))
        b = find(parents, peek(pairs, 2 * pair + 1))
        if a != b:
            join_roots(sizes, means, parents, a, b, bands)


@kernel
def contract_edges(edges: Array, numbers: Array, places: Array, sorted_edges: Array) -> int:
    """Renumber the regions of `edges`, and leave one edge for each pair that still touches.

    Whether an edge stays cannot be predicted, so the loops do not branch on it. They always write
    the next row, and move past it only if it is to be kept.

    Parameters
    ----------
    edges : (edge, 3) int array
        The result is in its first rows, in order of the lower region.
    numbers : (old region,) int array
        The new number of each region. Edges of region 0 are dropped.
    places : (new region + 1,) int array
        Scratch space, which starts as zeros.
    sorted_edges : array like `edges`
        Scratch space.

    Returns
    -------
    int
        The number of edges that are left.
    """
    n_regions = len(places) - 1

    # Renumber, drop the edges inside a region, and count those of each lower region.
    n_kept = 0
    for row in range(len(edges)):
        old_a, old_b, length = get_edge(edges, row)
        a, b = peek(numbers, old_a), peek(numbers, old_b)
        low, high = min(a, b), max(a, b)
        set_edge(edges, n_kept, low, high, length)
        is_border = (low != high) & (low != 0)
        add_at(places, low + 1, is_border)
        n_kept += is_border

    # A counting sort by the lower region. `places` has the next free row for each.
    for region in range(n_regions):
        add_at(places, region + 1, peek(places, region))
    for row in range(n_kept):
        low, high, length = get_edge(edges, row)
        set_edge(sorted_edges, peek(places, low), low, high, length)
        add_at(places, low, 1)

    # Add up the lengths of each pair. `places` has the row of the latest edge to each higher
    # region. That is the same pair if it is among the rows of the present lower region.
    for region in range(n_regions):
        poke(places, region, -1)
    n_distinct = 0
    first_row_of_low = 0
    previous_low = 0
    for row in range(n_kept):
        low, high, length = get_edge(sorted_edges, row)
        first_row_of_low = first_row_of_low if low == previous_low else n_distinct
        previous_low = low
        is_new = peek(places, high) < first_row_of_low
        place = n_distinct if is_new else peek(places, high)
        set_edge(edges, n_distinct, low, high, 0)
        add_at(edges, EDGE_COLUMNS * place + LENGTH, length)
        poke(places, high, place)
        n_distinct += is_new
    return n_distinct
