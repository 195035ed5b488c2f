"""Sum the pixels that lie in the ball around a point. Most of the time of `segment` is spent here.

A patch is up to 16x16 pixels of a window. Its sums fit int16, and it is read as many rows at a time
as fill a register. The module `modes` has the layout of `planes`.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.lanes import (
    MAX_WIDE_ROWS,
    WIDTH,
    Lanes,
    add_saturating,
    capped_abs,
    fold,
    load_rows,
    load_wide,
    narrow,
    peek,
    ramp,
    splat,
    store,
    where,
    wide_rows,
    widen,
)
from meanshift_cli.segmentation.modes import UNIT

COUNT, ROW_SUM, COLUMN_SUM, BAND_SUMS = range(4)  # The sums over a window. Each band has its own.
ALL_SLOTS = WIDTH * WIDTH  # The length of one vector for each slot.
WIDE = MAX_WIDE_ROWS * WIDTH
# One sum serves for two. A pixel adds 1 to its low bits, and its row to those above them.
COUNT_BITS = 5
ONE_ROW = 1 << COUNT_BITS
ROW_TALLIES = np.repeat(1 + ONE_ROW * np.arange(WIDTH, dtype=np.int16), WIDTH)


@helper
def sum_patch(
    planes: Array,
    at: int,
    depth: int,
    cost: Lanes,
    budgets: Array,
    budget_at: int,
    centers: Array,
    slot: int,
    gaps: Array,
    sums: Array,
    patch_sums: Array,
    bands: int,
) -> None:
    """Sum, down each column of a patch, the pixels x that are in the ball around a slot's y.

    Parameters
    ----------
    planes : (row, band, column) array
    at : int
        The flat index of the patch's first pixel.
    depth : int
        Its number of rows, which is even.
    cost : int16 lanes
        The squared distance across, from y to each column.
    budgets : int16 array
        From `budget_at` on, a vector for each row: what its squared distance leaves of UNIT**2.
    centers : (band * WIDTH,) array
        The bands of each slot's y.
    slot : int
    gaps, sums : (band * WIDE,) int16 arrays
        Scratch space.
    patch_sums : (quantity * ALL_SLOTS,) int16 array
        By (quantity, slot, column). Gets the count, the sums of rows and of columns from the
        patch's corner, and the sum of x - y in each band.
    bands : int
    """
    band_stride = planes.shape[2]
    row_stride = bands * band_stride
    tally = widen(splat(0, np.int16))
    for band in range(bands):
        store(sums, band * WIDE, tally)

    for row in range(0, depth, wide_rows()):
        used = widen(cost)
        for band in range(bands):
            values = load_rows(planes, at + row * row_stride + band * band_stride, row_stride)
            gap = narrow(values - peek(centers, band * WIDTH + slot))
            store(gaps, band * WIDE, gap)
            size = capped_abs(gap, UNIT)  # Any more is outside too, and its square would overflow.
            used = add_saturating(used, size * size)
        inside = used < load_wide(budgets, budget_at + row * WIDTH)
        for band in range(bands):
            gap = where(inside, load_wide(gaps, band * WIDE), 0)
            store(sums, band * WIDE, load_wide(sums, band * WIDE) + gap)
        tally = tally + where(inside, load_wide(ROW_TALLIES, row * WIDTH), 0)

    to = slot * WIDTH
    count = fold(tally) & (ONE_ROW - 1)
    store(patch_sums, COUNT * ALL_SLOTS + to, count)
    store(patch_sums, ROW_SUM * ALL_SLOTS + to, fold(tally) >> COUNT_BITS)
    store(patch_sums, COLUMN_SUM * ALL_SLOTS + to, count * ramp(np.int16))
    for band in range(bands):
        band_sum = fold(load_wide(sums, band * WIDE))
        store(patch_sums, (BAND_SUMS + band) * ALL_SLOTS + to, band_sum)
