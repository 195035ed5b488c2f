"""From blocks to the regions of the whole image.

Pieces are made whole across the seams. The joins that the blocks held back are then made on one
graph, and last of all slivers are shared out.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation.blocks import Block, Side
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.modes import (
    COLUMN_OFFSET,
    FIRST_BAND,
    NO_DATA,
    ROW_OFFSET,
    blank_modes,
)
from meanshift_cli.segmentation.pieces import find_runs
from meanshift_cli.segmentation.slivers import find_slivers

SLIVER_ROUNDS = 4  # Each takes one layer of slivers from both sides of a soft edge.
# Past the first layer, a sliver must differ from the next by this many radii. Otherwise the sides
# would eat their way far up a gentle slope.
STEEP = 1.0


def join_blocks(
    blocks: Sequence[Block], climb: Climb, min_size: int
) -> tuple[list[Array], RegionGraph]:
    """Finish the regions of an image.

    Returns
    -------
    tables : list of uint32 arrays
        For each block, the final label of each of its regions.
    graph : RegionGraph
        The graph of those labels.
    """
    if len(blocks) == 1:
        graph = blocks[0].graph
        numbers = [graph.identity()]
        labels = graph.identity()
    else:
        numbers = _number_in_raster_order(blocks)
        graph, cut_pieces = _whole_graph(blocks, numbers, climb)
        labels = graph.join(cut_pieces)
        labels = graph.settle(min_size)[labels]

    for layer in range(SLIVER_ROUNDS):
        slivers = find_slivers(graph, least_step=STEEP if layer else 0)
        if len(slivers) == 0:
            break
        labels = graph.join(slivers)[labels]
        labels = graph.settle(min_size)[labels]  # The two sides may meet for the first time.
    return [labels.view(np.uint32)[own_numbers] for own_numbers in numbers], graph


def _number_in_raster_order(blocks: Sequence[Block]) -> list[Array]:
    """Number the regions of all blocks by their first pixels. Each block's region 0 stays 0."""
    first_pixels = [block.first_pixels[1:] for block in blocks]
    order = np.argsort(np.concatenate(first_pixels))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(1, len(order) + 1)
    ends = np.cumsum([len(own) for own in first_pixels])
    return [np.insert(own_ranks, 0, 0) for own_ranks in np.split(ranks, ends[:-1])]


def _whole_graph(
    blocks: Sequence[Block], numbers: Sequence[Array], climb: Climb
) -> tuple[RegionGraph, Array]:
    """Return one graph of all blocks, and the pairs of regions that a seam cut out of one piece.

    The graph has an edge for each pixel of a seam, until a join adds those up.
    """
    n_regions = sum(len(own_numbers) - 1 for own_numbers in numbers)
    sizes = np.empty(n_regions + 1, np.int64)
    means = np.empty((n_regions + 1, blocks[0].graph.bands), np.float32)
    edges = []
    for block, own_numbers in zip(blocks, numbers, strict=True):
        sizes[own_numbers] = block.graph.sizes
        means[own_numbers] = block.graph.means
        edges.append(np.column_stack([own_numbers[block.graph.pairs], block.graph.lengths]))

    cut_pieces = []
    for pairs, is_one_piece in _seams(blocks, numbers, climb):
        cut_pieces.append(pairs[is_one_piece])
        borders = pairs[~is_one_piece]
        edges.append(np.column_stack([borders, np.ones(len(borders), np.int32)]))
    return RegionGraph(sizes, means, np.concatenate(edges)), np.concatenate(cut_pieces)


def _seams(
    blocks: Sequence[Block], numbers: Sequence[Array], climb: Climb
) -> Iterator[tuple[Array, Array]]:
    """For each seam, yield the two regions at each of its pixels, and where they are one piece."""
    index_at = {(block.box.top, block.box.left): index for index, block in enumerate(blocks)}
    for index, block in enumerate(blocks):
        top, left, bottom, right = block.box
        neighbors = ("right", "left", (top, right)), ("bottom", "top", (bottom, left))
        for own_side, facing_side, corner in neighbors:
            if own_side not in block.sides:
                continue
            neighbor = index_at[corner]
            first = block.sides[own_side]
            second = blocks[neighbor].sides[facing_side]
            own_regions = numbers[index][first.labels]
            facing_regions = numbers[neighbor][second.labels]
            pairs = np.column_stack([own_regions, facing_regions])
            yield pairs, _is_one_piece(first, second, climb, is_upright=own_side == "right")


def _is_one_piece(first: Side, second: Side, climb: Climb, is_upright: bool) -> Array:
    """Test each pixel of a seam, by finding the pieces of an image whose two rows are its sides."""
    quantities, length = first.modes.shape
    two_rows = blank_modes((2, length), quantities - FIRST_BAND, climb.dtype)
    two_rows[0, :, :length] = first.modes
    two_rows[1, :, :length] = second.modes
    if is_upright:  # Columns have become rows, so the offsets swap too. No-data has none to swap.
        has_data = np.flatnonzero((first.labels > 0) & (second.labels > 0))
        row_offsets = two_rows[:, ROW_OFFSET, has_data]
        two_rows[:, ROW_OFFSET] = NO_DATA
        two_rows[:, ROW_OFFSET, has_data] = two_rows[:, COLUMN_OFFSET, has_data]
        two_rows[:, COLUMN_OFFSET, has_data] = row_offsets
    runs, piece_of_run = find_runs(two_rows, climb)
    upper, lower = piece_of_run[runs[:, :length]]
    return np.asarray((upper == lower) & (upper > 0))
