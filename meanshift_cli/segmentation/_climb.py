"""Mean shift in the joint space of position and bands, in fixed point.

A pixel is a point x = (row / s, column / s, bands / r), for spatial radius s and range radius r.
From every pixel, repeat

    y <- the mean of the points x with |x - y| < 1

which is mean shift with the Epanechnikov kernel (Comaniciu and Meer, 2002). Sums are integers and
the one division is IEEE float32, so every machine reaches the same bits.

Two arrays pass through everything here. Each row of both ends in at least WIDTH spare columns, so
that a vector can be loaded at any pixel.

planes : (row, band, column) int16 or int32
    The image, with UNIT steps to the range radius. No-data is far from any value.
modes : (row, quantity, column), of the same type
    The first two quantities are the row and column offsets from a pixel to its mode, with
    2**fraction_bits steps to a pixel. From FIRST_BAND on they are the mode's bands. A row offset
    may instead mark the pixel as PENDING, NO_DATA or MOVING.
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    add_saturating,
    bits,
    capped_abs,
    convert,
    load,
    local,
    lowest_bit,
    narrow,
    peek,
    poke,
    ramp,
    rint,
    splat,
    store,
    totals,
    where,
)

UNIT = 128  # Fixed-point steps per radius. A 16x16 patch's sum of differences then fits int16.
TOLERANCE = 0.05  # A climb ends with a step shorter than this, in radii,
MAX_STEPS = 100  # or after this many steps.
SQUARED_TOLERANCE = np.float32((TOLERANCE * UNIT) ** 2)

ROW_OFFSET, COLUMN_OFFSET, FIRST_BAND = range(3)  # The quantities of `modes`.
# Marks in the row offset. No mode is that far: MAX_STEPS steps, each under 2 UNIT, fall short.
PENDING = -32768  # This pixel has yet to climb.
NO_DATA = -32767  # It never will.
MOVING = -30000  # Added to the offset: `first_steps` has moved this pixel, and it must go on.

COUNT, ROW_SUM, COLUMN_SUM, BAND_SUMS = range(4)  # The sums over a window. Each band has its own.
ALL_LANES = (1 << WIDTH) - 1
ALL_SLOTS = WIDTH * WIDTH  # The length of one vector for each slot.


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
def is_unfinished(row_offsets: Any) -> Any:
    """Test for a pixel that is PENDING or MOVING."""
    return (row_offsets < MOVING + 2 * UNIT) & (row_offsets != NO_DATA)


@helper
def _rounded_mean(sums: Lanes, counts: Lanes) -> Lanes:
    """Divide to the nearest whole number, as float32. An empty window counts as one pixel."""
    return rint(convert(sums, np.float32) / convert(where(counts > 0, counts, 1), np.float32))


@helper
def _add_inside(
    planes: Array,
    at: int,
    centers: Array,
    cost: Lanes,
    budget: Lanes,
    gaps: Array,
    sums: Array,
    bands: int,
) -> Lanes:
    """Add x - y to `sums` in each band, for those of 16 pixels x that are in the ball around y.

    Parameters
    ----------
    planes : (row, band, column) array
    at : int
        The flat index of the first pixel.
    centers : (band * WIDTH,) array
        The bands of each lane's y.
    cost, budget : int16 lanes
        The squared distance across, and what the squared distance down leaves of UNIT**2.
    gaps, sums : (band * WIDTH,) int16 arrays
        `gaps` is scratch space.
    bands : int

    Returns
    -------
    int16 lanes
        1 for a pixel in the ball, and 0 for any other.
    """
    used = cost
    for band in range(bands):
        gap = narrow(load(planes, at + band * planes.shape[2]) - load(centers, band * WIDTH))
        store(gaps, band * WIDTH, gap)
        size = capped_abs(gap, UNIT)  # Any more is outside too, and its square would overflow.
        used = add_saturating(used, size * size)
    inside = used < budget
    for band in range(bands):
        gap = where(inside, load(gaps, band * WIDTH), 0)
        store(sums, band * WIDTH, load(sums, band * WIDTH) + gap)
    return convert(inside, np.int16)


@kernel
def first_steps(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    first_row: int,
    end_row: int,
    costs: Array,
    budgets: Array,
    fraction_bits: int,
    position_weight: float,
    bands: int,
    side: int,
) -> None:
    """Take the first step from each PENDING pixel, and mark as MOVING those that must go on.

    Windows still lie on the pixel grid, so each lane can be a pixel of its own: no lane is spent on
    a window's corners, and nothing is summed across lanes. In smooth areas it is the only step.

    Parameters
    ----------
    planes, modes, top, left, first_row, end_row, costs, budgets, fraction_bits, position_weight
        As for `climb`.
    bands, side : int
        As for `climb`, but `side` is at most WIDTH.
    """
    row_stride = planes.shape[2] * bands
    width = modes.shape[2]
    middle = side // 2 - 1  # The row and column of a window that its center is in.
    centers = local(bands, planes.dtype)
    disc_starts = local(1, np.int32)  # For each row of a window, its first column in the disc.
    gaps = local(bands, np.int16)
    sums = local(bands, np.int16)
    for down in range(side - 1):  # The disc is symmetric, and misses the last row and column.
        in_disc = bits(load(costs, 0) < load(budgets, down * WIDTH))
        disc_starts[down] = lowest_bit(in_disc | (1 << middle))

    for row in range(first_row, end_row):
        for column in range(0, width - WIDTH, WIDTH):
            mode = row * (bands + FIRST_BAND) * width + column
            pixel = (top + row) * row_stride + left + column
            pending = load(modes, mode) == PENDING
            if not bits(pending):
                continue

            # Sum x - y over each lane's window.
            count = splat(0, np.int16)
            row_sum = splat(0, np.int16)
            column_sum = splat(0, np.int16)
            for band in range(bands):
                store(centers, band * WIDTH, load(planes, pixel + band * planes.shape[2]))
                store(sums, band * WIDTH, splat(0, np.int16))
            for down in range(side - 1):
                in_row = splat(0, np.int16)
                running = splat(0, np.int16)
                line = pixel + (down - middle) * row_stride - middle
                budget = load(budgets, down * WIDTH)
                start = peek(disc_starts, down)
                for across in range(start, side - 1 - start):
                    cost = splat(peek(costs, across), np.int16)
                    at = line + across
                    in_row += _add_inside(planes, at, centers, cost, budget, gaps, sums, bands)
                    running += in_row  # Adds up each pixel's distance from the end of the row.
                count += in_row
                row_sum += in_row * (down - middle)
                column_sum += in_row * (side - 1 - int(start) - middle) - running

            # Step to the mean.
            dy = _rounded_mean(convert(row_sum, np.int32) << fraction_bits, count)
            dx = _rounded_mean(convert(column_sum, np.int32) << fraction_bits, count)
            range_step = splat(0, np.float32)
            for band in range(bands):
                change = _rounded_mean(load(sums, band * WIDTH), count)
                moved = load(centers, band * WIDTH) + convert(change, modes.dtype)
                store(modes, mode + (FIRST_BAND + band) * width, moved)
                range_step += change * change
            arrived = is_last_step(dy * dy + dx * dx, range_step, position_weight)
            row_offset = convert(where(arrived, dy, dy + MOVING), modes.dtype)
            store(modes, mode, where(pending, row_offset, load(modes, mode)))
            store(modes, mode + width, convert(dx, modes.dtype))


@kernel
def climb(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    first_row: int,
    end_row: int,
    costs: Array,
    budgets: Array,
    fraction_bits: int,
    position_weight: float,
    bands: int,
    side: int,
) -> int:
    """Find the modes of the unfinished pixels in some rows.

    Sixteen pixels climb side by side, each in a slot. Each sums its own window, 16 pixels of a row
    at a time, and then all take their step in one vector. A pixel that arrives frees its slot.

    Parameters
    ----------
    planes : (row, band, column) array
    modes : (row, quantity, column) array
    top, left : int
        Where the corner of `modes` lies in `planes`.
    first_row, end_row : int
        The rows of `modes` to do, as for `range`.
    costs : (fraction, cell) int16 array
        Along one axis, the squared distance from a window's center to each of its cells, for each
        fraction of a pixel that the center can have. The spatial radius is UNIT.
    budgets : (fraction, cell, WIDTH) int16 array
        UNIT**2 - costs, in every lane.
    fraction_bits : int
        Positions have 2**fraction_bits steps to a pixel.
    position_weight : float
        Converts a squared distance in those steps to the units of `costs`.
    bands : int
    side : int
        Of a window, in pixels.

    Returns
    -------
    int
        Nonzero if any window left `planes`. Its pixel is then still unfinished.
    """
    height, _, band_stride = planes.shape
    row_stride = band_stride * bands
    width = modes.shape[2]
    table_width = costs.shape[1]
    middle = side // 2 - 1  # The row and column of a window that its center is in.
    fraction_mask = (1 << fraction_bits) - 1

    # Each of these has a lane for each slot.
    ys = local(1, np.int32)  # The position that it has reached in `planes`, in fixed point.
    xs = local(1, np.int32)
    n_steps = local(1, np.int32)
    rows = local(1, np.int32)  # Its pixel in `modes`.
    columns = local(1, np.int32)
    corners = local(1, np.int64)  # The flat index of its window in `planes`.
    row_tables = local(1, np.int32)  # Where the `costs` of its two fractions begin.
    column_tables = local(1, np.int32)
    centers = local(bands, np.int32)  # The bands that it has reached.
    window_sums = local(bands + BAND_SUMS, np.int32)
    # These have a lane for each column of a patch, which is up to 16x16 pixels of a window.
    center = local(bands, planes.dtype)
    gaps = local(bands, np.int16)
    sums = local(bands, np.int16)
    patch_sums = local((bands + BAND_SUMS) * WIDTH, np.int16)  # By (quantity, slot, column).
    for band in range(bands):
        store(centers, band * WIDTH, splat(0, np.int32))

    row = first_row
    start = -WIDTH
    queued = 0  # A bit for each of the 16 pixels from (row, start) on that waits for a slot.
    busy = 0  # A bit for each slot that is in use.
    escapes = 0
    while True:
        # Give the idle slots to the next unfinished pixels.
        idle = ~busy & ALL_LANES
        while idle and row < end_row:
            if not queued:
                start += WIDTH
                if start == width - WIDTH:
                    row += 1
                    start = -WIDTH
                else:
                    row_offsets = load(modes, row * (bands + FIRST_BAND) * width + start)
                    queued = bits(is_unfinished(row_offsets))
                continue
            slot = lowest_bit(idle)
            column = start + lowest_bit(queued)
            idle &= idle - 1  # Clears the lowest bit.
            queued &= queued - 1
            busy |= 1 << slot
            mode = row * (bands + FIRST_BAND) * width + column
            resumed = peek(modes, mode) != PENDING  # It has taken its first step.
            poke(rows, slot, row)
            poke(columns, slot, column)
            poke(n_steps, slot, resumed)
            row_offset = resumed * (int(peek(modes, mode)) - MOVING)
            poke(ys, slot, ((top + row) << fraction_bits) + row_offset)
            column_offset = resumed * int(peek(modes, mode + width))
            poke(xs, slot, ((left + column) << fraction_bits) + column_offset)
            for band in range(bands):
                own = peek(planes, (top + row) * row_stride + left + column + band * band_stride)
                reached = peek(modes, mode + (FIRST_BAND + band) * width) if resumed else own
                poke(centers, band * WIDTH + slot, reached)
        if not busy:
            return escapes

        # Place the windows, and drop any that `planes` does not hold.
        y, x = load(ys, 0), load(xs, 0)
        window_top = (y >> fraction_bits) - middle
        window_left = (x >> fraction_bits) - middle
        outside = busy & bits(leaves_planes(window_top, window_left, height, band_stride, side))
        busy &= ~outside
        escapes += outside != 0
        corner = convert(window_top, np.int64) * row_stride + convert(window_left, np.int64)
        store(corners, 0, corner)
        store(row_tables, 0, (y & fraction_mask) * table_width)
        store(column_tables, 0, (x & fraction_mask) * table_width)
        for quantity in range(bands + BAND_SUMS):
            store(window_sums, quantity * WIDTH, splat(0, np.int32))

        # Sum the windows a patch at a time, so that the inner loop can stay in int16.
        for down in range(0, side, WIDTH):
            depth = min(WIDTH, side - down)
            for across in range(0, side, WIDTH):
                waiting = busy
                while waiting:
                    slot = lowest_bit(waiting)
                    waiting &= waiting - 1
                    at = peek(corners, slot) + down * row_stride + across
                    budget_at = (peek(row_tables, slot) + down) * WIDTH
                    cost = load(costs, peek(column_tables, slot) + across)
                    inside = splat(0, np.int16)
                    running = splat(0, np.int16)
                    for band in range(bands):
                        value = splat(peek(centers, band * WIDTH + slot), planes.dtype)
                        store(center, band * WIDTH, value)
                        store(sums, band * WIDTH, splat(0, np.int16))
                    for _ in range(depth):
                        budget = load(budgets, budget_at)
                        inside += _add_inside(planes, at, center, cost, budget, gaps, sums, bands)
                        running += inside  # Adds up each pixel's distance from the bottom.
                        at += row_stride
                        budget_at += WIDTH
                    to = slot * WIDTH
                    store(patch_sums, COUNT * ALL_SLOTS + to, inside)
                    store(patch_sums, ROW_SUM * ALL_SLOTS + to, inside * depth - running)
                    store(patch_sums, COLUMN_SUM * ALL_SLOTS + to, inside * ramp(np.int16))
                    for band in range(bands):
                        band_sum = load(sums, band * WIDTH)
                        store(patch_sums, (BAND_SUMS + band) * ALL_SLOTS + to, band_sum)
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
        store(ys, 0, y + convert(dy, np.int32))
        store(xs, 0, x + convert(dx, np.int32))
        range_step = splat(0, np.float32)
        for band in range(bands):
            change = _rounded_mean(load(window_sums, (BAND_SUMS + band) * WIDTH), count)
            store(centers, band * WIDTH, load(centers, band * WIDTH) + convert(change, np.int32))
            range_step += change * change
        store(n_steps, 0, load(n_steps, 0) + 1)
        converged = is_last_step(dy * dy + dx * dx, range_step, position_weight)

        # Write the modes of those that have arrived, and free their slots.
        arrived = busy & bits(converged | (load(n_steps, 0) == MAX_STEPS))
        busy &= ~arrived
        while arrived:
            slot = lowest_bit(arrived)
            arrived &= arrived - 1
            i = np.uint32(peek(rows, slot))  # Unsigned, to spare the test for a negative index.
            j = np.uint32(peek(columns, slot))
            modes[i, ROW_OFFSET, j] = peek(ys, slot) - ((top + i) << fraction_bits)
            modes[i, COLUMN_OFFSET, j] = peek(xs, slot) - ((left + j) << fraction_bits)
            for band in range(bands):
                modes[i, FIRST_BAND + band, j] = peek(centers, band * WIDTH + slot)
