"""Segment an image tile by tile. A small image is one tile."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from meanshift_cli.imaging.color import from_bands
from meanshift_cli.imaging.raster import Box, Pixels, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers
from meanshift_cli.segmentation._climb import NO_DATA
from meanshift_cli.segmentation._tiles import remap
from meanshift_cli.segmentation.climb import Climb, copy_modes, find_modes
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.regions import Block, join_blocks, label_block
from meanshift_cli.segmentation.slivers import MARGIN, sharpened_modes

BLOCK_SIDE = 512  # Pixels, at most,
BLOCK_BANDS = 32  # and fewer with more bands than this, so that a block's graph stays small.


class Store(Protocol):
    """Where tiles wait: a dict, or a folder for an image that outgrows memory."""

    def __getitem__(self, name: str, /) -> Array: ...

    def __setitem__(self, name: str, array: Array, /) -> None: ...


@dataclass(frozen=True)
class Tiling:
    """How tiles are cut, kept and shared out. On a cluster, `map_tiles` does that."""

    tile: int | None = None
    keep_modes: bool = False
    store: Store = field(default_factory=dict[str, Array])
    map_tiles: Callable[[Callable[[Box], Any], Iterable[Box]], list[Any]] | None = None


class Tiled(Raster):
    """A raster that is put together from stored tiles."""

    def __init__(self, like: Raster, tile: tuple[int, int], store: Store) -> None:
        self.shape, self.position, self.tile, self.store = like.shape, like.position, tile, store

    def parts(self, box: Box) -> list[tuple[Box, Box]]:
        """List the tiles that `box` touches, each with the part that it shares."""
        rows, columns = self.tile
        reach = Box(box.top // rows * rows, box.left // columns * columns, *box[2:])
        tiles = [Box(t, k, t + rows, k + columns) for t, k, _, _ in reach.tiles(rows, columns)]
        return [(tile, tile.clipped(box)) for tile in tiles]


class LabelMap(Tiled):
    """Labels 1 to `count`, as each tile's pieces and a table from pieces to labels."""

    bands = 1

    def __init__(
        self, like: Raster, tile: tuple[int, int], store: Store, tables: dict[str, Array]
    ) -> None:
        super().__init__(like, tile, store)
        self.tables = tables
        self.count = max(int(table.max()) for table in tables.values())
        self.dtype = np.dtype(np.uint16 if self.count < 2**16 else np.uint32)

    def read(self, box: Box) -> Pixels:
        out = np.empty(box.shape, self.dtype)
        for tile, part in self.parts(box):
            source = part.top - tile.top, part.left - tile.left
            target = part.top - box.top, part.left - box.left
            name = _name("labels", tile)
            remap(self.store[name], *source, self.tables[name], out, *target, *part.shape)
        return Pixels(out[..., None])

    def relabeled(self, labels: Array) -> "LabelMap":
        """Return the map in which region i has the label labels[i]."""
        labels = labels.astype(np.uint32)
        tables = {name: labels[table] for name, table in self.tables.items()}
        return LabelMap(self, self.tile, self.store, tables)


class Filtered(Tiled):
    """Each pixel's mode, in the input's units and type. Pixels without one hold `nodata`."""

    def __init__(self, image: Raster, tile: tuple[int, int], store: Store, climb: Climb) -> None:
        super().__init__(image, tile, store)
        self.bands, self.dtype, self.color, self.climb = (
            image.bands,
            image.dtype,
            image.color,
            climb,
        )

        self.nodata = math.nan
        if self.dtype.kind != "f":
            ends = np.iinfo(self.dtype)
            fits = image.nodata is not None and ends.min <= image.nodata <= ends.max
            self.nodata = image.nodata if fits else 0

    def has_gaps(self) -> bool:
        """Tell whether any pixel is no-data."""
        rows = ((self.store[_name("modes", t)], part) for t, part in self.parts(self.box))
        return any((modes[:, 0, : part.shape[1]] == NO_DATA).any() for modes, part in rows)

    def read(self, box: Box) -> Pixels:
        out = np.empty((*box.shape, self.bands), self.dtype)
        for tile, part in self.parts(box):
            modes = self.store[_name("modes", tile)].transpose(1, 0, 2)[:, *part.within(tile)]
            empty = modes[0] == NO_DATA
            bands = np.multiply(modes[2:], 1 / self.climb.unit, dtype=np.float32)
            values = from_bands(np.where(empty, 0, bands), self.climb.value_range)
            if self.dtype.kind != "f":
                values = np.rint(values).clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            for band, plane in enumerate(values):
                out[(*part.within(box), band)] = np.where(empty, self.nodata or 0, plane)
        return Pixels(out)


@dataclass(frozen=True)
class Regions:
    """A label map, and the graph of its regions."""

    labels: LabelMap
    graph: RegionGraph


def segment_tiles(
    image: Raster, climb: Climb, min_size: int, tiling: Tiling, workers: Workers = SERIAL
) -> tuple[Regions, Filtered | None]:
    """Return the regions, and the filtered image if the tiling keeps modes."""
    shape, store = _tile_shape(image, climb, tiling.tile), tiling.store
    block_shape = _block_shape(image)
    settings = image, climb, min_size, block_shape, store, tiling.keep_modes, workers
    tiles = (tiling.map_tiles or workers.map)(
        functools.partial(_do_tile, *settings), image.box.tiles(*shape)
    )
    blocks = sorted((block for tile in tiles for block in tile), key=lambda block: block.box)
    del tiles
    names = [_name("labels", block.box) for block in blocks]
    tables, graph = join_blocks(blocks, climb, min_size)
    labels = LabelMap(image, block_shape, store, dict(zip(names, tables, strict=True)))
    filtered = Filtered(image, shape, store, climb) if tiling.keep_modes else None
    return Regions(labels, graph), filtered


def filter_tiles(image: Raster, climb: Climb, tiling: Tiling, workers: Workers) -> Filtered:
    """Find the modes alone."""
    shape = _tile_shape(image, climb, tiling.tile)
    work = functools.partial(_keep_modes, image, climb, tiling.store, workers)
    (tiling.map_tiles or workers.map)(work, image.box.tiles(*shape))
    return Filtered(image, shape, tiling.store, climb)


def _do_tile(
    image: Raster,
    climb: Climb,
    min_size: int,
    block_shape: tuple[int, int],
    store: Store,
    keep_modes: bool,
    workers: Workers,
    tile: Box,
) -> list[Block]:
    frame = tile.grown(MARGIN).clipped(image.box)
    modes = find_modes(image, frame, climb, workers)
    if keep_modes:
        store[_name("modes", tile)] = modes if frame == tile else copy_modes(modes, frame, tile)

    def do_block(box: Box) -> Block:
        own = sharpened_modes(modes, frame, box, climb)
        store[_name("labels", box)], block = label_block(own, box, image.box, climb, min_size)
        return block

    return workers.map(do_block, tile.tiles(*block_shape))


def _keep_modes(image: Raster, climb: Climb, store: Store, workers: Workers, box: Box) -> None:
    store[_name("modes", box)] = find_modes(image, box, climb, workers)


def _block_shape(image: Raster) -> tuple[int, int]:
    """Choose even blocks. They shape the regions, so nothing but the image may decide them."""
    side = BLOCK_SIDE // math.ceil(math.sqrt(image.bands / BLOCK_BANDS))
    rows, columns = (math.ceil(length / math.ceil(length / side)) for length in image.shape)
    return rows, columns


def _tile_shape(image: Raster, climb: Climb, asked: int | None) -> tuple[int, int]:
    """Choose tiles of whole blocks: small enough to share out, large enough to repay their halo."""
    rows, columns = _block_shape(image)
    if asked:
        return rows * max(asked // rows, 1), columns * max(asked // columns, 1)
    blocks = 4 if climb.device == "cuda" or image.size > 10**9 else 2
    blocks = max(blocks // math.ceil(math.sqrt(image.bands / 8)), 1)
    return rows * blocks, columns * blocks


def _name(kind: str, tile: Box) -> str:
    return f"{kind}-{tile.top}-{tile.left}"
