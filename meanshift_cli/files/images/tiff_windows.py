"""Read part of a TIFF page, decoding only the strips or tiles that it touches."""

import math
import threading
from collections import OrderedDict
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError, explain
from meanshift_cli.files.images.decoding import check_size
from meanshift_cli.files.images.tiff_colors import JPEG, nodata_value
from meanshift_cli.imaging.raster import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.limits import MAX_DECODED_PIXELS, MAX_PIXELS

LERC = 34887
CACHE_BYTES = 192 * 2**20  # Neighboring windows share segments, and a strip spans the image.


class Windows:
    """The decoded segments of one open file, shared by all threads."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self._cache: OrderedDict[tuple[int, int], Array] = OrderedDict()
        self._held, self._lock = 0, threading.Lock()

    def check(self, page: Any) -> None:
        """Refuse a page that is too large, or that the file does not hold in full."""
        key = page.keyframe
        shape = key.imagelength, key.imagewidth
        check_size(shape, MAX_PIXELS)
        if key.dtype is None or key.dtype.kind == "c" or 0 in shape:
            raise MeanshiftError("the page is empty, or its samples are not real numbers")
        complete = len(page.dataoffsets) >= math.prod(key.chunked)
        if key.compression == 1 and not key.is_subsampled and all(page.databytecounts):
            complete &= sum(page.databytecounts) * 8 >= key.size * np.min(key.bitspersample)
        if not complete or not key.is_final:
            segment = _segment_shape(key) if complete else shape
            check_size(segment, MAX_DECODED_PIXELS, " for an image without small tiles or strips")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if not complete or max(ends) > self.file.filehandle.size:
            raise MeanshiftError("the file is truncated")

    def read(self, page: Any, box: Box) -> Array:
        """Return the samples in `box`, by (row, column, sample)."""
        key = page.keyframe
        planes, _, height, width, samples = key.shaped
        if key.is_final and key.nbytes > 2**22:
            kind = key.dtype.newbyteorder(self.file.byteorder)
            shape = planes, height, width, samples
            mapped = np.memmap(self.file.filehandle.path, kind, "r", page.dataoffsets[0], shape)
            window = mapped[:, box.top : box.bottom, box.left : box.right].transpose(1, 2, 0, 3)
            return np.array(window, key.dtype, order="C").reshape(*box.shape, -1)
        out = np.empty((*box.shape, planes * samples), key.dtype)
        rows, columns = _segment_shape(key)
        down, across = -(-height // rows), -(-width // columns)
        corner = Box(box.top // rows * rows, box.left // columns * columns, *box[2:])
        for top, left, _, _ in corner.tiles(rows, columns):
            segment = Box(top, left, top + rows, left + columns)
            part = segment.clipped(box)
            for plane in range(planes):
                decoded = self._segment(
                    page, (plane * down + top // rows) * across + left // columns
                )
                bands = slice(plane * samples, (plane + 1) * samples)
                out[(*part.within(box), bands)] = decoded[part.within(segment)]
        return out

    def _segment(self, page: Any, index: int) -> Array:
        name, key = (page.dataoffsets[0] or page.offset, index), page.keyframe
        with self._lock:
            if name in self._cache:
                self._cache.move_to_end(name)
                return self._cache[name]
            self.file.filehandle.seek(page.dataoffsets[index])
            data = self.file.filehandle.read(page.databytecounts[index]) or None
            decode = key.decode
        with explain("cannot read the image"):
            segment = _decode(page, decode, data, index)
        with self._lock:
            if name not in self._cache:
                self._cache[name] = segment
                self._held += segment.nbytes
            while self._held > CACHE_BYTES and len(self._cache) > key.shaped[0]:
                self._held -= self._cache.popitem(last=False)[1].nbytes
        return segment


def _decode(page: Any, decode: Any, data: bytes | None, index: int) -> Array:
    """Return one segment by (row, column, sample), where tifffile alone would fail or lose gaps."""
    key = page.keyframe
    if data and key.compression in JPEG and key.shaped[0] > 1:  # Each plane is a gray JPEG.
        from imagecodecs import jpeg_decode

        return np.atleast_3d(jpeg_decode(data, tables=page.jpegtables))
    decoded, _, shape = decode(data, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)
    if decoded is None:  # A sparse file leaves out the segments that hold only no-data.
        named = key.dtype.kind == "f" and "GDAL_NODATA" in key.tags
        return np.full(shape[1:], nodata_value(key) if named else key.nodata, key.dtype)
    if data and key.compression == LERC and key.dtype.kind == "f":  # NaN is kept as a mask.
        from imagecodecs import lerc_decode

        if (valid := lerc_decode(data, masks=True)[1]) is not None:
            return np.where(np.reshape(valid, (*decoded.shape[1:3], -1)), decoded[0], np.nan)
    return np.asarray(decoded[0])


def _segment_shape(key: Any) -> tuple[int, int]:
    if key.is_tiled:
        return key.tilelength, key.tilewidth
    return min(key.rowsperstrip, key.imagelength), key.imagewidth
