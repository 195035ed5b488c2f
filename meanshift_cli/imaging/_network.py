"""One layer of a small convolutional network."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, peek, store, where

RUN = 5  # Output pixels at a time. Their sums fill the registers of an AVX2 core.


@kernel
def convolve(
    source: Array, filters: Array, bias: Array, stride: int, floor: float, out: Array, width: int
) -> None:
    """Write max(bias + the correlation of `source` with `filters`, floor).

    A vector holds a group of 16 output channels of one pixel. Products and sums are not fused, so
    that every CPU gives the same bits.

    Parameters
    ----------
    source : (row, column, input channel) float32 array
        With a border of one pixel, and spare columns for a row that is rounded up to RUN.
    filters : (group, row, column, input channel, 16) float32 array
    bias : (output channel,) float32 array
    stride : int
    floor : float
        0 for a ReLU, or minus infinity for none.
    out : (row, column, output channel) float32 array
        With a border and spare columns too. Up to RUN - 1 columns past `width` are overwritten.
    width : int
        The number of output columns, without the border.
    """
    groups, size, _, inputs, _ = filters.shape
    height = out.shape[0] - 2
    taps = size * inputs  # The values under one row of a filter, which follow one another.
    sums = local(RUN, np.float32)
    for row in range(height):
        for column in range(0, width, RUN):
            for group in range(groups):
                for pixel in range(RUN):
                    store(sums, pixel * WIDTH, load(bias, group * WIDTH))

                for filter_row in range(size):
                    source_row = row * stride + filter_row
                    first_value = (source_row * source.shape[1] + column * stride) * inputs
                    first_tap = (group * size + filter_row) * size * inputs
                    for tap in range(taps):
                        weights = load(filters, (first_tap + tap) * WIDTH)
                        for pixel in range(RUN):
                            value = peek(source, first_value + pixel * stride * inputs + tap)
                            store(sums, pixel * WIDTH, load(sums, pixel * WIDTH) + weights * value)

                for pixel in range(RUN):
                    total = load(sums, pixel * WIDTH)
                    out_pixel = (row + 1) * out.shape[1] + column + 1 + pixel
                    target = (out_pixel * groups + group) * WIDTH
                    store(out, target, where(total > floor, total, floor))
