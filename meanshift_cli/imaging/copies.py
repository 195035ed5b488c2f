"""A private copy of a caller's image, so that a result stays right if the caller changes theirs."""

import tempfile
import threading
import weakref
from typing import Any

import numpy as np

from meanshift_cli.errors import explain
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, Raster, as_raster, read_whole
from meanshift_cli.jit.workers import Workers

MAX_BYTES_IN_MEMORY = 512 * 10**6  # A larger copy waits on disk.
BYTES_AT_ONCE = 2**24  # About how much of it is written at a time.


def own_copy(image: Any, workers: Workers) -> Raster:
    """Copy an array, as `as_raster` reads it. A file that is mapped for reading needs no copy."""
    given = as_raster(image)
    if isinstance(image, np.memmap) and image.mode == "r":
        return given
    if given.size * given.bands * given.dtype.itemsize > MAX_BYTES_IN_MEMORY:
        with explain(f"cannot copy the image to {tempfile.gettempdir()}"):
            return SpooledRaster(given)
    return ArrayRaster(read_whole(given, workers), given.valid, given.color)


class SpooledRaster(Raster):
    """An image in a temporary file, which has no name and ends with this object."""

    def __init__(self, source: ArrayRaster) -> None:
        self.shape = source.shape
        self.bands = source.bands
        self.dtype = source.dtype
        self.color = source.color
        self.valid = source.valid
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it is closed by the next line)
        weakref.finalize(self, self._file.close)

        width = self.shape[1]
        n_rows = max(BYTES_AT_ONCE // (width * self.bands * self.dtype.itemsize), 1)
        for rows in self.box.tiles(n_rows, width):
            self._file.write(np.ascontiguousarray(source.read(rows).values).data)
        self._file.flush()

    def read(self, box: Box) -> Pixels:
        """Map the file afresh for each window, so that what was read does not stay resident."""
        with self._lock:  # numpy moves the file's position.
            mapped = np.memmap(self._file, self.dtype, "r", shape=(*self.shape, self.bands))
        window = box.within(self.box)
        return Pixels(np.array(mapped[window]), None if self.valid is None else self.valid[window])

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle must hold the pixels themselves."""
        return ArrayRaster, (read_whole(self), self.valid, self.color)
