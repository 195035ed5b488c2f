"""Give a pixel its mode without a climb, where two opposite neighbors show what it would be.

Let x be a pixel's bands, a and b those of the two neighbors, and A and B the bands of their modes.
If A and B agree and x lies between a and b, all three are in one basin. In radii, the doubt is

    4 |A - B|^2 + max(0, (x - a) . (x - b))

where the product is negative inside the ball that has a and b as its diameter. Each term is a whole
number in fixed point, and near MAX_DOUBT float32 holds their sums exactly.

No lattice has pixels side by side, so a vector holds every other one of SPAN pixels.
The module `modes` has the layout of the arrays.
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    convert,
    load_evens,
    peek,
    ramp,
    splat,
    store_evens,
    where,
)
from meanshift_cli.segmentation.modes import (
    FIRST_BAND,
    GUIDE,
    N_NEIGHBORS,
    NO_DATA,
    NO_GUIDE,
    PENDING,
    UNIT,
)

# These two were chosen on BSDS500's train split.
MAX_DOUBT = np.float32((0.5 * UNIT) ** 2)
DISAGREEMENT_WEIGHT = 4  # So modes that are a quarter of a radius apart are never averaged.

FIRST_PAIR, SECOND_PAIR, NO_PAIR = 0, 2, N_NEIGHBORS  # The number of its first neighbor.
SPAN = 2 * WIDTH


@helper
def midpoint(a: Any, b: Any) -> Any:
    """Return the mean of two integers, rounded down, with no sum that could overflow."""
    return (a >> 1) + (b >> 1) + (a & b & 1)


@helper
def pending_lanes(modes: Array, at: int, columns_left: int, step: int) -> Lanes:
    """Mark the PENDING pixels of a lattice in the span from `at` on, which is one of its pixels."""
    columns = ramp(np.int32) * 2
    in_lattice = ((columns & (step - 1)) == 0) & (columns < columns_left)
    return in_lattice & (load_evens(modes, at) == PENDING)


@helper
def _gap(array: Array, a: int, b: int) -> Lanes:
    """Subtract one span from another in float32, where the difference cannot wrap around."""
    return convert(load_evens(array, a), np.float32) - convert(load_evens(array, b), np.float32)


@kernel
def interpolate(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    first_row: int,
    end_row: int,
    first_column: int,
    end_column: int,
    step: int,
    neighbors: Array,
    bands: int,
) -> None:
    """Give each PENDING pixel of a lattice the mean of two neighbors' modes, or else a guide.

    The pair with the least doubt is taken, if that is under MAX_DOUBT. The guide is the neighbor
    whose bands are nearest. Of equals, the first is taken.

    Parameters
    ----------
    planes : (row, band, column) array
        With a row below the last neighbor, since a span may run on into the next row.
    modes : (row, quantity, column) array
        With SPAN spare columns.
    top, left : int
        Where the corner of `modes` lies in `planes`.
    first_row, end_row, first_column, end_column, step : int
        The pixels of `modes` to do, as for `range`. `step` is even and divides SPAN.
    neighbors : (neighbor, 2) int array
        As from `Lattice.neighbors`. None of them is PENDING.
    bands : int
    """
    band_stride = planes.shape[2]
    plane_row = bands * band_stride
    width = modes.shape[2]
    mode_row = (FIRST_BAND + bands) * width
    to_first = peek(neighbors, 2 * FIRST_PAIR) * mode_row + peek(neighbors, 2 * FIRST_PAIR + 1)
    to_second = peek(neighbors, 2 * SECOND_PAIR) * mode_row + peek(neighbors, 2 * SECOND_PAIR + 1)
    for row in range(first_row, end_row, step):
        for column in range(first_column, end_column, SPAN):
            mode = row * mode_row + column
            pixel = (top + row) * plane_row + left + column

            # Choose a pair and a guide.
            least_doubt = splat(MAX_DOUBT, np.float32)
            pair = splat(NO_PAIR, np.int32)
            least_gap = splat(np.inf, np.float32)
            guide = splat(NO_GUIDE, np.int32)
            for a in range(0, N_NEIGHBORS, 2):
                down, across = peek(neighbors, 2 * a), peek(neighbors, 2 * a + 1)
                to_mode = down * mode_row + across
                to_pixel = down * plane_row + across
                disagreement = product = gap_a = gap_b = splat(0, np.float32)
                for band in range(bands):
                    at = mode + (FIRST_BAND + band) * width
                    apart = _gap(modes, at + to_mode, at - to_mode)
                    disagreement = disagreement + apart * apart
                    at = pixel + band * band_stride
                    from_a = _gap(planes, at, at + to_pixel)
                    from_b = _gap(planes, at, at - to_pixel)
                    product = product + from_a * from_b
                    gap_a = gap_a + from_a * from_a
                    gap_b = gap_b + from_b * from_b
                has_a = load_evens(modes, mode + to_mode) != NO_DATA
                has_b = load_evens(modes, mode - to_mode) != NO_DATA

                doubt = disagreement * DISAGREEMENT_WEIGHT + where(product > 0, product, 0)
                is_surer = has_a & has_b & (doubt < least_doubt)
                least_doubt = where(is_surer, doubt, least_doubt)
                pair = where(is_surer, a, pair)
                is_nearer = has_a & (gap_a < least_gap)
                least_gap = where(is_nearer, gap_a, least_gap)
                guide = where(is_nearer, a, guide)
                is_nearer = has_b & (gap_b < least_gap)
                least_gap = where(is_nearer, gap_b, least_gap)
                guide = where(is_nearer, a + 1, guide)

            # Write the means, and for the other pixels their guides.
            pending = pending_lanes(modes, mode, end_column - column, step)
            is_sure = pending & (pair != NO_PAIR)
            is_first = pair == FIRST_PAIR
            for quantity in range(FIRST_BAND + bands):
                at = mode + quantity * width
                of_a = where(
                    is_first, load_evens(modes, at + to_first), load_evens(modes, at + to_second)
                )
                of_b = where(
                    is_first, load_evens(modes, at - to_first), load_evens(modes, at - to_second)
                )
                otherwise = load_evens(modes, at)
                if quantity == GUIDE:
                    otherwise = where(pending, convert(guide, modes.dtype), otherwise)
                store_evens(modes, at, where(is_sure, midpoint(of_a, of_b), otherwise))
