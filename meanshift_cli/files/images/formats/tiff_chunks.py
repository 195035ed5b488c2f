"""Read part of a TIFF page, decoding only the chunks (strips or tiles) that it touches.

A page stores its samples either together, in one plane, or in a plane for each band. Its chunks
are numbered in raster order, plane after plane.
"""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage

from meanshift_cli.errors import MeanshiftError, explain
from meanshift_cli.files.images.decoding import NODATA_TAG, TRUNCATED, check_size
from meanshift_cli.files.images.formats.tiff_colors import JPEG_COMPRESSIONS, nodata_value
from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.limits import MAX_DECODED_PIXELS, MAX_PIXELS

CACHE_BYTES = 192 * 2**20  # Neighboring windows share chunks, and a strip spans the image.
MAPPED_BYTES = 4 * 2**20  # A larger page is mapped into memory, if it needs no decoding.

ChunkId = tuple[int, int]  # Where its page lies in the file, and its number within that page.


class ChunkReader:
    """Reads windows of the pages of one open file, and keeps the chunks that were used last.

    All threads share it. They take turns to read the file, but decode at the same time.
    """

    def __init__(self, file: TiffFile) -> None:
        self._file = file
        self._cache: OrderedDict[ChunkId, Array] = OrderedDict()  # The last used comes last.
        self._cached_bytes = 0
        self._decoding: set[ChunkId] = set()
        self._lock = threading.Lock()

    def check(self, page: TiffPage) -> None:
        """Refuse a page that is too large, or that the file does not hold in full."""
        keyframe = page.keyframe
        shape = keyframe.imagelength, keyframe.imagewidth
        check_size(shape, MAX_PIXELS)
        if keyframe.dtype is None or keyframe.dtype.kind == "c" or 0 in shape:
            raise MeanshiftError("the page is empty, or its samples are not real numbers")

        when_limited = " for an image without small tiles or strips"
        if not _chunks_cover_page(page):
            check_size(shape, MAX_DECODED_PIXELS, when_limited)
            raise MeanshiftError(TRUNCATED)
        if not _is_stored_as_array(keyframe):
            check_size(_chunk_shape(keyframe), MAX_DECODED_PIXELS, when_limited)

        extents = zip(page.dataoffsets, page.databytecounts, strict=True)
        data_end = max(offset + length for offset, length in extents)
        if data_end > self._file.filehandle.size:
            raise MeanshiftError(TRUNCATED)

    def read(self, page: TiffPage, box: Box) -> Array:
        """Return the samples in `box`, by (row, column, sample)."""
        if _is_stored_as_array(page.keyframe) and page.keyframe.nbytes > MAPPED_BYTES:
            return self._read_mapped(page, box)
        return self._read_chunks(page, box)

    def _read_mapped(self, page: TiffPage, box: Box) -> Array:
        keyframe = page.keyframe
        n_planes, _, height, width, samples_per_plane = keyframe.shaped
        mapped = np.memmap(
            self._file.filehandle.path,
            dtype=keyframe.dtype.newbyteorder(self._file.byteorder),
            mode="r",
            offset=page.dataoffsets[0],
            shape=(n_planes, height, width, samples_per_plane),
        )
        planes = mapped[:, box.top : box.bottom, box.left : box.right]
        window = np.array(planes.transpose(1, 2, 0, 3), keyframe.dtype, order="C")
        return window.reshape(*box.shape, -1)

    def _read_chunks(self, page: TiffPage, box: Box) -> Array:
        keyframe = page.keyframe
        n_planes, _, height, width, samples_per_plane = keyframe.shaped
        window = np.empty((*box.shape, n_planes * samples_per_plane), keyframe.dtype)
        chunk_height, chunk_width = _chunk_shape(keyframe)
        chunks_across = math.ceil(width / chunk_width)
        chunks_per_plane = math.ceil(height / chunk_height) * chunks_across

        def copy(cell: Box, plane: int, index: int) -> None:
            overlap = cell.clipped(box)
            rows, columns = overlap.within(box)
            bands = slice(plane * samples_per_plane, (plane + 1) * samples_per_plane)
            window[rows, columns, bands] = self._chunk(page, index)[overlap.within(cell)]

        # Windows side by side need the same strips. Those that another thread is decoding come
        # last, so that the threads share the work and do not both do all of it.
        postponed = []
        for cell in box.cells(chunk_height, chunk_width):
            index_in_plane = cell.top // chunk_height * chunks_across + cell.left // chunk_width
            for plane in range(n_planes):
                index = plane * chunks_per_plane + index_in_plane
                if _chunk_id(page, index) in self._decoding:
                    postponed.append((cell, plane, index))
                else:
                    copy(cell, plane, index)
        for chunk in postponed:
            copy(*chunk)
        return window

    def _chunk(self, page: TiffPage, index: int) -> Array:
        """Return one chunk by (row, column, sample). It is shared, so it must not be changed."""
        chunk_id = _chunk_id(page, index)
        with self._lock:
            if chunk_id in self._cache:
                self._cache.move_to_end(chunk_id)
                return self._cache[chunk_id]
            self._file.filehandle.seek(page.dataoffsets[index])
            data = self._file.filehandle.read(page.databytecounts[index]) or None
            decoder = page.keyframe.decode  # tifffile builds this on first use.
            self._decoding.add(chunk_id)

        with explain("cannot read the image"):
            chunk = _decode(page, decoder, data, index)
        n_planes = page.keyframe.shaped[0]
        self._remember(chunk_id, chunk, fewest_kept=n_planes)
        return chunk

    def _remember(self, chunk_id: ChunkId, chunk: Array, fewest_kept: int) -> None:
        """Add a chunk to the cache, and drop those that have gone unused for longest."""
        with self._lock:
            self._decoding.discard(chunk_id)
            if chunk_id not in self._cache:  # Another thread may have decoded it meanwhile.
                self._cache[chunk_id] = chunk
                self._cached_bytes += chunk.nbytes
            while self._cached_bytes > CACHE_BYTES and len(self._cache) > fewest_kept:
                _, oldest = self._cache.popitem(last=False)
                self._cached_bytes -= oldest.nbytes


def _chunk_id(page: TiffPage, index: int) -> ChunkId:
    page_id = page.dataoffsets[0] or page.offset  # A sparse page may have no first chunk.
    return page_id, index


def _is_stored_as_array(keyframe: TiffPage) -> bool:
    """Tell whether the samples lie in one run of bytes that needs no decoding."""
    return bool(keyframe.is_final)


def _chunk_shape(keyframe: TiffPage) -> tuple[int, int]:
    if keyframe.is_tiled:
        return keyframe.tilelength, keyframe.tilewidth
    return min(keyframe.rowsperstrip, keyframe.imagelength), keyframe.imagewidth


def _chunks_cover_page(page: TiffPage) -> bool:
    """Tell whether the tags list enough chunks and, where that can be known, enough bytes."""
    keyframe = page.keyframe
    if len(page.dataoffsets) < math.prod(keyframe.chunked):
        return False
    is_sparse = not all(page.databytecounts)
    if keyframe.compression != COMPRESSION.NONE or keyframe.is_subsampled or is_sparse:
        return True
    stored_bits = sum(page.databytecounts) * 8
    return bool(stored_bits >= keyframe.size * np.min(keyframe.bitspersample))


def _decode(page: TiffPage, decoder: Callable[..., Any], data: bytes | None, index: int) -> Array:
    """Return one chunk by (row, column, sample), where tifffile alone would fail or lose gaps."""
    keyframe = page.keyframe
    n_planes = keyframe.shaped[0]
    if data and keyframe.compression in JPEG_COMPRESSIONS and n_planes > 1:
        from imagecodecs import jpeg_decode

        return np.atleast_3d(jpeg_decode(data, tables=page.jpegtables))  # A plane is a gray JPEG.

    # tifffile's chunks are (depth, row, column, sample), with a depth of 1 here.
    decoded, _, shape = decoder(
        data, index, jpegtables=page.jpegtables, jpegheader=keyframe.jpegheader
    )
    if decoded is None:  # A sparse file leaves out the chunks that hold only no-data.
        return np.full(shape[1:], _fill_value(keyframe), keyframe.dtype)
    chunk = np.asarray(decoded[0])
    if data and keyframe.compression == COMPRESSION.LERC and keyframe.dtype.kind == "f":
        return _with_lerc_gaps(chunk, data)
    return chunk


def _fill_value(keyframe: TiffPage) -> float:
    if keyframe.dtype.kind == "f" and NODATA_TAG in keyframe.tags:
        return nodata_value(keyframe)
    return keyframe.nodata


def _with_lerc_gaps(chunk: Array, data: bytes) -> Array:
    """Put back the NaNs, which LERC keeps as a mask that tifffile does not apply."""
    from imagecodecs import lerc_decode

    _, valid = lerc_decode(data, masks=True)
    if valid is None:
        return chunk
    height, width, _ = chunk.shape
    return np.where(np.reshape(valid, (height, width, -1)), chunk, np.nan)
