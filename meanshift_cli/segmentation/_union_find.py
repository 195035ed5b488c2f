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
    # Most paths are this short. Two steps without a test cost less than one mispredicted branch.
    start = node
    node = peek(parents, peek(parents, start))
    poke(parents, start, node)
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


@helper
def number_node(parents: Array, node: int, next_number: int) -> bool:
    """Replace a node's parent by its set's number, as done for all before it. Tell if it is new."""
    parent = peek(parents, node)
    # Without a branch: a root reads back the new number, and any other node that of its parent.
    poke(parents, node, next_number)
    poke(parents, node, peek(parents, parent))
    return bool(parent == node)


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
        n_sets += number_node(parents, node, n_sets)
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
