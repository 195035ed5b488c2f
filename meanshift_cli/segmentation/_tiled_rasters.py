"""Translate labels through a table."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek, poke


@kernel
def remap(
    labels: Array,
    top: int,
    left: int,
    table: Array,
    out: Array,
    out_top: int,
    out_left: int,
    height: int,
    width: int,
) -> None:
    """Copy a rectangle from `labels` to `out`, writing table[label] for each label.

    Parameters
    ----------
    labels : (row, column) int array
    top, left : int
        The rectangle's corner in `labels`.
    table : (label,) int array
    out : (row, column) int array
    out_top, out_left : int
        Its corner in `out`.
    height, width : int
    """
    for row in range(height):
        source = (top + row) * labels.shape[1] + left
        target = (out_top + row) * out.shape[1] + out_left
        for column in range(width):
            label = peek(labels, source + column)
            poke(out, target + column, peek(table, label))
