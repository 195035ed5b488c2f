"""Add up what is known of each region, and find which regions touch."""

from meanshift_cli.kernels.lanes import Array, peek, poke
from meanshift_cli.kernels.native import kernel

AREA, ROW_SUM, COLUMN_SUM, TOP, LEFT, BOTTOM, RIGHT, PERIMETER = range(8)
ORIGIN, SUM, SQUARES = range(3)


@kernel
def measure_block(
    labels: Array, values: Array, top: int, left: int, shapes: Array, moments: Array, bands: int
) -> None:
    """Add a block at (top, left) to each region's `shapes` row and (moment, band) `moments`.

    `labels` has a margin of one pixel. Sums are of differences from a region's first value, so
    that the variance of large, nearly equal values does not cancel away.
    """
    height, width, _ = values.shape
    stride = width + 2
    for row in range(height):
        line, start = (row + 1) * stride + 1, 0
        while start < width:
            label, end = peek(labels, line + start), start + 1
            while end < width and peek(labels, line + end) == label:
                end += 1
            sides = (peek(labels, line + start - 1) != label) + (peek(labels, line + end) != label)
            for at in range(line + start, line + end):
                sides += (peek(labels, at - stride) != label) + (peek(labels, at + stride) != label)
            fresh, run = shapes[label, AREA] == 0, end - start
            y, x = top + row, left + start
            shapes[label, AREA] += run
            shapes[label, ROW_SUM] += run * y
            shapes[label, COLUMN_SUM] += run * x + run * (run - 1) // 2
            shapes[label, TOP] = y if fresh else min(y, shapes[label, TOP])
            shapes[label, LEFT] = x if fresh else min(x, shapes[label, LEFT])
            shapes[label, BOTTOM] = max(y + 1, shapes[label, BOTTOM])
            shapes[label, RIGHT] = max(x + run, shapes[label, RIGHT])
            shapes[label, PERIMETER] += sides
            for band in range(bands):
                first = (row * width + start) * bands + band
                if fresh:
                    moments[label, ORIGIN, band] = peek(values, first)
                origin, total, squares = moments[label, ORIGIN, band], 0.0, 0.0
                for i in range(run):
                    gap = peek(values, first + i * bands) - origin
                    total, squares = total + gap, squares + gap * gap
                moments[label, SUM, band] += total
                moments[label, SQUARES, band] += squares
            start = end


@kernel
def touching(labels: Array, height: int, width: int, pairs: Array) -> int:
    """List low << 32 | high for each pixel edge between two regions, and return their number.

    The pixels are the first `height` by `width`; `labels` has one more row and column.
    """
    count = 0
    for row in range(height):
        for at in range(row * (width + 1), row * (width + 1) + width):
            a = peek(labels, at)
            for b in (peek(labels, at + 1), peek(labels, at + width + 1)):
                if a != b and a != 0 and b != 0:
                    poke(pairs, count, min(a, b) << 32 | max(a, b))
                    count += 1
    return count
