"""From the modes of one block to its regions.

A block finds its pieces and joins most of them. It holds apart those that reach a seam with
another block, because their sizes and means are not yet known in full.
"""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._blocks import find_first_pixels
from meanshift_cli.segmentation._tiled_rasters import remap
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.pieces import find_pieces
from meanshift_cli.segmentation.tiled_rasters import label_dtype

Line = tuple[int | slice, int | slice]  # The index of one row or column of pixels.


@dataclass(frozen=True)
class Side:
    """The labels along one side of a block, and their (quantity, pixel) modes."""

    labels: Array
    modes: Array


@dataclass(frozen=True)
class Block:
    """What the whole image's graph needs from a block.

    Attributes
    ----------
    box : Box
    graph : RegionGraph
    first_pixels : (region,) int array
        Where each region begins, as a flat index into the whole image. Zeros if this is all of it.
    sides : dict of Side
        Those of "top", "left", "bottom" and "right" that are at a seam.
    """

    box: Box
    graph: RegionGraph
    first_pixels: Array
    sides: dict[str, Side]


def label_block(
    modes: Array, columns: slice, box: Box, image: Box, climb: Climb, min_size: int
) -> tuple[Array, Block]:
    """Return the (row, column) labels of the regions in `box`, and what else is known of them.

    The box takes up these `columns` of `modes`, and the others are NO_DATA.
    """
    pieces, graph = find_pieces(modes, climb)
    seams = _lines_at_seams(box, image)
    reaches_seam = np.zeros(len(graph.sizes), bool)
    for line in seams.values():
        reaches_seam[pieces[:, columns][line]] = True
    region_of_piece = graph.settle(min_size, held=reaches_seam)

    height, width = box.shape
    labels = np.empty(box.shape, label_dtype(len(graph.sizes) - 1))
    table = region_of_piece.view(np.uint32)
    remap(pieces.view(np.uint32), 0, columns.start, table, labels, 0, 0, height, width)

    first_pixels = np.zeros(len(graph.sizes), np.int64)
    if seams:
        find_first_pixels(labels, first_pixels)
        down, across = np.divmod(first_pixels, width)
        first_pixels = (box.top + down) * image.shape[1] + box.left + across

    by_quantity = modes[..., columns].transpose(1, 0, 2)
    sides = {
        name: Side(labels[line].copy(), by_quantity[:, *line].copy())
        for name, line in seams.items()
    }
    # A copy lets go of the room that the graph had while it was one of pieces.
    return labels, Block(box, graph.copy(), first_pixels, sides)


def _lines_at_seams(box: Box, image: Box) -> dict[str, Line]:
    """Index the outermost pixels of a block, on each side where the image goes on."""
    lines: dict[str, Line] = {}
    if box.top > image.top:
        lines["top"] = 0, slice(None)
    if box.left > image.left:
        lines["left"] = slice(None), 0
    if box.bottom < image.bottom:
        lines["bottom"] = -1, slice(None)
    if box.right < image.right:
        lines["right"] = slice(None), -1
    return lines
