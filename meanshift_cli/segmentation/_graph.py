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
from meanshift_cli.jit.lanes import peek, poke
from meanshift_cli.segmentation._edges import N_EDGES, N_REGIONS, contract, get_edge
from meanshift_cli.segmentation._union_find import find, number_sets

MAX_ROUNDS = 32  # A round at least doubles the smallest size, so any minimum size is reached.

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


@helper
def _join_partners(
    sizes: Array,
    means: Array,
    edges: Array,
    counts: Array,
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
    sizes, means, edges, counts : arrays
        The graph. Roots get the sizes and means of their sets.
    held : (region,) bool array
        These regions seek no partner, and nor does one that has joined them.
    min_size : int
    costs, partners : (region,) float and int arrays
        Scratch space.
    parents : (region,) int array
        Gets the joins.
    bands : int
    """
    n_regions = peek(counts, N_REGIONS)
    for region in range(n_regions):
        poke(costs, region, np.inf)
        poke(partners, region, 0)
        poke(parents, region, region)
    for row in range(peek(counts, N_EDGES)):
        a, b, length = get_edge(edges, row)
        d_squared = squared_distance(means, a, b, bands)
        h = harmonic_size(sizes, a, b)
        alike = _are_alike(d_squared, h)
        cost = d_squared * h * h / length  # The square has the same order, and needs no root.
        _offer(costs, partners, a, b, cost, alike | (peek(sizes, a) < min_size))
        _offer(costs, partners, b, a, cost, alike | (peek(sizes, b) < min_size))

    n_joins = 0
    for region in range(n_regions):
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
    sizes, means : arrays
        Roots get the sizes and means of their sets.
    pairs : (pair, 2) int array
    parents : (region,) int array
        Starts with each region alone, and records the joins.
    bands : int
    """
    for pair in range(len(pairs)):
        a = find(parents, peek(pairs, 2 * pair))
        b = find(parents, peek(pairs, 2 * pair + 1))
        if a != b:
            join_roots(sizes, means, parents, a, b, bands)


@kernel
def settle(
    sizes: Array,
    means: Array,
    edges: Array,
    counts: Array,
    held: Array,
    min_size: int,
    numbers: Array,
    costs: Array,
    partners: Array,
    parents: Array,
    originals: Array,
    roots: Array,
    sorted_edges: Array,
    bands: int,
) -> None:
    """Let regions join their partners and contract the graph, in rounds, until none joins.

    Parameters
    ----------
    sizes, means, edges, counts : arrays
        The graph, as for `contract`.
    held : (region,) bool array
        As for `_join_partners`.
    min_size : int
    numbers : (region,) int array
        Gets the new number of each region.
    costs : (region,) float array
    partners, parents, originals, roots : (region + 1,) int arrays
    sorted_edges : array like `edges`
        These six are scratch space.
    bands : int
    """
    # Until the end, `numbers` are disjoint sets of the first graph's regions.
    for region in range(len(numbers)):
        poke(numbers, region, region)
        poke(originals, region, region)
    for _ in range(MAX_ROUNDS):
        if not _join_partners(
            sizes, means, edges, counts, held, min_size, costs, partners, parents, bands
        ):
            break
        for region in range(peek(counts, N_REGIONS)):
            poke(numbers, peek(originals, region), peek(originals, peek(parents, region)))
        contract(sizes, means, edges, counts, parents, roots, partners, sorted_edges, bands)
        for region in range(peek(counts, N_REGIONS)):
            poke(originals, region, peek(originals, peek(roots, region)))
            poke(held, region, peek(held, peek(roots, region)))
    number_sets(numbers)
