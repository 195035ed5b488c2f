"""Squared distances between one window and a stack of windows, sixteen of the stack at a time.

anchor: uint8 (pixel, channel). stack: uint8 (pixel, channel, window), a multiple of 16 windows.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, Lanes, convert, load, peek, splat, store


@kernel
def pixel_distances(anchor: Array, stack: Array, scale: float, out: Array) -> None:
    """Fill float32 `out` (pixel, window) with each pixel's distance, times `scale`."""
    pixels, _, windows = stack.shape
    for pixel in range(pixels):
        for first in range(0, windows, WIDTH):
            found = convert(_distance(anchor, stack, pixel, first), np.float32)
            store(out, pixel * windows + first, found * scale)


@kernel
def part_distances(anchor: Array, stack: Array, parts: Array, out: Array) -> None:
    """Add each pixel's distance to its part's row of int64 `out` (part, window)."""
    pixels, _, windows = stack.shape
    for pixel in range(pixels):
        row = np.int64(peek(parts, pixel)) * windows
        for first in range(0, windows, WIDTH):
            found = convert(_distance(anchor, stack, pixel, first), np.int64)
            store(out, row + first, load(out, row + first) + found)


@helper
def _distance(anchor: Array, stack: Array, pixel: int, first: int) -> Lanes:
    _, channels, windows = stack.shape
    found = splat(0, np.int32)
    for at in range(pixel * channels, (pixel + 1) * channels):
        gap = convert(load(stack, at * windows + first), np.int32) - np.int32(peek(anchor, at))
        found += gap * gap
    return found
