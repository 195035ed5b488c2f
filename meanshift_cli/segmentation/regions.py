"""From blocks to the regions of the whole image.

Pieces are made whole across the seams. The joins that the blocks held back are then made on one
graph, and last of all slivers are shared out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation.blocks import Block
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.modes import FIRST_BAND, NO_DATA, blank_modes
from meanshift_cli.segmentation.pieces import find_runs
from meanshift_cli.segmentation.slivers import find_slivers

SLIVER_ROUNDS = 4  # Each takes one layer of slivers from both sides of a soft edge.
# Past the first layer, a sliver must differ from the next by this many radii. Otherwise the sides
# would eat their way far up a gentle slope.
STEEP = 1.0


class _Seam(NamedTuple):
    """Where two blocks meet: the (side, pixel) regions, and each side's (quantity, pixel) modes."""

    regions: Array
    modes: tuple[Array, Array]
    is_upright: bool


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

    seams = list(_seams(blocks, numbers))
    pairs = np.concatenate([seam.regions for seam in seams], axis=1).T
    is_one_piece = _is_one_piece(seams, climb)
    borders = pairs[~is_one_piece]
    edges.append(np.column_stack([borders, np.ones(len(borders), np.int32)]))
    return RegionGraph(sizes, means, np.concatenate(edges)), pairs[is_one_piece]


def _seams(blocks: Sequence[Block], numbers: Sequence[Array]) -> Iterator[_Seam]:
    """Yield the seam on the right of each block, and that below it."""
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
            regions = np.array([numbers[index][first.labels], numbers[neighbor][second.labels]])
            yield _Seam(regions, (first.modes, second.modes), is_upright=own_side == "right")


def _is_one_piece(seams: Sequence[_Seam], climb: Climb) -> Array:
    """Test each pixel of some seams, by finding the pieces of an image of their two sides.

    The seams lie end to end in its two rows, with a pixel of no-data after each.
    """
    lengths = [seam.regions.shape[1] for seam in seams]
    bands = len(seams[0].modes[0]) - FIRST_BAND
    two_rows = blank_modes((2, sum(lengths) + len(seams)), bands, climb.dtype)
    in_seam = np.zeros(two_rows.shape[2], bool)
    start = 0
    for seam, length in zip(seams, lengths, strict=True):
        columns = slice(start, start + length)
        in_seam[columns] = True
        two_rows[0, :, columns], two_rows[1, :, columns] = seam.modes
        if seam.is_upright:  # Columns have become rows, so the offsets swap too.
            offsets = two_rows[:, :FIRST_BAND, columns]
            has_data = seam.regions.all(axis=0)
            offsets[...] = np.where(has_data, offsets[:, ::-1], NO_DATA)
        start += length + 1
    runs, piece_of_run, _ = find_runs(two_rows, climb)
    upper, lower = piece_of_run[runs.compress(in_seam, axis=1)]
    return np.asarray((upper == lower) & (upper > 0))
