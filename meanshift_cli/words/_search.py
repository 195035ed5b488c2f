"""The means behind an image's layout. Users' indexes hold them, so their values must not change."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek


@kernel
def cell_means(gray: Array, column_sums: Array, out: Array) -> None:
    """Find the mean of each cell of an even grid, with halves rounded up.

    Parameters
    ----------
    gray : (y, x) uint8
        At least as high and wide as `out`.
    column_sums : (x,) int32
        Scratch.
    out : (side, side) uint8
    """
    height, width = gray.shape
    side = len(out)
    for row in range(side):
        top = row * height // side
        bottom = (row + 1) * height // side
        for x in range(width):
            column_sums[x] = 0
        for y in range(top, bottom):
            for x in range(width):
                column_sums[x] += peek(gray, y * width + x)

        for column in range(side):
            left = column * width // side
            right = (column + 1) * width // side
            cell_sum = 0
            for x in range(left, right):
                cell_sum += peek(column_sums, x)
            area = (bottom - top) * (right - left)
            out[row, column] = cell_sum / area + 0.5
