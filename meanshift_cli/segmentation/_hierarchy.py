"""Sums over the nodes of a hierarchy."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel


@kernel
def add_up_tree(children: Array, areas: Array) -> None:
    """Give each node that a join made the sum of its children's areas.

    Parameters
    ----------
    children : (join, 2) int array
    areas : (node,) int array
        Those of the leaves, and then room for one from each join.
    """
    first_joined = len(areas) - len(children)
    for join in range(len(children)):
        areas[first_joined + join] = areas[children[join, 0]] + areas[children[join, 1]]
