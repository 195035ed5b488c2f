"""From the modes of one block to its pieces: their labels, mean colors and shared borders.

`modes` is (row, quantity, column), as its module lays it out, and its spare columns are NO_DATA.
`labels` is (row, column) int32, and as wide as `modes`. A run is a stretch of one piece in a row.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    ALL_LANES,
    WIDTH,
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
from meanshift_cli.segmentation._edges import set_edge
from meanshift_cli.segmentation._union_find import unite
from meanshift_cli.segmentation.modes import FIRST_BAND, NO_DATA, UNIT, load_floats

CLOSE = UNIT**2 / 24  # The squared distance under which two modes count as one: 0.2 radii, tuned.
LAST_LANE = 1 << (WIDTH - 1)
ACROSS, DOWN = 0, 1  # Directions. Each is the number of rows in a step of one pixel.


@helper
def _same_piece(
    modes: Array,
    at: int,
    direction: int,
    steps_per_pixel: int,
    position_weight: float,
    cells_per_step: float,
    bands: int,
) -> int:
    """Return a bit for each of 16 pixels that is in one piece with the next, ACROSS or DOWN.

    Two pixels are in one piece if their modes are CLOSE and lie in one cell of the lattice.
    """
    stride = modes.shape[2]
    down, across = direction, 1 - direction
    other = at + down * (bands + FIRST_BAND) * stride + across
    same = (load(modes, at) != NO_DATA) & (load(modes, other) != NO_DATA)
    # Each mode's position is an offset from its own pixel, and those are one pixel apart.
    dy = load_floats(modes, other) - load_floats(modes, at)
    dy += down * steps_per_pixel
    dx = load_floats(modes, other + stride) - load_floats(modes, at + stride)
    dx += across * steps_per_pixel
    squared = (dy * dy + dx * dx) * position_weight
    for band in range(bands):
        own = load_floats(modes, at + (FIRST_BAND + band) * stride)
        theirs = load_floats(modes, other + (FIRST_BAND + band) * stride)
        squared += (own - theirs) * (own - theirs)
        same &= rint(own * cells_per_step) == rint(theirs * cells_per_step)
    return bits(same & (squared < CLOSE))


@kernel
def label_runs(
    modes: Array,
    steps_per_pixel: int,
    position_weight: float,
    cells_per_step: float,
    labels: Array,
    parents: Array,
    bands: int,
) -> int:
    """Number the runs from 1, and unite those that are in one piece with a run above them.

    Parameters
    ----------
    modes : (row, quantity, column) array
    steps_per_pixel : int
        One pixel, in the units of a mode's position.
    position_weight : float
        Converts a squared distance in those units to the units of CLOSE.
    cells_per_step : float
        Converts a mode's band to cells of the lattice.
    labels : (row, column) array
        Gets each pixel's run, or 0 for no-data.
    parents : (labels.size,) int array
        Gets the disjoint sets of runs.
    bands : int

    Returns
    -------
    int
        One more than the number of the last run.
    """
    height, quantities, stride = modes.shape
    run = 0
    parents[0] = 0
    for row in range(height):
        carry = 0  # Whether the last vector's run goes on into this one.
        for column in range(0, stride - WIDTH, WIDTH):
            mode = row * quantities * stride + column
            here = row * stride + column
            has_data = load(modes, mode) != NO_DATA
            joins_right = _same_piece(
                modes, mode, ACROSS, steps_per_pixel, position_weight, cells_per_step, bands
            )
            joins_left = (joins_right << 1) | carry
            carry = joins_right >> (WIDTH - 1)
            starts_run = bits(has_data) & ~joins_left
            if starts_run:
                for lane in range(WIDTH):
                    poke(parents, run + 1, run + 1)  # In case a run starts, to spare a branch.
                    run += (starts_run >> lane) & 1
                    poke(labels, here + lane, run)
                store(labels, here, where(has_data, load(labels, here), 0))
            else:
                store(labels, here, where(has_data, splat(run, np.int32), 0))
            if row == 0:
                continue

            above = here - stride
            mode_above = mode - quantities * stride
            joins_up = _same_piece(
                modes, mode_above, DOWN, steps_per_pixel, position_weight, cells_per_step, bands
            )
            # Of the pixels that link the same two runs, only the last is needed.
            above_joins_right = bits(load(labels, above) == load(labels, above + 1))
            next_links_them = (joins_up >> 1) & joins_right & above_joins_right
            links = joins_up & ~next_links_them
            while links:
                lane = lowest_bit(links)
                links &= links - 1
                unite(parents, peek(labels, here + lane), peek(labels, above + lane))
        store(labels, (row + 1) * stride - WIDTH, splat(0, np.int32))  # The spare columns.
    return run + 1


@kernel
def sum_pieces(
    modes: Array,
    piece_of_run: Array,
    labels: Array,
    sums: Array,
    sizes: Array,
    means: Array,
    bands: int,
) -> None:
    """Relabel runs as pieces, and find the size and the mean mode of each piece.

    Parameters
    ----------
    modes : (row, quantity, column) array
    piece_of_run : (run,) int array
    labels : (row, column) array
        Each pixel's run, which becomes its piece.
    sums : (piece, bands + 1) int64 array
        Scratch space, which starts as zeros: the sum of each band, and then the number of pixels.
    sizes, means : arrays
        Get those of a `RegionGraph`.
    bands : int
    """
    height, quantities, stride = modes.shape
    for row in range(height):
        for column in range(0, stride - WIDTH, WIDTH):
            first_band = (row * quantities + FIRST_BAND) * stride + column
            here = row * stride + column
            is_one_run = bits(load(labels, here) == peek(labels, here)) == ALL_LANES
            if is_one_run:
                piece = peek(piece_of_run, peek(labels, here))
                store(labels, here, splat(piece, np.int32))
                own_sums = piece * (bands + 1)
                for band in range(bands):
                    values = convert(load(modes, first_band + band * stride), np.int64)
                    add_at(sums, own_sums + band, total(values))
                add_at(sums, own_sums + bands, WIDTH)
                continue
            for lane in range(WIDTH):
                piece = peek(piece_of_run, peek(labels, here + lane))
                poke(labels, here + lane, piece)
                own_sums = piece * (bands + 1)
                for band in range(bands):
                    add_at(sums, own_sums + band, peek(modes, first_band + band * stride + lane))
                add_at(sums, own_sums + bands, 1)

    for quantity in range(bands + 1):
        poke(sums, quantity, 0)  # No-data has no size and no mean.
    for piece in range(len(sizes)):
        size = peek(sums, piece * (bands + 1) + bands)
        poke(sizes, piece, size)
        divisor = np.float32(UNIT * size if size else 1)
        for band in range(bands):
            band_sum = np.float32(peek(sums, piece * (bands + 1) + band))
            poke(means, piece * bands + band, band_sum / divisor)


@helper
def _write_border(edges: Array, row: int, a: int, b: int, length: int) -> int:
    """Write a row without a branch, and tell whether it is a border, and so one to keep."""
    set_edge(edges, row, a, b, length)
    return a != b


@kernel
def list_borders(labels: Array, edges: Array) -> int:
    """List the borders between pieces, and return the number of rows that this took.

    Rows of pixels are cut into stretches, along which neither the label nor the one below it
    changes. Each has a border of length 1 on its right, and one of its own length below.

    Parameters
    ----------
    labels : (row, column) array
    edges : (2 * stretch, 3) int array
        Gets (label, label, length) rows. A pair may have many, and either label may be 0.
    """
    height, stride = labels.shape
    n_edges = 0
    for row in range(height):
        down = stride if row + 1 < height else 0  # The last row meets itself, and so no border.
        for here in range(row * stride, (row + 1) * stride - WIDTH, WIDTH):
            own = load(labels, here)
            below = load(labels, here + down)
            own_changes = own != load(labels, here + 1)
            below_changes = below != load(labels, here + down + 1)
            ends = bits(own_changes | below_changes)
            ends |= bits(own != below) & LAST_LANE  # The end of the vector cuts a border too.
            previous_end = -1
            while ends:
                end = lowest_bit(ends)
                ends &= ends - 1
                label = peek(labels, here + end)
                right = peek(labels, here + end + 1)
                n_edges += _write_border(edges, n_edges, label, right, 1)
                lower = peek(labels, here + end + down)
                n_edges += _write_border(edges, n_edges, label, lower, end - previous_end)
                previous_end = end
    return n_edges
