"""Squared distances |X_θ(s) − X_j(s)|² between an anchor θ and windows j, sixteen at a time."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, Lanes, convert, load, peek, splat, store


@kernel
def pixel_distances(anchor: Array, stack: Array, scale: float, out: Array) -> None:
    """Find the squared distance at each pixel, times `scale`.

    Parameters
    ----------
    anchor : (pixel, channel) uint8
    stack : (pixel, channel, window) uint8
        A whole number of vectors of windows.
    scale : float
    out : (pixel, window) float32
    """
    n_pixels, _, n_windows = stack.shape
    for pixel in range(n_pixels):
        for first in range(0, n_windows, WIDTH):
            distances = convert(_squared_distances(anchor, stack, pixel, first), np.float32)
            store(out, pixel * n_windows + first, distances * scale)


@kernel
def add_part_distances(anchor: Array, stack: Array, parts: Array, sums: Array) -> None:
    """Add the squared distance at each pixel to the sum of that pixel's part.

    Parameters
    ----------
    anchor : (pixel, channel) uint8
    stack : (pixel, channel, window) uint8
        A whole number of vectors of windows.
    parts : (pixel,) uint8
    sums : (part, window) int64
    """
    n_pixels, _, n_windows = stack.shape
    for pixel in range(n_pixels):
        part_start = np.int64(peek(parts, pixel)) * n_windows
        for first in range(0, n_windows, WIDTH):
            distances = convert(_squared_distances(anchor, stack, pixel, first), np.int64)
            at = part_start + first
            store(sums, at, load(sums, at) + distances)


@helper
def _squared_distances(anchor: Array, stack: Array, pixel: int, first: int) -> Lanes:
    """Compare one pixel of the anchor with that of the windows from `first` on, as int32."""
    _, n_channels, n_windows = stack.shape
    squares = splat(0, np.int32)
    for at in range(pixel * n_channels, (pixel + 1) * n_channels):
        values = convert(load(stack, at * n_windows + first), np.int32)
        differences = values - np.int32(peek(anchor, at))
        squares += differences * differences
    return squares
