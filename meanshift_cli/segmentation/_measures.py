"""Add up what is known of each region."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek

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
