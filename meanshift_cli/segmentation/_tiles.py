"""Translate the labels of a block through a table."""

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
    down: int,
    across: int,
    height: int,
    width: int,
) -> None:
    """Write table[label] for the block at (top, left) of `labels` to (down, across) of `out`."""
    for row in range(height):
        start, to = (top + row) * labels.shape[1] + left, (down + row) * out.shape[1] + across
        for i in range(width):
            poke(out, to + i, peek(table, peek(labels, start + i)))
