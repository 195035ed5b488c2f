"""Where the regions of a block begin."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek, poke


@kernel
def find_first_pixels(labels: Array, first_pixels: Array) -> None:
    """Find where each label first appears.

    Parameters
    ----------
    labels : (row, column) int array
        They must first appear in rising order, from 1.
    first_pixels : (label,) int array
        Gets flat indices into `labels`.
    """
    wanted = 1
    for at in range(labels.size):
        if peek(labels, at) == wanted:
            poke(first_pixels, wanted, at)
            wanted += 1
