"""Add up what is known of each region."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek

# The columns of `shapes`, and how many there are.
AREA, ROW_SUM, COLUMN_SUM, TOP, LEFT, BOTTOM, RIGHT, PERIMETER, N_SHAPE_COLUMNS = range(9)
# The `moments` of a band. Sums are of differences from the region's first value, its ORIGIN, so
# that the variance of large, nearly equal values does not cancel away.
ORIGIN, SUM, SQUARES, N_MOMENTS = range(4)


@kernel
def measure_block(
    labels: Array, values: Array, top: int, left: int, shapes: Array, moments: Array, bands: int
) -> None:
    """Add a block of pixels to the measures of their regions, a run of one label at a time.

    Parameters
    ----------
    labels : (row + 2, column + 2) int array
        With a margin of one pixel.
    values : (row, column, band) array
    top, left : int
        Where the block lies in the image.
    shapes : (region, N_SHAPE_COLUMNS) int64 array
    moments : (region, N_MOMENTS, band) float64 array
        Both start as zeros before the first block.
    bands : int
    """
    height, width, _ = values.shape
    stride = width + 2
    for row in range(height):
        line = (row + 1) * stride + 1
        start = 0
        while start < width:
            label = peek(labels, line + start)
            end = start + 1
            while end < width and peek(labels, line + end) == label:
                end += 1
            length = end - start

            differs_left = peek(labels, line + start - 1) != label
            differs_right = peek(labels, line + end) != label
            perimeter = differs_left + differs_right
            for at in range(line + start, line + end):
                differs_above = peek(labels, at - stride) != label
                differs_below = peek(labels, at + stride) != label
                perimeter += differs_above + differs_below

            is_first_run = shapes[label, AREA] == 0
            y, x = top + row, left + start
            shapes[label, AREA] += length
            shapes[label, ROW_SUM] += length * y
            shapes[label, COLUMN_SUM] += length * x + length * (length - 1) // 2
            shapes[label, TOP] = y if is_first_run else min(y, shapes[label, TOP])
            shapes[label, LEFT] = x if is_first_run else min(x, shapes[label, LEFT])
            shapes[label, BOTTOM] = max(y + 1, shapes[label, BOTTOM])
            shapes[label, RIGHT] = max(x + length, shapes[label, RIGHT])
            shapes[label, PERIMETER] += perimeter

            for band in range(bands):
                first_value = (row * width + start) * bands + band
                if is_first_run:
                    moments[label, ORIGIN, band] = peek(values, first_value)
                origin = moments[label, ORIGIN, band]
                total = 0.0
                squares = 0.0
                for pixel in range(length):
                    gap = peek(values, first_value + pixel * bands) - origin
                    total += gap
                    squares += gap * gap
                moments[label, SUM, band] += total
                moments[label, SQUARES, band] += squares
            start = end
