"""Disjoint sets (union-find) over numbered nodes.

`parents` has an entry for each node. A root is its own parent, and is the lowest node of its set.
"""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek, poke


@helper
def find(parents: Array, node: int) -> int:
    """Return the root of `node`, halving the path to it."""
    while peek(parents, node) != node:
        grandparent = peek(parents, peek(parents, node))
        poke(parents, node, grandparent)
        node = grandparent
    return node


@helper
def unite(parents: Array, a: int, b: int) -> None:
    """Put nodes a and b in one set."""
    root_a = find(parents, a)
    root_b = find(parents, b)
    poke(parents, max(root_a, root_b), min(root_a, root_b))


@kernel
def unite_pairs(pairs: Array, parents: Array) -> None:
    """Put the two nodes of each pair in one set.

    Parameters
    ----------
    pairs : (pair, 2) int array
    parents : (node,) int array
    """
    for pair in range(len(pairs)):
        unite(parents, peek(pairs, 2 * pair), peek(pairs, 2 * pair + 1))


@kernel
def number_sets(parents: Array) -> int:
    """Number the sets from 0, in the order of their roots, and return how many there are.

    Parameters
    ----------
    parents : (node,) int array
        Each entry becomes the number of its node's set.
    """
    n_sets = 0
    for node in range(len(parents)):
        parent = peek(parents, node)
        # Without a branch: a root reads back the new number, and any other node reads that of its
        # parent, which came before it.
        poke(parents, node, n_sets)
        poke(parents, node, peek(parents, parent))
        n_sets += parent == node
    return n_sets


@kernel
def flatten(parents: Array) -> None:
    """Point every item of a union-find forest straight at its root.

    Parameters
    ----------
    parents : (item,) array of int64
        A root is its own parent.
    """
    for item in range(len(parents)):
        parents[item] = find(parents, item)
