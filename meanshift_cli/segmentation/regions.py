"""From modes to regions whose colors cannot drift.

The image is cut into blocks by its shape alone. Each block finds its pieces and joins most of
them, but holds apart those that reach a seam. The rest is done on one graph of the whole image.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.imaging.raster import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation import _regions as kernels
from meanshift_cli.segmentation._climb import NO_DATA, UNIT
from meanshift_cli.segmentation._tiles import remap
from meanshift_cli.segmentation._union_find import number_sets
from meanshift_cli.segmentation.climb import Climb, blank_modes
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.slivers import find_slivers

# Positions count as if the spatial radius were at least this, or a flat area would fall apart.
LEAST_RADIUS = 8.0
# A lattice cell's side, in radii. At the default radius, black, mid-gray and white are each in the
# middle of a cell. Past three bands the side shrinks, so that the diagonal stays.
CELL = 25 / 32
SLIVER_ROUNDS = 4  # Each takes one layer of slivers from both sides of a soft edge.


@dataclass(frozen=True)
class Side:
    """The labels along one side of a block, and their (quantity, pixel) modes."""

    labels: Array
    modes: Array


@dataclass(frozen=True)
class Block:
    """What the whole image's graph needs from a block. Only a side at a seam is in `sides`."""

    box: Box
    graph: RegionGraph
    firsts: Array  # Where each region's first pixel is, counted along the whole image's rows.
    sides: dict[str, Side]


def label_block(
    modes: Array, box: Box, image: Box, climb: Climb, min_size: int
) -> tuple[Array, Block]:
    """Return the labels of a block's regions, and their graph."""
    height, width = box.shape
    runs, piece_of_run = _label_runs(modes, climb)
    pieces, graph = _graph_of_pieces(modes, runs, piece_of_run)

    lines: dict[str, Any] = {
        "top": (0, slice(width)),
        "left": (slice(None), 0),
        "bottom": (height - 1, slice(width)),
        "right": (slice(None), width - 1),
    }
    seams = {name: at for name, at in lines.items() if getattr(box, name) != getattr(image, name)}
    at_a_seam = np.zeros(len(graph.sizes), bool)
    for at in seams.values():
        at_a_seam[pieces[at]] = True
    numbers = graph.settle(min_size, held=at_a_seam)

    labels = np.empty(box.shape, np.uint16 if len(graph.sizes) <= 2**16 else np.uint32)
    remap(pieces.view(np.uint32), 0, 0, numbers.view(np.uint32), labels, 0, 0, height, width)
    firsts = np.zeros(len(graph.sizes), np.int64)
    if seams:
        kernels.first_pixels(labels, firsts)
        firsts = (firsts // width + box.top) * image.right + firsts % width + box.left
    by_quantity = modes.transpose(1, 0, 2)
    sides = {
        name: Side(labels[at].copy(), by_quantity[:, *at].copy()) for name, at in seams.items()
    }
    # A copy lets go of the room that the edges had while they were those of pieces.
    return labels, Block(box, graph.copy(), firsts, sides)


def join_blocks(
    blocks: Sequence[Block], climb: Climb, min_size: int
) -> tuple[list[Array], RegionGraph]:
    """Return the final label of each region of each block, and the graph of those labels."""
    graph, numbers = blocks[0].graph, [blocks[0].graph.singletons()]
    labels = graph.singletons()
    if len(blocks) > 1:
        numbers = _in_raster_order(blocks)
        graph, same_piece = _whole_graph(blocks, numbers, climb)
        labels = graph.join(same_piece)
        labels = graph.settle(min_size)[labels]
    for _ in range(SLIVER_ROUNDS):
        slivers = find_slivers(graph)
        if not len(slivers):
            break
        labels = graph.join(slivers)[labels]
        labels = graph.settle(min_size)[labels]  # The two sides may meet for the first time.
    return [labels.view(np.uint32)[own] for own in numbers], graph


def _label_runs(modes: Array, climb: Climb) -> tuple[Array, Array]:
    """Return the labels of each row's runs, and the piece that each run belongs to."""
    height, quantities, stride = modes.shape
    bands = quantities - 2
    per_cell = math.sqrt(max(bands / 3, 1)) / (CELL * UNIT)
    pitch = climb.pitch(max(climb.spatial_radius, LEAST_RADIUS))
    runs = np.empty((height, stride), np.int32)
    parents = np.empty(runs.size, np.int32)
    pixel = 2**climb.shift
    count = kernels.label_runs(modes, pixel, pitch, per_cell, runs, parents, unrolled(bands))
    number_sets(parents[:count])
    return runs, parents[:count]


def _graph_of_pieces(modes: Array, labels: Array, piece_of_run: Array) -> tuple[Array, RegionGraph]:
    """Turn the `labels` of runs into those of pieces, and return them with their graph."""
    bands = modes.shape[1] - 2
    sums = np.zeros((piece_of_run.max() + 1, bands + 1), np.int64)
    kernels.sum_pieces(modes, piece_of_run, labels, sums, unrolled(bands))
    sums[0] = 0
    sizes = sums[:, -1].copy()
    means = np.divide(sums[:, :-1], UNIT * np.maximum(sums[:, -1:], 1), dtype=np.float32)
    edges = np.empty((2 * labels.size, 3), np.int32)
    graph = RegionGraph(sizes, means, edges[: kernels.list_borders(labels, edges)])
    graph.rename_edges(graph.singletons())
    return labels, graph


def _in_raster_order(blocks: Sequence[Block]) -> list[Array]:
    """Number the regions of all blocks by their first pixels. Each block's region 0 stays 0."""
    order = np.argsort(np.concatenate([block.firsts[1:] for block in blocks]))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(1, len(order) + 1)
    ends = np.cumsum([len(block.firsts) - 1 for block in blocks])
    return [np.insert(part, 0, 0) for part in np.split(ranks, ends[:-1])]


def _whole_graph(
    blocks: Sequence[Block], numbers: Sequence[Array], climb: Climb
) -> tuple[RegionGraph, Array]:
    """Return one graph of all blocks, and the pairs of regions that a seam cut out of one piece."""
    count = 1 + sum(len(own) - 1 for own in numbers)
    sizes = np.empty(count, np.int64)
    means = np.empty((count, blocks[0].graph.means.shape[1]), np.float32)
    edges, same_piece = [], []
    for block, own in zip(blocks, numbers, strict=True):
        sizes[own], means[own] = block.graph.sizes, block.graph.means
        edges.append(np.column_stack([own[block.graph.edges[:, :2]], block.graph.edges[:, 2]]))
    for pairs, joined in _seams(blocks, numbers, climb):
        lengths = np.ones(len(pairs), np.int32)
        edges.append(np.column_stack([pairs, lengths])[~joined])
        same_piece.append(pairs[joined])
    return RegionGraph(sizes, means, np.concatenate(edges)), np.concatenate(same_piece)


def _seams(
    blocks: Sequence[Block], numbers: Sequence[Array], climb: Climb
) -> Iterator[tuple[Array, Array]]:
    """For each seam, yield the two regions at each of its pixels, and where they are one piece."""
    by_corner = {block.box[:2]: index for index, block in enumerate(blocks)}
    for block, own in zip(blocks, numbers, strict=True):
        top, left, bottom, right = block.box
        for name, facing, corner in (
            ("right", "left", (top, right)),
            ("bottom", "top", (bottom, left)),
        ):
            if name not in block.sides:
                continue
            first, second = block.sides[name], blocks[by_corner[corner]].sides[facing]
            length = len(first.labels)
            two_rows = blank_modes(Box(0, 0, 2, length), len(first.modes) - 2, climb.dtype)
            two_rows[..., :length] = first.modes, second.modes
            if name == "right":  # Lay the seam on its side. No-data has no position to swap.
                known = np.flatnonzero((first.labels > 0) & (second.labels > 0))
                positions = two_rows[:, :2, known]
                two_rows[:, 0] = NO_DATA
                two_rows[:, :2, known] = positions[:, ::-1]
            runs, piece_of_run = _label_runs(two_rows, climb)
            upper, lower = piece_of_run[runs[:, :length]]
            pairs = np.column_stack([own[first.labels], numbers[by_corner[corner]][second.labels]])
            yield pairs, (upper == lower) & (upper > 0)
