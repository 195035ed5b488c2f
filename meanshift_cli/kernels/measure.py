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
def touching(labels: Array, areas: Array, pairs: Array) -> int:
    """Count areas, list low << 32 | high for pixel edges between regions, and return their number.

    The last row and column of `labels` belong to the next blocks.
    """
    height, stride = labels.shape
    count = 0
    for row in range(height - 1):
        run = 0
        for at in range(row * stride, (row + 1) * stride - 1):
            a, right, below = peek(labels, at), peek(labels, at + 1), peek(labels, at + stride)
            run += 1
            if a != right or a != below or at == (row + 1) * stride - 2:
                poke(areas, a, peek(areas, a) + run)
                run = 0
                for b in (right, below):
                    poke(pairs, count, min(a, b) << 32 | max(a, b))
                    count += (a != b) & (a != 0) & (b != 0)
    return count
