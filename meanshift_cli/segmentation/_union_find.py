"""Disjoint sets (union-find) over numbered nodes. A set's root is always its lowest node."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek, poke


@helper
def find(parents: Array, node: int) -> int:
    """Return the root of `node`, halving the path to it."""
    while peek(parents, node) != node:
        poke(parents, node, peek(parents, peek(parents, node)))
        node = peek(parents, node)
    return node


@helper
def unite(parents: Array, a: int, b: int) -> None:
    """Put nodes a and b in one set."""
    a, b = find(parents, a), find(parents, b)
    poke(parents, max(a, b), min(a, b))


@kernel
def unite_pairs(pairs: Array, parents: Array) -> None:
    """Put the two nodes of each row of `pairs` in one set."""
    for row in range(len(pairs)):
        unite(parents, peek(pairs, 2 * row), peek(pairs, 2 * row + 1))


@kernel
def number_sets(parents: Array) -> int:
    """Replace each parent by the rank of its set's root. Return the number of sets."""
    count = 0
    for node in range(len(parents)):
        parent = peek(parents, node)
        poke(parents, node, count)
        poke(parents, node, peek(parents, parent))  # A parent comes first, so it has its rank.
        count += parent == node
    return count


@kernel
def add_up_tree(children: Array, areas: Array) -> None:
    """Fill in the last `areas`, one for each row of `children`, as the sums of their children's."""
    first = len(areas) - len(children)
    for join in range(len(children)):
        areas[first + join] = areas[children[join, 0]] + areas[children[join, 1]]
