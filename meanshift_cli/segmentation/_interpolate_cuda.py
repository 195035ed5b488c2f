"""What `_interpolate` does for a vector of pixels, for one thread of a GPU."""

import math
from typing import Any

import numpy as np
from numba import cuda

from meanshift_cli.segmentation._interpolate import (
    DISAGREEMENT_WEIGHT,
    MAX_DOUBT,
    NO_PAIR,
    midpoint,
)
from meanshift_cli.segmentation.modes import FIRST_BAND, N_NEIGHBORS, NO_DATA, NO_GUIDE, ROW_OFFSET

_midpoint = cuda.jit(device=True)(midpoint)


@cuda.jit(device=True)
def _product(array: Any, first_band: int, row: int, column: int, a: Any, b: Any) -> Any:
    """Return (x - a) . (x - b) in the bands of `array`, for the pixels at two offsets from x."""
    product = np.float32(0)
    for band in range(first_band, array.shape[1]):
        own = np.float32(array[row, band, column])
        from_a = own - np.float32(array[row + a[0], band, column + a[1]])
        from_b = own - np.float32(array[row + b[0], band, column + b[1]])
        product += from_a * from_b
    return product


@cuda.jit(device=True)
def _has_data(modes: Any, row: int, column: int, offset: Any) -> Any:
    return modes[row + offset[0], ROW_OFFSET, column + offset[1]] != NO_DATA


@cuda.jit(device=True)
def interpolate_pixel(
    planes: Any, modes: Any, top: int, left: int, row: int, column: int, neighbors: Any
) -> bool:
    """Give a pixel the mean mode of the pair with the least doubt. Tell whether any would do."""
    least_doubt = MAX_DOUBT
    pair = NO_PAIR
    for number in range(0, N_NEIGHBORS, 2):
        a, b = neighbors[number], neighbors[number + 1]
        if not (_has_data(modes, row, column, a) and _has_data(modes, row, column, b)):
            continue
        a_to_b = b[0] - a[0], b[1] - a[1]
        disagreement = _product(modes, FIRST_BAND, row + a[0], column + a[1], a_to_b, a_to_b)
        product = _product(planes, 0, top + row, left + column, a, b)
        doubt = disagreement * np.float32(DISAGREEMENT_WEIGHT) + max(product, np.float32(0))
        if doubt < least_doubt:
            least_doubt = doubt
            pair = number
    if pair == NO_PAIR:
        return False

    down, across = neighbors[pair, 0], neighbors[pair, 1]
    for quantity in range(modes.shape[1]):
        of_a = modes[row + down, quantity, column + across]
        of_b = modes[row - down, quantity, column - across]
        modes[row, quantity, column] = _midpoint(of_a, of_b)
    return True


@cuda.jit(device=True)
def choose_guide(
    planes: Any, modes: Any, top: int, left: int, row: int, column: int, neighbors: Any
) -> int:
    """Return the neighbor whose bands are nearest, or NO_GUIDE."""
    least_gap = np.float32(math.inf)
    guide = NO_GUIDE
    for number in range(N_NEIGHBORS):
        offset = neighbors[number]
        if _has_data(modes, row, column, offset):
            gap = _product(planes, 0, top + row, left + column, offset, offset)
            if gap < least_gap:
                least_gap = gap
                guide = number
    return guide
