"""Let climbs that meet share the rest of their way."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.segmentation._union_find import find


@kernel
def share_paths(
    climbers: Array, cells: Array, seen_cells: Array, first_visitors: Array, leaders: Array
) -> None:
    """Let each climber follow whoever was in its cell before, unless that one follows it.

    Parameters
    ----------
    climbers : (climber,) array of int64
        The numbers of those that are still on their own way.
    cells : (climber,) array of int64
        A hash of the cell that each of them is in. It is not negative.
    seen_cells, first_visitors : (slot,) arrays of int64
        A hash table of cells and who was there, a power of two long. A cell that is overwritten
        only costs a repeated step.
    leaders : (all climbers,) array of int64
        Whom each one follows, as a union-find forest. One that follows nobody has its own number.
    """
    for index in range(len(climbers)):
        slot = cells[index] & (len(seen_cells) - 1)
        if seen_cells[slot] == cells[index]:
            leaders[climbers[index]] = find(leaders, first_visitors[slot])
        else:
            seen_cells[slot] = cells[index]
            first_visitors[slot] = climbers[index]
