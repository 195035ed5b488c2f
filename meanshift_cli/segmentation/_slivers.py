"""Give the pixels of an anti-aliased or slightly blurred edge to its two sides.

A pixel is tested with the MARGIN pixels to either side of it, along its row or its column:

    flat  side  .  .  pixel  .  .  side  flat

`modes` is (row, quantity, column), as its module lays it out.
"""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import (
    WIDTH,
    Lanes,
    add_at,
    bits,
    load,
    lowest_bit,
    peek,
    poke,
    splat,
    store,
)
from meanshift_cli.segmentation._pieces import ACROSS, DOWN
from meanshift_cli.segmentation.modes import FIRST_BAND, NO_DATA, UNIT, load_floats

REACH = 3  # Pixels from a blended pixel to the two that stand for its sides.
MARGIN = REACH + 1  # One more shows whether a side is flat.
# The next three were tuned on BSDS500's train split and on drawn images.
MIN_CONTRAST = 2 * UNIT  # The least distance between the sides.
FLAT = 0.1  # A side changes by less than this share of the contrast in its next pixel,
SLOPE = 0.02  # and a blended pixel differs by more than this share from both of its neighbors.
DETOUR = 1.15  # Blends made in sRGB or in linear light stay within this in Lab.


@helper
def is_blend(to_a: Any, to_b: Any, a_to_b: Any) -> Any:
    """Test whether a color lies between a and b, given the three squared distances.

    It does if sqrt(to_a) + sqrt(to_b) < DETOUR sqrt(a_to_b). Squaring that twice leaves no root.
    """
    slack = a_to_b * (DETOUR * DETOUR) - to_a - to_b
    return (slack > 0) & (to_a * to_b * 4 < slack * slack)


@helper
def _squared_gap(modes: Array, a: int, b: int, bands: int) -> Lanes:
    """Return the squared distances in color between the 16 modes from a on and those from b on."""
    squared = splat(0, np.float32)
    for band in range(bands):
        plane = (FIRST_BAND + band) * modes.shape[2]
        gap = load_floats(modes, a + plane) - load_floats(modes, b + plane)
        squared += gap * gap
    return squared


@helper
def _find_blended(modes: Array, at: int, step: int, bands: int) -> int:
    """Return a bit for each of 16 pixels on a slope, with only blends up to two flat sides."""
    before = at - REACH * step
    after = at + REACH * step
    contrast = _squared_gap(modes, before, after, bands)
    blended = contrast > MIN_CONTRAST * MIN_CONTRAST
    for outward in range(-step, step + 1, 2 * step):  # Back, and then forward.
        if bits(blended):
            side = at + REACH * outward
            blended &= _squared_gap(modes, side, side + outward, bands) < contrast * (FLAT * FLAT)
            blended &= _squared_gap(modes, at, at + outward, bands) > contrast * (SLOPE * SLOPE)
    for between in range(before + step, after, step):
        if bits(blended):
            to_before = _squared_gap(modes, between, before, bands)
            to_after = _squared_gap(modes, between, after, bands)
            blended &= is_blend(to_before, to_after, contrast)
    return bits(blended)


@helper
def _all_have_data(modes: Array, at: int, step: int) -> int:
    """Tell whether a pixel and all those that it is tested with hold data."""
    have_data = True
    for distance in range(-MARGIN, MARGIN + 1):
        have_data &= peek(modes, at + distance * step) != NO_DATA
    return have_data


@helper
def _sharpen_along(
    modes: Array, direction: int, steps_per_pixel: int, moves: Array, bands: int
) -> None:
    """Give each blended pixel, and those between it and its nearer side, that side's mode.

    Parameters
    ----------
    modes : (row, quantity, column) array
    direction : {ACROSS, DOWN}
        Whether to look along rows or along columns.
    steps_per_pixel : int
        One pixel, in the units of a mode's position.
    moves : (row * column,) int64 array
        Scratch space. A move is twice a pixel's flat index, plus 1 if it goes to the side after it.
    bands : int
    """
    height, quantities, stride = modes.shape
    down, across = direction, 1 - direction
    step = quantities * stride if down else 1

    n_moves = 0
    for row in range(MARGIN * down, height - MARGIN * down):
        for column in range(MARGIN * across, stride - WIDTH - MARGIN * across, WIDTH):
            at = row * quantities * stride + column
            blended = _find_blended(modes, at, step, bands)
            if not blended:
                continue
            to_before = _squared_gap(modes, at, at - REACH * step, bands)
            to_after = _squared_gap(modes, at, at + REACH * step, bands)
            after_is_nearer = bits(to_after < to_before)
            while blended:
                lane = lowest_bit(blended)
                blended &= blended - 1
                goes_after = (after_is_nearer >> lane) & 1
                poke(moves, n_moves, ((at + lane) << 1) | goes_after)
                n_moves += _all_have_data(modes, at + lane, step)  # Or else it is overwritten.

    # The moves come last, so that each test above saw the modes as they were.
    for index in range(n_moves):
        move = peek(moves, index)
        sign = 1 if move & 1 else -1
        side = (move >> 1) + sign * REACH * step
        for distance in range(1, REACH + 1):
            at = side - sign * distance * step
            for plane in range(0, quantities * stride, stride):
                poke(modes, at + plane, peek(modes, side + plane))
            # A mode's position is an offset from its own pixel: its row offset, or the next plane.
            add_at(modes, at + across * stride, sign * distance * steps_per_pixel)


@kernel
def sharpen(
    source: Array,
    top: int,
    left: int,
    width: int,
    steps_per_pixel: int,
    moves: Array,
    modes: Array,
    bands: int,
) -> None:
    """Copy a rectangle of modes, and share out its blended pixels along rows and then columns.

    Parameters
    ----------
    source : (row, quantity, column) array
    top, left, width : int
        The rectangle in `source`. It is as high as `modes`.
    steps_per_pixel, moves
        As for `_sharpen_along`.
    modes : (row, quantity, column) array
        Gets the result, and NO_DATA in its spare columns.
    bands : int
    """
    height, quantities, stride = modes.shape
    for line in range(height * quantities):
        first = (top * quantities + line) * source.shape[2] + left
        for column in range(0, width, WIDTH):
            store(modes, line * stride + column, load(source, first + column))
        for column in range(width, stride):
            poke(modes, line * stride + column, NO_DATA)
    for direction in range(ACROSS, DOWN + 1):
        _sharpen_along(modes, direction, steps_per_pixel, moves, bands)
