"""Mean shift in the joint space of position and bands, in fixed point.

A step moves to the mean of the pixels inside the unit ball (the Epanechnikov kernel). Sums are
integers and the one division is IEEE float32, so every machine reaches the same bits.

After `first_steps`, sixteen pixels climb side by side. Each sums its own window, a row of 16 cells
at a time, and then all take their step in one vector. A pixel that arrives frees its slot.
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
    capped_size,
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

UNIT = 128  # Fixed-point steps per range radius. A 16x16 block's sum of differences fits int16.
TOLERANCE = 0.05  # A climb ends with a step shorter than this, in radii.
MAX_STEPS = 100
PENDING = -32768  # In place of a mode's row offset: this pixel has yet to climb,
NO_DATA = -32767  # or it never will.
MOVING = -30000  # Added to a row offset: `first_steps` has moved this pixel, and it must go on.

BLOCK = WIDTH * WIDTH
COUNT, ROWS, COLUMNS, VALUES = range(4)  # The sums over a window; one VALUES for each band.
LIMIT = np.float32((TOLERANCE * UNIT) ** 2)


@helper
def is_last_step(moved: Any, shifted: Any, pitch: Any) -> Any:
    """Test a step, given its squared length in position and in bands. `pitch` converts units.

    No product feeds a sum here, so a compiler cannot fuse the two and round differently.
    """
    return moved * pitch < LIMIT - shifted


@helper
def leaves(top: Any, left: Any, height: int, width: int, side: int) -> Any:
    """Test whether a window passes the edge of the planes, whose last 16 columns are spare."""
    return (top < 0) | (left < 0) | (top > height - side) | (left > width - WIDTH - side)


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
    """Add to `sums` how far 16 cells are from `centers`, if they are in the ball. Return 1 or 0."""
    used = cost
    for band in range(bands):
        gap = narrow(load(planes, at + band * planes.shape[2]) - load(centers, band * WIDTH))
        store(gaps, band * WIDTH, gap)
        size = capped_size(gap, UNIT)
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
    last_row: int,
    costs: Array,
    budgets: Array,
    shift: int,
    pitch: float,
    bands: int,
    side: int,
) -> None:
    """Take the first step of `climb`, with the same arguments, for a `side` of at most 16.

    Windows still lie on the pixel grid, so each lane can be a pixel of its own: no lane is spent on
    a window's corners, and nothing is summed across lanes. In smooth areas it is the only step.
    """
    stride, width, back = planes.shape[2] * bands, modes.shape[2], side // 2 - 1
    centers, starts = local(bands, planes.dtype), local(1, np.int32)
    gaps, sums = local(bands, np.int16), local(bands, np.int16)
    for down in range(side - 1):  # The disc is symmetric, and misses the last row and column.
        starts[down] = lowest_bit(bits(load(costs, 0) < load(budgets, down * WIDTH)) | 1 << back)
    for row in range(first_row, last_row):
        for column in range(0, width - WIDTH, WIDTH):
            to, at = row * (bands + 2) * width + column, (top + row) * stride + left + column
            pending = load(modes, to) == PENDING
            if not bits(pending):
                continue
            n, rows, columns = splat(0, np.int16), splat(0, np.int16), splat(0, np.int16)
            for band in range(bands):
                store(centers, band * WIDTH, load(planes, at + band * planes.shape[2]))
                store(sums, band * WIDTH, n)
            for down in range(side - 1):
                count, running = splat(0, np.int16), splat(0, np.int16)
                line, limit = at + (down - back) * stride - back, load(budgets, down * WIDTH)
                start = peek(starts, down)
                for across in range(start, side - 1 - start):
                    cost = splat(peek(costs, across), np.int16)
                    count += _add_inside(
                        planes, line + across, centers, cost, limit, gaps, sums, bands
                    )
                    running += count
                n += count
                rows += count * (down - back)
                columns += count * (side - 1 - int(start) - back) - running
            dy = _mean(convert(rows, np.int32) << shift, n)
            dx = _mean(convert(columns, np.int32) << shift, n)
            shifted = splat(0, np.float32)
            for band in range(bands):
                change = _mean(load(sums, band * WIDTH), n)
                moved = load(centers, band * WIDTH) + convert(change, modes.dtype)
                store(modes, to + (2 + band) * width, moved)
                shifted += change * change
            dy = where(is_last_step(dy * dy + dx * dx, shifted, pitch), dy, dy + MOVING)
            store(modes, to, where(pending, convert(dy, modes.dtype), load(modes, to)))
            store(modes, to + width, convert(dx, modes.dtype))


@helper
def unfinished(offsets: Any) -> Any:
    """Test row offsets for a pixel that has to start its climb or go on with it."""
    return (offsets < MOVING + 2 * UNIT) & (offsets != NO_DATA)


@kernel
def climb(
    planes: Array,
    modes: Array,
    top: int,
    left: int,
    first_row: int,
    last_row: int,
    costs: Array,
    budgets: Array,
    shift: int,
    pitch: float,
    bands: int,
    side: int,
) -> int:
    """Find the modes of the unfinished pixels in some rows. Return how many left `planes`.

    planes: (row, band, column) values, UNIT per range radius. No-data is far from any value.
    modes: (row, 2 + band, column): the row and column offsets of each mode, in pixels times
        2**shift, then its values. Its corner lies at (`top`, `left`) in `planes`.
    costs: (sub-pixel position, cell) squared distance along one axis, where the radius is UNIT.
    budgets: UNIT**2 - costs, with each entry repeated in all lanes.
    bands, side: Constants; `side` is the window's, in pixels.
    """
    height, _, plane = planes.shape
    stride, width, padded = plane * bands, modes.shape[2], costs.shape[1]
    back, fraction = side // 2 - 1, (1 << shift) - 1
    ys, xs, steps = local(1, np.int32), local(1, np.int32), local(1, np.int32)
    rows, columns = local(1, np.int32), local(1, np.int32)
    cells, row_tables, column_tables = local(1, np.int64), local(1, np.int32), local(1, np.int32)
    centers, here = local(bands, np.int32), local(bands, planes.dtype)
    gaps, sums = local(bands, np.int16), local(bands, np.int16)
    partial, window = local((bands + 3) * WIDTH, np.int16), local(bands + 3, np.int32)
    for band in range(bands):
        store(centers, band * WIDTH, splat(0, np.int32))
    row, start, queued, busy, escaped = first_row, -WIDTH, 0, 0, 0

    while True:
        idle = ~busy & 0xFFFF
        while idle and row < last_row:
            if not queued:
                start += WIDTH
                if start == width - WIDTH:
                    row, start = row + 1, -WIDTH
                else:
                    queued = bits(unfinished(load(modes, row * (bands + 2) * width + start)))
                continue
            slot, column = lowest_bit(idle), start + lowest_bit(queued)
            idle, queued, busy = idle & idle - 1, queued & queued - 1, busy | 1 << slot
            at = row * (bands + 2) * width + column
            resumed = peek(modes, at) != PENDING
            poke(rows, slot, row)
            poke(columns, slot, column)
            poke(steps, slot, resumed)
            poke(ys, slot, ((top + row) << shift) + resumed * (int(peek(modes, at)) - MOVING))
            poke(xs, slot, ((left + column) << shift) + resumed * int(peek(modes, at + width)))
            for band in range(bands):
                own = peek(planes, (top + row) * stride + left + column + band * plane)
                poke(
                    centers,
                    band * WIDTH + slot,
                    peek(modes, at + (2 + band) * width) if resumed else own,
                )
        if not busy:
            return escaped

        y, x = load(ys, 0), load(xs, 0)
        y0, x0 = (y >> shift) - back, (x >> shift) - back
        outside = busy & bits(leaves(y0, x0, height, plane, side))
        busy &= ~outside
        escaped += outside != 0
        store(cells, 0, convert(y0, np.int64) * stride + convert(x0, np.int64))
        store(row_tables, 0, (y & fraction) * padded)
        store(column_tables, 0, (x & fraction) * padded)
        for quantity in range(bands + 3):
            store(window, quantity * WIDTH, splat(0, np.int32))

        for down in range(0, side, WIDTH):
            depth = min(WIDTH, side - down)
            for across in range(0, side, WIDTH):
                waiting = busy
                while waiting:
                    slot = lowest_bit(waiting)
                    waiting &= waiting - 1
                    at = peek(cells, slot) + down * stride + across
                    budget = (peek(row_tables, slot) + down) * WIDTH
                    cost = load(costs, peek(column_tables, slot) + across)
                    count, running = splat(0, np.int16), splat(0, np.int16)
                    for band in range(bands):
                        center = splat(peek(centers, band * WIDTH + slot), planes.dtype)
                        store(here, band * WIDTH, center)
                        store(sums, band * WIDTH, count)
                    for _ in range(depth):
                        limit = load(budgets, budget)
                        count += _add_inside(planes, at, here, cost, limit, gaps, sums, bands)
                        running += count  # Gives the sum of row numbers without a product.
                        at, budget = at + stride, budget + WIDTH
                    at = slot * WIDTH
                    store(partial, COUNT * BLOCK + at, count)
                    store(partial, ROWS * BLOCK + at, count * depth - running)
                    store(partial, COLUMNS * BLOCK + at, count * ramp(np.int16))
                    for band in range(bands):
                        store(partial, (VALUES + band) * BLOCK + at, load(sums, band * WIDTH))
                found = convert(totals(partial, COUNT * BLOCK), np.int32)
                for quantity in range(bands + 3):
                    more = convert(totals(partial, quantity * BLOCK), np.int32)
                    more += found * (down * (quantity == ROWS) + across * (quantity == COLUMNS))
                    store(window, quantity * WIDTH, load(window, quantity * WIDTH) + more)

        n = load(window, COUNT * WIDTH)
        offset = back << shift
        dy = _mean((load(window, ROWS * WIDTH) << shift) - ((y & fraction) + offset) * n, n)
        dx = _mean((load(window, COLUMNS * WIDTH) << shift) - ((x & fraction) + offset) * n, n)
        store(ys, 0, y + convert(dy, np.int32))
        store(xs, 0, x + convert(dx, np.int32))
        shifted = splat(0, np.float32)
        for band in range(bands):
            change = _mean(load(window, (VALUES + band) * WIDTH), n)
            store(centers, band * WIDTH, load(centers, band * WIDTH) + convert(change, np.int32))
            shifted += change * change
        store(steps, 0, load(steps, 0) + 1)
        ended = is_last_step(dy * dy + dx * dx, shifted, pitch) | (load(steps, 0) == MAX_STEPS)

        arrived = busy & bits(ended)
        busy &= ~arrived
        while arrived:
            slot = lowest_bit(arrived)
            arrived &= arrived - 1
            i, j = np.uint32(peek(rows, slot)), np.uint32(peek(columns, slot))
            modes[i, 0, j] = peek(ys, slot) - ((top + i) << shift)
            modes[i, 1, j] = peek(xs, slot) - ((left + j) << shift)
            for band in range(bands):
                modes[i, 2 + band, j] = peek(centers, band * WIDTH + slot)


@helper
def _mean(sums: Lanes, n: Lanes) -> Lanes:
    return rint(convert(sums, np.float32) / convert(where(n > 0, n, 1), np.float32))
