"""Joins on a region adjacency graph.

`sizes`, `means` and `edges` are those of a `RegionGraph`, and `parents` are disjoint sets of its
regions, as in `_union_find`. For two regions of a and b pixels:

    h = a b / (a + b)   is their harmonic size,
    d                   is the distance between their means, in range radii, and
    L                   is the length of their border.
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, peek, poke, reinterpret, store, where
from meanshift_cli.segmentation._edges import N_EDGES, N_REGIONS, contract, get_edge
from meanshift_cli.segmentation._union_find import find, number_sets

# A rank is the bits of a float32 cost, which rise with it. An offer is a rank and below it a
# partner, so that one comparison of integers decides between two.
PARTNER_BITS = 32
PARTNER_MASK = (1 << PARTNER_BITS) - 1
NO_RANK = 2**31 - 1
NO_OFFER = NO_RANK << PARTNER_BITS  # Its partner is no-data.

# Edges are costed a batch at a time, in vectors. A batch has these runs of values.
BATCH = 256
DISTANCES, SIZES_A, SIZES_B, LENGTHS, BATCH_VALUES = range(0, 5 * BATCH, BATCH)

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
def _are_alike(d_squared: Any, h: Any) -> Any:
    is_faint = d_squared * d_squared * h < MAX_FAINTNESS
    return (d_squared < ALWAYS_SQUARED) | (is_faint & (d_squared < NEVER_SQUARED))


@helper
def _offer(offers: Array, region: int, other: int, rank: int) -> None:
    """Make `other` the region's partner if it is cheaper, or as cheap and lower. No branches."""
    offer = (np.int64(rank) << PARTNER_BITS) | other
    best = peek(offers, region)
    poke(offers, region, offer if offer < best else best)


@helper
def _choose_partners(
    sizes: Array,
    means: Array,
    edges: Array,
    counts: Array,
    min_size: int,
    batch: Array,
    ranks: Array,
    offers: Array,
    bands: int,
) -> None:
    """Give each region its best offer, in `offers`. The parameters are those of `settle`.

    A region picks the neighbor with the least d h / sqrt(L) among those that are alike, or among
    all if it is under `min_size`. The factor h puts small neighbors first, so that a crowd of
    specks can outgrow the minimum size.
    """
    for region in range(peek(counts, N_REGIONS)):
        poke(offers, region, NO_OFFER)
    n_edges = peek(counts, N_EDGES)
    for first in range(0, n_edges, BATCH):
        count = min(BATCH, n_edges - first)
        for i in range(count):
            a, b, length = get_edge(edges, first + i)
            poke(batch, DISTANCES + i, squared_distance(means, a, b, bands))
            poke(batch, SIZES_A + i, peek(sizes, a))
            poke(batch, SIZES_B + i, peek(sizes, b))
            poke(batch, LENGTHS + i, length)

        for i in range(0, count, WIDTH):
            d_squared = load(batch, DISTANCES + i)
            size_a, size_b = load(batch, SIZES_A + i), load(batch, SIZES_B + i)
            h = size_a * size_b / (size_a + size_b)
            alike = _are_alike(d_squared, h)
            cost = d_squared * h * h / load(batch, LENGTHS + i)  # Squared, to spare a root.
            rank = reinterpret(cost, np.int32)
            store(ranks, i, where(alike | (size_a < min_size), rank, NO_RANK))
            store(ranks, BATCH + i, where(alike | (size_b < min_size), rank, NO_RANK))

        for i in range(count):
            a, b, _ = get_edge(edges, first + i)
            _offer(offers, a, b, peek(ranks, i))
            _offer(offers, b, a, peek(ranks, BATCH + i))


@helper
def _join_partners(
    sizes: Array,
    means: Array,
    n_regions: int,
    held: Array,
    min_size: int,
    offers: Array,
    parents: Array,
    bands: int,
) -> int:
    """Join each region to its partner in `parents`, and return the number of joins."""
    for region in range(n_regions):
        poke(parents, region, region)
    n_joins = 0
    for region in range(n_regions):
        seeker = find(parents, region)
        partner = find(parents, peek(offers, region) & PARTNER_MASK)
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
    batch: Array,
    ranks: Array,
    offers: Array,
    places: Array,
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
        These regions seek no partner, and nor does one that has joined them.
    min_size : int
    numbers : (region,) int array
        Gets the new number of each region.
    batch : (BATCH_VALUES,) float32 array
    ranks : (2 * BATCH,) int32 array
    offers : (region,) int64 array
    places, parents, originals, roots : (region + 1,) int arrays
    sorted_edges : array like `edges`
        These eight are scratch space. On the stack, `batch` would be filled by slow gathers.
    bands : int
    """
    # Until the end, `numbers` are disjoint sets of the first graph's regions.
    for region in range(len(numbers)):
        poke(numbers, region, region)
        poke(originals, region, region)
    for _ in range(MAX_ROUNDS):
        _choose_partners(sizes, means, edges, counts, min_size, batch, ranks, offers, bands)
        n_regions = peek(counts, N_REGIONS)
        if not _join_partners(sizes, means, n_regions, held, min_size, offers, parents, bands):
            break
        for region in range(n_regions):
            poke(numbers, peek(originals, region), peek(originals, peek(parents, region)))
        contract(sizes, means, edges, counts, parents, roots, places, sorted_edges, bands)
        for region in range(peek(counts, N_REGIONS)):
            poke(originals, region, peek(originals, peek(roots, region)))
            poke(held, region, peek(held, peek(roots, region)))
    number_sets(numbers)
