"""Segment an image tile by tile. A small image is one tile.

A block is what finds its regions alone. Blocks shape the result, so only the image decides them.
A tile is the whole blocks that one task reads and climbs together, and cannot change the result.
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation.blocks import Block, label_block
from meanshift_cli.segmentation.climb import Climb, find_modes
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.modes import copy_modes
from meanshift_cli.segmentation.regions import join_blocks
from meanshift_cli.segmentation.slivers import EDGE_HALO, sharpened_modes
from meanshift_cli.segmentation.tiled_rasters import (
    Filtered,
    LabelMap,
    Store,
    labels_key,
    modes_key,
)

BLOCK_SIDE = 512  # Pixels, at most,
BLOCK_BANDS = 32  # and fewer with more bands than this, so that a block's graph stays small.
# A tile's side is small enough to share out, and large enough to repay its halo.
TILE_SIDE = 2  # In blocks,
LARGE_TILE_SIDE = 4  # or on a GPU or in a HUGE_IMAGE,
TILE_BANDS = 8  # and fewer with more bands than this.
HUGE_IMAGE = 10**9  # Pixels.


@dataclass(frozen=True)
class Tiling:
    """How tiles are cut, kept and shared out.

    Attributes
    ----------
    tile : int, optional
        The side in pixels, which is rounded down to whole blocks. Default: chosen from the image.
    keep_modes : bool
        Whether modes are stored as well as labels.
    store : Store
    map_tiles : callable, optional
        Takes the place of `Workers.map`, to run the tiles on a cluster.
    """

    tile: int | None = None
    keep_modes: bool = False
    store: Store = field(default_factory=dict[str, Array])
    map_tiles: Callable[[Callable[[Box], Any], Iterable[Box]], list[Any]] | None = None


@dataclass(frozen=True)
class Regions:
    """A label map, and the graph of its regions."""

    labels: LabelMap
    graph: RegionGraph


def segment_tiles(
    image: Raster, climb: Climb, min_size: int, tiling: Tiling, workers: Workers
) -> tuple[Regions, Filtered | None]:
    """Return the regions, and the filtered image if the tiling keeps modes."""
    block_shape = _block_shape(image)
    tile_shape = _tile_shape(image, climb, tiling.tile)
    segment_tile = functools.partial(
        _segment_tile, image, climb, min_size, block_shape, tiling, workers
    )
    map_tiles = tiling.map_tiles or workers.map
    blocks_of_tiles = map_tiles(segment_tile, image.box.tiles(*tile_shape))
    blocks = [block for own_blocks in blocks_of_tiles for block in own_blocks]
    blocks.sort(key=lambda block: block.box)  # Their order must not depend on the tiles.

    tables, graph = join_blocks(blocks, climb, min_size)
    keys = [labels_key(block.box) for block in blocks]
    labels = LabelMap(image, block_shape, tiling.store, dict(zip(keys, tables, strict=True)))
    filtered = Filtered(image, tile_shape, tiling.store, climb) if tiling.keep_modes else None
    return Regions(labels, graph), filtered


def filter_tiles(image: Raster, climb: Climb, tiling: Tiling, workers: Workers) -> Filtered:
    """Find the modes alone."""
    tile_shape = _tile_shape(image, climb, tiling.tile)
    filter_tile = functools.partial(_filter_tile, image, climb, tiling.store, workers)
    map_tiles = tiling.map_tiles or workers.map
    map_tiles(filter_tile, image.box.tiles(*tile_shape))
    return Filtered(image, tile_shape, tiling.store, climb)


def _segment_tile(
    image: Raster,
    climb: Climb,
    min_size: int,
    block_shape: tuple[int, int],
    tiling: Tiling,
    workers: Workers,
    tile: Box,
) -> list[Block]:
    """Store the labels of each block of a tile, and return the blocks."""
    modes, frame = find_modes(image, tile.grown(EDGE_HALO).clipped(image.box), climb, workers)
    if tiling.keep_modes:
        tiling.store[modes_key(tile)] = copy_modes(modes, frame, tile)

    def segment_block(box: Box) -> Block:
        own_modes, columns = sharpened_modes(modes, frame, box, image.box, climb)
        labels, block = label_block(own_modes, columns, box, image.box, climb, min_size)
        tiling.store[labels_key(box)] = labels
        return block

    return workers.map(segment_block, tile.tiles(*block_shape))


def _filter_tile(image: Raster, climb: Climb, store: Store, workers: Workers, tile: Box) -> None:
    modes, frame = find_modes(image, tile, climb, workers)
    store[modes_key(tile)] = copy_modes(modes, frame, tile)


def _block_shape(image: Raster) -> tuple[int, int]:
    """Choose the height and width of blocks, so that the last are about as large as the others."""
    longest = BLOCK_SIDE // _shrinkage(image.bands, BLOCK_BANDS)
    height, width = image.shape
    n_down = math.ceil(height / longest)
    n_across = math.ceil(width / longest)
    return math.ceil(height / n_down), math.ceil(width / n_across)


def _tile_shape(image: Raster, climb: Climb, asked_side: int | None) -> tuple[int, int]:
    """Choose the height and width of tiles, in pixels but of whole blocks."""
    block_height, block_width = _block_shape(image)
    if asked_side:
        n_down = asked_side // block_height
        n_across = asked_side // block_width
    else:
        is_large = climb.device == "cuda" or image.size > HUGE_IMAGE
        side = LARGE_TILE_SIDE if is_large else TILE_SIDE
        n_down = n_across = side // _shrinkage(image.bands, TILE_BANDS)
    return block_height * max(n_down, 1), block_width * max(n_across, 1)


def _shrinkage(bands: int, usual_bands: int) -> int:
    """Return what a square's side is divided by, to hold no more values than with `usual_bands`."""
    return math.ceil(math.sqrt(bands / usual_bands))
