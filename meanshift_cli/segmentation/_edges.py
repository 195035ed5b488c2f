"""The edges of a `RegionGraph`, and how the graph shrinks once regions have joined."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import add_at, peek, poke
from meanshift_cli.segmentation._union_find import number_node

LOW, HIGH, LENGTH, EDGE_COLUMNS = range(4)  # The columns of `edges`, and how many there are.
N_REGIONS, N_EDGES = range(2)  # The entries of `counts`: how much of a graph's arrays is in use.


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


@kernel
def contract(
    sizes: Array,
    means: Array,
    edges: Array,
    counts: Array,
    parents: Array,
    roots: Array,
    places: Array,
    sorted_edges: Array,
    bands: int,
) -> None:
    """Keep only the roots of `parents`, and one edge for each pair of them that touches.

    What stays cannot be predicted, so the loops do not branch on it. They always write the next
    row, and move past it only if it is to be kept.

    Parameters
    ----------
    sizes, means, edges, counts : arrays
        The graph, which shrinks into their first rows. Edges end up in order of the lower region,
        and those of region 0 are dropped.
    parents : (region,) int array
        Each entry becomes its region's new number.
    roots : (region,) int array
        Gets the old number of each region that is left.
    places : (region + 1,) int array
        Scratch space.
    sorted_edges : array like `edges`
        Scratch space.
    bands : int
    """
    n_regions = 0
    poke(places, 0, 0)
    for region in range(peek(counts, N_REGIONS)):
        poke(roots, n_regions, region)
        poke(sizes, n_regions, peek(sizes, region))
        for band in range(bands):
            poke(means, n_regions * bands + band, peek(means, region * bands + band))
        poke(places, n_regions + 1, 0)
        n_regions += number_node(parents, region, n_regions)

    # Renumber, drop the edges inside a region, and count those of each lower region.
    n_kept = 0
    for row in range(peek(counts, N_EDGES)):
        old_a, old_b, length = get_edge(edges, row)
        a, b = peek(parents, old_a), peek(parents, old_b)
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
    poke(counts, N_REGIONS, n_regions)
    poke(counts, N_EDGES, n_distinct)
