"""One layer of a small convolutional network."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, peek, store, where

RUN = 5  # Output pixels at a time. Their sums fill the registers of an AVX2 core.


@kernel
def convolve(
    source: Array, weights: Array, bias: Array, stride: int, floor: float, out: Array, width: int
) -> None:
    """Write max(convolution + bias, floor) into the first `width` columns of `out`.

    `source` and `out` are (row, column, channel) with a border of one pixel, and spare columns so
    that `width` can be rounded up to RUN. `weights` is (16 outputs, row, column, input, output).
    Products and sums are not fused, so that every CPU gives the same bits.
    """
    groups, size, _, inputs, _ = weights.shape
    sums = local(RUN, np.float32)
    for row in range(out.shape[0] - 2):
        for column in range(0, width, RUN):
            for group in range(groups):
                for pixel in range(RUN):
                    store(sums, pixel * WIDTH, load(bias, group * WIDTH))
                for down in range(size):
                    at = ((row * stride + down) * source.shape[1] + column * stride) * inputs
                    taps = (group * size + down) * size * inputs
                    for tap in range(size * inputs):
                        weight = load(weights, (taps + tap) * WIDTH)
                        for pixel in range(RUN):
                            value = peek(source, at + pixel * stride * inputs + tap)
                            store(sums, pixel * WIDTH, load(sums, pixel * WIDTH) + weight * value)
                for pixel in range(RUN):
                    total = load(sums, pixel * WIDTH)
                    to = (((row + 1) * out.shape[1] + column + 1 + pixel) * groups + group) * WIDTH
                    store(out, to, where(total > floor, total, floor))
