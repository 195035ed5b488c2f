"""Carry labels from a small copy of an image to its full size, along the full image's edges."""

import math

import numpy as np

from meanshift_cli.kernels.lanes import (
    WIDTH,
    Array,
    Lanes,
    bits,
    convert,
    load,
    local,
    lowest_bit,
    peek,
    ramp,
    splat,
    total,
    where,
)
from meanshift_cli.kernels.native import helper, kernel

MARGIN = 2  # Of the small arrays, which have label 0 there.
TOLERANCE = 1 / 8**2  # A difference of 8, with black to white as 100, cuts a vote to a quarter.


@kernel
def vote(bands: Array, ys: Array, xs: Array, small: Array, labels: Array, out: Array) -> None:
    """Write each pixel's label to out[row, 2, column], by a vote of the 4x4 small pixels around it.

    A vote falls with distance and with the difference between `bands` and `small`, both
    (row, column, band). `ys` and `xs` place the pixels in the small image, margin included.
    """
    height, width, count = bands.shape
    near, colors = local(1, np.int32), local(count, np.float32)
    downs = convert(ramp(np.int32) >> 2, np.float32)
    acrosses = convert(ramp(np.int32) & 3, np.float32)
    top = 0
    while top < height:
        bottom, left, y = _run_end(ys, top), 0, math.floor(ys[top]) - 1
        while left < width:
            right, x = _run_end(xs, left), math.floor(xs[left]) - 1
            for lane in range(WIDTH):
                near[lane] = labels[y + lane // 4, x + lane % 4]
                for band in range(count):
                    colors[band * WIDTH + lane] = small[y + lane // 4, x + lane % 4, band]
            voters = load(near, 0)
            unanimous = not bits(voters != near[5])
            for row in range(top, bottom):
                tall = _bump(downs - (ys[row] - y))
                for column in range(left, right):
                    winner = near[5]
                    if not unanimous:
                        apart = splat(1, np.float32)
                        for band in range(count):
                            gap = load(colors, band * WIDTH) - bands[row, column, band]
                            apart += gap * gap * TOLERANCE
                        votes = tall * _bump(acrosses - (xs[column] - x)) / (apart * apart)
                        uncounted, most = bits(voters != 0), -1.0
                        while uncounted:
                            label = peek(near, lowest_bit(uncounted))
                            uncounted &= ~bits(voters == label)
                            tally = total(where(voters == label, votes, 0))
                            if not tally <= most:  # Also true of NaN, so that someone wins.
                                winner, most = label, tally
                    out[row, 2, column] = winner
            left = right
        top = bottom


@helper
def _run_end(places: Array, start: int) -> int:
    end = start + 1
    while end < len(places) and math.floor(places[end]) == math.floor(places[start]):
        end += 1
    return end


@helper
def _bump(offsets: Lanes) -> Lanes:
    rest = 4 - offsets * offsets
    return rest * rest * rest
