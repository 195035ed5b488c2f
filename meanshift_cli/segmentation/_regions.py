"""From the modes of one block to its pieces: their labels, mean colors and shared borders.

`modes` is (row, 2 + band, column), as `kernels.climb` lays it out, with at least 16 spare columns
of NO_DATA. `labels` is (row, column) and as wide as `modes`.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    add_at,
    bits,
    convert,
    load,
    lowest_bit,
    peek,
    poke,
    rint,
    splat,
    store,
    total,
    where,
)
from meanshift_cli.segmentation._climb import NO_DATA, UNIT
from meanshift_cli.segmentation._graph import set_edge
from meanshift_cli.segmentation._union_find import unite

CLOSE = UNIT**2 / 24  # The squared distance under which two modes count as one.
ALL_LANES = (1 << WIDTH) - 1
LAST_LANE = 1 << WIDTH - 1


@helper
def load_floats(modes: Array, at: int) -> Lanes:
    """Load sixteen fixed-point values as float32."""
    return convert(load(modes, at), np.float32)


@helper
def _same_piece(
    modes: Array, at: int, down: int, pixel: int, pitch: float, per_cell: float, bands: int
) -> int:
    """Mark the lanes whose mode is close to, and in the lattice cell of, that of their neighbor.

    The neighbor is the pixel below if `down` is 1, and the pixel to the right if it is 0.
    """
    stride = modes.shape[2]
    other = at + down * (bands + 2) * stride + (1 - down)
    same = (load(modes, at) != NO_DATA) & (load(modes, other) != NO_DATA)
    dy = load_floats(modes, other) - load_floats(modes, at) + down * pixel
    dx = load_floats(modes, other + stride) - load_floats(modes, at + stride) + (1 - down) * pixel
    squared = (dy * dy + dx * dx) * pitch
    for band in range(bands):
        own = load_floats(modes, at + (2 + band) * stride)
        theirs = load_floats(modes, other + (2 + band) * stride)
        squared += (own - theirs) * (own - theirs)
        same &= rint(own * per_cell) == rint(theirs * per_cell)
    return bits(same & (squared < CLOSE))


@kernel
def label_runs(
    modes: Array,
    pixel: int,
    pitch: float,
    per_cell: float,
    labels: Array,
    parents: Array,
    bands: int,
) -> int:
    """Number each row's runs of one piece from 1, and unite those that touch in `parents`.

    Return one more than the last number. No-data gets 0. A mode's position has `pixel` steps to a
    pixel, and `pitch` converts its square to the units of CLOSE. A cell is 1 / `per_cell` wide.
    """
    height, quantities, stride = modes.shape
    run = 0
    parents[0] = 0
    for row in range(height):
        carry = 0
        for column in range(0, stride - WIDTH, WIDTH):
            at, here = row * quantities * stride + column, row * stride + column
            has_data = load(modes, at) != NO_DATA
            right = _same_piece(modes, at, 0, pixel, pitch, per_cell, bands)
            starts = bits(has_data) & ~(right << 1 | carry)
            carry = right >> WIDTH - 1
            if starts:
                for lane in range(WIDTH):
                    poke(parents, run + 1, run + 1)
                    run += starts >> lane & 1
                    poke(labels, here + lane, run)
                store(labels, here, where(has_data, load(labels, here), 0))
            else:
                store(labels, here, where(has_data, splat(run, np.int32), 0))
            if row == 0:
                continue
            above = here - stride
            up = _same_piece(modes, at - quantities * stride, 1, pixel, pitch, per_cell, bands)
            # Of the pixels that link the same two runs, only the last is needed.
            up &= ~(up >> 1 & right & bits(load(labels, above) == load(labels, above + 1)))
            while up:
                lane = lowest_bit(up)
                up &= up - 1
                unite(parents, peek(labels, here + lane), peek(labels, above + lane))
        store(labels, (row + 1) * stride - WIDTH, splat(0, np.int32))
    return run + 1


@kernel
def sum_pieces(modes: Array, pieces: Array, labels: Array, sums: Array, bands: int) -> None:
    """Replace each run's label by its entry in `pieces`, and add up the pieces' rows of `sums`.

    A row has the sum of the modes in each band, and then the number of pixels.
    """
    height, quantities, stride = modes.shape
    for row in range(height):
        for column in range(0, stride - WIDTH, WIDTH):
            at, here = (row * quantities + 2) * stride + column, row * stride + column
            if bits(load(labels, here) == peek(labels, here)) == ALL_LANES:
                piece = peek(pieces, peek(labels, here))
                store(labels, here, splat(piece, np.int32))
                for band in range(bands):
                    values = convert(load(modes, at + band * stride), np.int64)
                    add_at(sums, piece * (bands + 1) + band, total(values))
                add_at(sums, piece * (bands + 1) + bands, WIDTH)
                continue
            for lane in range(WIDTH):
                piece = peek(pieces, peek(labels, here + lane))
                poke(labels, here + lane, piece)
                for band in range(bands):
                    add_at(sums, piece * (bands + 1) + band, peek(modes, at + band * stride + lane))
                add_at(sums, piece * (bands + 1) + bands, 1)


@kernel
def list_borders(labels: Array, edges: Array) -> int:
    """List stretches of border as (label, label, length) rows of `edges`. Return their number."""
    height, stride = labels.shape
    count = 0
    for row in range(height):
        step = stride if row + 1 < height else 0
        for here in range(row * stride, (row + 1) * stride - WIDTH, WIDTH):
            own, below = load(labels, here), load(labels, here + step)
            ends = bits((own != load(labels, here + 1)) | (below != load(labels, here + step + 1)))
            ends |= bits(own != below) & LAST_LANE
            previous = -1
            while ends:
                lane = lowest_bit(ends)
                ends &= ends - 1
                label = peek(labels, here + lane)
                count += _write_edge(edges, count, label, peek(labels, here + lane + 1), 1)
                lower = peek(labels, here + lane + step)
                count += _write_edge(edges, count, label, lower, lane - previous)
                previous = lane
    return count


@helper
def _write_edge(edges: Array, row: int, a: int, b: int, length: int) -> int:
    """Write a row without a branch, and tell whether it is one to keep."""
    set_edge(edges, row, a, b, length)
    return a != b


@kernel
def first_pixels(labels: Array, firsts: Array) -> None:
    """Find where each label first appears, given that they appear in rising order from 1."""
    wanted = 1
    for at in range(labels.size):
        if peek(labels, at) == wanted:
            poke(firsts, wanted, at)
            wanted += 1
