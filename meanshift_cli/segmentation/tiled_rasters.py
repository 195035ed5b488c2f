"""The results of a segmentation, as rasters that are put together from stored tiles."""

import math
from typing import Any, Protocol

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.color import from_bands
from meanshift_cli.imaging.raster import Pixels, Raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.segmentation._tiled_rasters import remap
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.modes import FIRST_BAND, NO_DATA, ROW_OFFSET


class Store(Protocol):
    """Where tiles wait: a dict, or a folder for an image that outgrows memory."""

    def __getitem__(self, name: str, /) -> Array: ...

    def __setitem__(self, name: str, array: Array, /) -> None: ...


def labels_key(block: Box) -> str:
    """Name the labels of a block in a `Store`."""
    return f"labels-{block.top}-{block.left}"


def modes_key(tile: Box) -> str:
    """Name the modes of a tile in a `Store`."""
    return f"modes-{tile.top}-{tile.left}"


def label_dtype(highest_label: int) -> np.dtype[Any]:
    """Choose 16 bits for labels if they fit, and else 32."""
    return np.dtype(np.uint16 if highest_label < 2**16 else np.uint32)


class Tiled(Raster):
    """A raster of the shape and position of `like`, stored in tiles of (height, width) `tile`."""

    def __init__(self, like: Raster, tile: tuple[int, int], store: Store) -> None:
        self.shape = like.shape
        self.position = like.position
        self.tile = tile
        self.store = store

    def parts(self, box: Box) -> list[tuple[Box, Box]]:
        """List the tiles that `box` touches, each with the part that it shares."""
        return [(tile, tile.clipped(box)) for tile in box.cells(*self.tile)]


class LabelMap(Tiled):
    """Labels from 1 to `count`, with 0 for no-data.

    Each block is stored once, with labels of its own, and a table translates those as they are
    read. So another cut of a hierarchy costs only new tables.

    Attributes
    ----------
    tables : dict of uint32 arrays
        By `labels_key`, the label in the image for each label in a block.
    count : int
    """

    bands = 1

    def __init__(
        self, like: Raster, tile: tuple[int, int], store: Store, tables: dict[str, Array]
    ) -> None:
        super().__init__(like, tile, store)
        self.tables = tables
        self.count = max(int(table.max()) for table in tables.values())
        self.dtype = label_dtype(self.count)

    def read(self, box: Box) -> Pixels:
        """Return the labels in `box`, as one band."""
        out = np.empty(box.shape, self.dtype)
        for block in box.cells(*self.tile):
            self._copy_block(block, out, box)
        return Pixels(out[..., None])

    def whole(self, workers: Workers) -> Array:
        """Return all labels as one (row, column) array."""
        out = np.empty(self.shape, self.dtype)
        workers.map(
            lambda block: self._copy_block(block, out, self.box), self.box.cells(*self.tile)
        )
        return out

    def _copy_block(self, block: Box, out: Array, box: Box) -> None:
        """Write the labels that a block has in `box` to an array that covers `box`."""
        key = labels_key(block)
        part = block.clipped(box)
        top, left = part.top - block.top, part.left - block.left
        out_top, out_left = part.top - box.top, part.left - box.left
        remap(self.store[key], top, left, self.tables[key], out, out_top, out_left, *part.shape)

    def relabeled(self, labels: Array) -> "LabelMap":
        """Return the map in which region i has the label labels[i]."""
        labels = labels.astype(np.uint32)
        tables = {key: labels[table] for key, table in self.tables.items()}
        return LabelMap(self, self.tile, self.store, tables)


class Filtered(Tiled):
    """Each pixel's mode, in the input's units and type. Pixels without one hold `nodata`."""

    def __init__(self, image: Raster, tile: tuple[int, int], store: Store, climb: Climb) -> None:
        super().__init__(image, tile, store)
        self.bands = image.bands
        self.dtype = image.dtype
        self.color = image.color
        self.nodata = _fill_value(image)
        self.climb = climb

    def has_gaps(self) -> bool:
        """Tell whether any pixel is no-data."""
        return any(
            (self._modes(tile, part)[ROW_OFFSET] == NO_DATA).any()
            for tile, part in self.parts(self.box)
        )

    def read(self, box: Box) -> Pixels:
        """Return the modes in `box`."""
        out = np.empty((*box.shape, self.bands), self.dtype)
        for tile, part in self.parts(box):
            modes = self._modes(tile, part)
            is_gap = modes[ROW_OFFSET] == NO_DATA
            rows, columns = part.within(box)
            for band, plane in enumerate(self._in_input_units(modes, is_gap)):
                out[rows, columns, band] = np.where(is_gap, self.nodata or 0, plane)
        return Pixels(out)

    def _modes(self, tile: Box, part: Box) -> Array:
        """Return a (quantity, row, column) view of the modes in a part of a tile."""
        rows, columns = part.within(tile)
        return self.store[modes_key(tile)][rows, :, columns].transpose(1, 0, 2)

    def _in_input_units(self, modes: Array, is_gap: Array) -> Array:
        """Return (band, row, column) floats that the input's type can hold."""
        bands = np.multiply(modes[FIRST_BAND:], 1 / self.climb.steps_per_value, dtype=np.float32)
        bands = np.where(is_gap, 0, bands)  # Nothing was written there, so it could be anything.
        values = from_bands(bands, self.climb.value_range)
        if self.dtype.kind == "f":
            return values
        limits = np.iinfo(self.dtype)
        return np.asarray(np.rint(values).clip(limits.min, limits.max))


def _fill_value(image: Raster) -> float:
    """Choose the value for no-data: NaN, or else the image's own if its type holds it, or 0."""
    if image.dtype.kind == "f":
        return math.nan
    limits = np.iinfo(image.dtype)
    if image.nodata is not None and limits.min <= image.nodata <= limits.max:
        return image.nodata
    return 0
