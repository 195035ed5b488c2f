"""Give the pixels of an anti-aliased or slightly blurred edge to its two sides."""

from typing import Any

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, Lanes, add_at, bits, lowest_bit, peek, poke, splat
from meanshift_cli.segmentation._climb import NO_DATA, UNIT
from meanshift_cli.segmentation._regions import load_floats

REACH = 3  # Pixels from a blended pixel to the two that stand for its sides.
CONTRAST = 2 * UNIT  # The least distance between the sides.
FLAT = 0.1  # A side changes by less than this share of the contrast in its next pixel,
STEP = 0.02  # and a blended pixel differs by more than this from both of its neighbors.
DETOUR = 1.15  # Blends made in sRGB or in linear light stay within this in Lab.


@helper
def is_blend(to_a: Any, to_b: Any, a_to_b: Any) -> Any:
    """Test whether a color lies between a and b, given the three squared distances.

    It does if the way from a to b through it is under DETOUR times the direct one.
    """
    slack = a_to_b * DETOUR**2 - to_a - to_b
    return (slack > 0) & (to_a * to_b * 4 < slack * slack)


@helper
def _squared_gap(modes: Array, a: int, b: int, bands: int) -> Lanes:
    squared = splat(0, np.float32)
    for band in range(bands):
        plane = (2 + band) * modes.shape[2]
        gap = load_floats(modes, a + plane) - load_floats(modes, b + plane)
        squared += gap * gap
    return squared


@helper
def _blended(modes: Array, at: int, step: int, bands: int) -> int:
    """Mark the lanes that lie on a slope, with only blends between them and two flat sides."""
    before, after = at - REACH * step, at + REACH * step
    contrast = _squared_gap(modes, before, after, bands)
    found = contrast > CONTRAST**2
    for way in range(-step, step + 1, 2 * step):
        if bits(found):
            side = at + REACH * way
            found &= _squared_gap(modes, side, side + way, bands) < contrast * FLAT**2
            found &= _squared_gap(modes, at, at + way, bands) > contrast * STEP**2
    for between in range(before + step, after, step):
        if bits(found):
            to_before = _squared_gap(modes, between, before, bands)
            found &= is_blend(to_before, _squared_gap(modes, between, after, bands), contrast)
    return bits(found)


@kernel
def sharpen(modes: Array, down: int, pixel: int, moves: Array, bands: int) -> None:
    """Give each blended pixel, and those between it and its nearer side, that side's mode.

    `down` is 1 to look along columns and 0 along rows. `modes` is as in `kernels.pieces`, and
    `pixel` is one pixel in the units of its positions. `moves` is room for a number per pixel.
    """
    height, quantities, stride = modes.shape
    step = quantities * stride if down else 1
    margin, count = REACH + 1, 0
    for row in range(margin * down, height - margin * down):
        for column in range(margin * (1 - down), stride - WIDTH - margin * (1 - down), WIDTH):
            at = row * quantities * stride + column
            found = _blended(modes, at, step, bands)
            if not found:
                continue
            to_before = _squared_gap(modes, at, at - REACH * step, bands)
            after_is_nearer = bits(_squared_gap(modes, at, at + REACH * step, bands) < to_before)
            while found:
                lane = lowest_bit(found)
                found &= found - 1
                poke(moves, count, (at + lane) << 1 | after_is_nearer >> lane & 1)
                count += _has_data(modes, at + lane, step, margin)

    for move in range(count):  # Only now, so that each test above saw the modes as they were.
        way = 1 if peek(moves, move) & 1 else -1
        side = (peek(moves, move) >> 1) + way * REACH * step
        for distance in range(1, REACH + 1):
            at = side - way * distance * step
            for plane in range(0, quantities * stride, stride):
                poke(modes, at + plane, peek(modes, side + plane))
            offset = at + (1 - down) * stride  # A mode's position is relative to its own pixel.
            add_at(modes, offset, way * distance * pixel)


@helper
def _has_data(modes: Array, at: int, step: int, margin: int) -> int:
    known = True
    for distance in range(-margin, margin + 1):
        known &= peek(modes, at + distance * step) != NO_DATA
    return known
