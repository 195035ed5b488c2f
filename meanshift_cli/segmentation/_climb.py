"""Mean shift in the joint space of position and bands, in fixed point.

A pixel is a point x = (row / s, column / s, bands / r), for spatial radius s and range radius r.
From it, repeat

    y <- the mean of the points x with |x - y| < 1

which is mean shift with the Epanechnikov kernel (Comaniciu and Meer, 2002). A climb may have a
guide: a neighbor that already has its mode. Once y is near the straight path from the guide to
that mode, the rest of the climb would repeat the guide's, so it takes that mode and ends.

Sums are integers and the one division is IEEE float32, so every machine reaches the same bits.
The module `modes` has the layout of the arrays.
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    ALL_LANES,
    MAX_WIDE_ROWS,
    WIDTH,
    Lanes,
    bits,
    convert,
    load,
    local,
    lowest_bit,
    peek,
    poke,
    rint,
    splat,
    store,
    totals,
    where,
)
from meanshift_cli.segmentation._interpolate import SPAN, pending_lanes
from meanshift_cli.segmentation._window import (
    ALL_SLOTS,
    BAND_SUMS,
    COLUMN_SUM,
    COUNT,
    ROW_SUM,
    sum_patch,
)
from meanshift_cli.segmentation.modes import (
    COLUMN_OFFSET,
    FIRST_BAND,
    GUIDE,
    NO_GUIDE,
    ROW_OFFSET,
    UNIT,
)

TOLERANCE = 0.05  # A climb ends with a step shorter than this, in radii,
MAX_STEPS = 100  # or after this many steps,
NEAR_PATH = 0.15  # or this near to its guide's path. Chosen on BSDS500's train split.
SQUARED_TOLERANCE = np.float32((TOLERANCE * UNIT) ** 2)
SQUARED_NEAR_PATH = np.float32(round((NEAR_PATH * UNIT) ** 2))


@helper
def is_near_path(length: Any, along: Any, distance: Any) -> Any:
    """Test whether y is within NEAR_PATH of the segment from a to b.

    The arguments are |b - a|^2, (y - a) . (b - a) and |y - a|^2.
    """
    near_start = distance < SQUARED_NEAR_PATH
    near_end = distance - along - along + length < SQUARED_NEAR_PATH
    near_line = (distance - SQUARED_NEAR_PATH) * length < along * along
    return near_start | near_end | (near_line & (along > 0) & (along < length))


@helper
def is_last_step(spatial_step: Any, range_step: Any, position_weight: Any) -> Any:
    """Test whether a step is under TOLERANCE, given its squared length in position and in bands.

    No product feeds a sum here, so a compiler cannot fuse the two and round differently.
    """
    return spatial_step * position_weight < SQUARED_TOLERANCE - range_step


@helper
def leaves_planes(top: Any, left: Any, height: int, width: int, side: int) -> Any:
    """Test whether the window at (top, left) passes the edge of the planes, less spare columns."""
    return (top < 0) | (left < 0) | (top > height - side) | (left > width - WIDTH - side)


@helper
def _rounded_mean(sums: Lanes, counts: Lanes) -> Lanes:
    """Divide to the nearest whole number, as float32. An empty window counts as one pixel."""
    return rint(convert(sums, np.float32) / convert(where(counts > 0, counts, 1), np.float32))


@kernel
def climb(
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
    costs: Array,
    budgets: Array,
    fraction_bits: int,
    position_weight: float,
    bands: int,
    side: int,
) -> int:
    """Find the modes of the PENDING pixels of a lattice.

    Sixteen pixels climb side by side, each in a slot. Each sums its own window, and then all take
    their step in one vector. A pixel that arrives frees its slot.

    Parameters
    ----------
    planes, modes, top, left, first_row, end_row, first_column, end_column, step, neighbors
        As for `interpolate`.
    costs, budgets, fraction_bits, position_weight
        Those of the `Window`.
    bands : int
    side : int
        That of the `Window`.

    Returns
    -------
    int
        Nonzero if any window left `planes`. Its pixel is then still PENDING.
    """
    height, _, band_stride = planes.shape
    row_stride = band_stride * bands
    width = modes.shape[2]
    quantities = FIRST_BAND + bands
    table_width = costs.shape[1]
    middle = side // 2 - 1  # The row and column of a window that its center is in.
    fraction_mask = (1 << fraction_bits) - 1
    position_scale = np.sqrt(position_weight)

    # Each of these has a lane for each slot.
    rows = local(1, np.int32)  # Its pixel in `modes`.
    columns = local(1, np.int32)
    n_steps = local(1, np.int32)
    guides = local(1, np.int32)
    # Three points by quantity, as in `modes`. Their positions are offsets from the slot's pixel.
    points = local(bands + FIRST_BAND, np.int32)  # y.
    path_starts = local(bands + FIRST_BAND, np.int32)  # Its guide.
    path_ends = local(bands + FIRST_BAND, np.int32)  # The guide's mode.
    corners = local(1, np.int64)  # The flat index of its window in `planes`.
    row_tables = local(1, np.int32)  # Where the `costs` of its two fractions begin.
    column_tables = local(1, np.int32)
    window_sums = local(bands + BAND_SUMS, np.int32)
    # These are for `sum_patch`.
    centers = local(bands, planes.dtype)
    gaps = local(MAX_WIDE_ROWS * bands, np.int16)
    sums = local(MAX_WIDE_ROWS * bands, np.int16)
    patch_sums = local((bands + BAND_SUMS) * WIDTH, np.int16)

    row = first_row
    start = first_column - SPAN
    queued = 0  # A bit for each lane of the span at (row, start) that waits for a slot.
    busy = 0  # A bit for each slot that is in use.
    escapes = 0
    while True:
        # Give the idle slots to the next pending pixels.
        idle = ~busy & ALL_LANES
        while idle and row < end_row:
            if not queued:
                start += SPAN
                if start >= end_column:
                    row += step
                    start = first_column - SPAN
                else:
                    mode = row * quantities * width + start
                    queued = bits(pending_lanes(modes, mode, end_column - start, step))
                continue
            slot = lowest_bit(idle)
            column = start + 2 * lowest_bit(queued)
            idle &= idle - 1  # Clears the lowest bit.
            queued &= queued - 1
            busy |= 1 << slot
            guide = peek(modes, (row * quantities + GUIDE) * width + column)
            poke(rows, slot, row)
            poke(columns, slot, column)
            poke(n_steps, slot, 0)
            poke(guides, slot, guide)
            down, across = peek(neighbors, 2 * guide), peek(neighbors, 2 * guide + 1)
            guide_mode = (row + down) * quantities * width + column + across
            for axis in range(FIRST_BAND):
                to = axis * WIDTH + slot
                offset = peek(neighbors, 2 * guide + axis) << fraction_bits
                poke(points, to, 0)
                poke(path_starts, to, offset)
                poke(path_ends, to, offset + peek(modes, guide_mode + axis * width))
            for band in range(bands):
                to = (FIRST_BAND + band) * WIDTH + slot
                pixel = (top + row) * row_stride + band * band_stride + left + column
                poke(points, to, peek(planes, pixel))
                poke(path_starts, to, peek(planes, pixel + down * row_stride + across))
                poke(path_ends, to, peek(modes, guide_mode + (FIRST_BAND + band) * width))
        if not busy:
            return escapes

        # Place the windows, and drop any that `planes` does not hold.
        y, x = load(points, ROW_OFFSET * WIDTH), load(points, COLUMN_OFFSET * WIDTH)
        window_top = load(rows, 0) + (y >> fraction_bits) + (top - middle)
        window_left = load(columns, 0) + (x >> fraction_bits) + (left - middle)
        outside = busy & bits(leaves_planes(window_top, window_left, height, band_stride, side))
        busy &= ~outside
        escapes += outside != 0
        corner = convert(window_top, np.int64) * row_stride + convert(window_left, np.int64)
        store(corners, 0, corner)
        store(row_tables, 0, (y & fraction_mask) * table_width)
        store(column_tables, 0, (x & fraction_mask) * table_width)
        for band in range(bands):
            center = load(points, (FIRST_BAND + band) * WIDTH)
            store(centers, band * WIDTH, convert(center, planes.dtype))
        for quantity in range(bands + BAND_SUMS):
            store(window_sums, quantity * WIDTH, splat(0, np.int32))

        # Sum the windows, a patch at a time.
        for down in range(0, side, WIDTH):
            depth = min(WIDTH, side - down)
            for across in range(0, side, WIDTH):
                waiting = busy
                while waiting:
                    slot = lowest_bit(waiting)
                    waiting &= waiting - 1
                    at = peek(corners, slot) + down * row_stride + across
                    cost = load(costs, peek(column_tables, slot) + across)
                    budget_at = (peek(row_tables, slot) + down) * WIDTH
                    sum_patch(
                        planes,
                        at,
                        depth,
                        cost,
                        budgets,
                        budget_at,
                        centers,
                        slot,
                        gaps,
                        sums,
                        patch_sums,
                        bands,
                    )
                in_patch = convert(totals(patch_sums, COUNT * ALL_SLOTS), np.int32)
                for quantity in range(bands + BAND_SUMS):
                    more = convert(totals(patch_sums, quantity * ALL_SLOTS), np.int32)
                    # A patch counts rows and columns from its own corner, not from the window's.
                    origin = down * (quantity == ROW_SUM) + across * (quantity == COLUMN_SUM)
                    more += in_patch * origin
                    store(window_sums, quantity * WIDTH, load(window_sums, quantity * WIDTH) + more)

        # Step to the means.
        count = load(window_sums, COUNT * WIDTH)
        row_sum = load(window_sums, ROW_SUM * WIDTH) << fraction_bits
        y_in_window = (y & fraction_mask) + (middle << fraction_bits)
        dy = _rounded_mean(row_sum - y_in_window * count, count)
        column_sum = load(window_sums, COLUMN_SUM * WIDTH) << fraction_bits
        x_in_window = (x & fraction_mask) + (middle << fraction_bits)
        dx = _rounded_mean(column_sum - x_in_window * count, count)
        store(points, ROW_OFFSET * WIDTH, y + convert(dy, np.int32))
        store(points, COLUMN_OFFSET * WIDTH, x + convert(dx, np.int32))
        range_step = splat(0, np.float32)
        for band in range(bands):
            change = _rounded_mean(load(window_sums, (BAND_SUMS + band) * WIDTH), count)
            to = (FIRST_BAND + band) * WIDTH
            store(points, to, load(points, to) + convert(change, np.int32))
            range_step += change * change
        store(n_steps, 0, load(n_steps, 0) + 1)
        converged = is_last_step(dy * dy + dx * dx, range_step, position_weight)
        stopped = bits(converged | (load(n_steps, 0) == MAX_STEPS))

        # Find those that have come to their guide's path.
        length = along = distance = splat(0, np.float32)
        for quantity in range(quantities):
            path_start = load(path_starts, quantity * WIDTH)
            path = convert(load(path_ends, quantity * WIDTH) - path_start, np.float32)
            gone = convert(load(points, quantity * WIDTH) - path_start, np.float32)
            if quantity < FIRST_BAND:
                path = rint(path * position_scale)
                gone = rint(gone * position_scale)
            length = length + path * path
            along = along + path * gone
            distance = distance + gone * gone
        has_guide = load(guides, 0) != NO_GUIDE
        joined = bits(has_guide & is_near_path(length, along, distance)) & ~stopped

        # Write the modes of those that have arrived, and free their slots.
        arrived = busy & (stopped | joined)
        busy &= ~arrived
        while arrived:
            slot = lowest_bit(arrived)
            arrived &= arrived - 1
            mode = peek(rows, slot) * quantities * width + peek(columns, slot)
            reached = path_ends if (joined >> slot) & 1 else points
            for quantity in range(quantities):
                poke(modes, mode + quantity * width, peek(reached, quantity * WIDTH + slot))
