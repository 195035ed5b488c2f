"""The arrays that hold the modes of a rectangle of pixels.

Two arrays pass through the climb and all that follows it. Each row of both ends in at least WIDTH
spare columns, so that a vector can be loaded at any pixel.

planes : (row, band, column) int16 or int32
    The image, with UNIT steps to the range radius. No-data is far from any value.
modes : (row, quantity, column), of the same type
    The first two quantities are the row and column offsets from a pixel to its mode, with
    2**fraction_bits steps to a pixel. From FIRST_BAND on they are the mode's bands. A row offset
    may instead mark the pixel as PENDING or NO_DATA.
"""

import math

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.lanes import WIDTH, Lanes, convert, load

UNIT = 128  # Fixed-point steps per radius. A 16x16 patch's sum of differences then fits int16.

ROW_OFFSET, COLUMN_OFFSET, FIRST_BAND = range(3)  # The quantities of `modes`.
# Marks in the row offset. No mode is that far: 100 steps, each under 2 UNIT, fall well short.
PENDING = -32768  # This pixel has no mode yet.
NO_DATA = -32767  # It never will.
# In place of its column offset, a PENDING pixel names the neighbor whose climb it may join.
GUIDE = COLUMN_OFFSET
N_NEIGHBORS = 4  # They are numbered from 0,
NO_GUIDE = N_NEIGHBORS  # and the next number stands for none.


def empty_modes(shape: tuple[int, int], bands: int, dtype: type[np.signedinteger]) -> Array:
    """Make room for the modes of (height, width) pixels, and spare columns."""
    height, width = shape
    return np.empty((height, FIRST_BAND + bands, whole_vectors(width) + WIDTH), dtype)


def blank_modes(shape: tuple[int, int], bands: int, dtype: type[np.signedinteger]) -> Array:
    """Return `empty_modes` that are all NO_DATA."""
    modes = empty_modes(shape, bands, dtype)
    modes[:, ROW_OFFSET] = NO_DATA
    return modes


def count_bands(modes: Array) -> int:
    """Return the number of bands that `modes` were found in."""
    return int(modes.shape[1]) - FIRST_BAND


def copy_modes(modes: Array, frame: Box, box: Box) -> Array:
    """Return a copy of the part in `box` of the modes of `frame`."""
    rows, columns = box.within(frame)
    copy = blank_modes(box.shape, count_bands(modes), modes.dtype.type)
    copy[..., : box.shape[1]] = modes[rows, :, columns]
    return copy


def whole_vectors(length: int) -> int:
    """Round a length up to a multiple of WIDTH."""
    return math.ceil(length / WIDTH) * WIDTH


@helper
def load_floats(array: Array, at: int) -> Lanes:
    """Load sixteen fixed-point values as float32."""
    return convert(load(array, at), np.float32)
