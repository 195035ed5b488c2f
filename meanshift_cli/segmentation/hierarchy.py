"""A hierarchy of regions, which is built once and cut often."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._hierarchy import add_up_tree
from meanshift_cli.segmentation._union_find import number_sets, unite_pairs

DECIMALS = 6  # Of a level, so that one copied from the table cuts just where it says.


@dataclass(frozen=True)
class Hierarchy:
    """Leaves are nodes 1 to n. Join i makes node n + 1 + i of `children[i]`, at `levels[i]`.

    Attributes
    ----------
    areas : (n + 1,) int array
        Of the leaves, after an unused entry 0.
    children : (join, 2) int32 array
    levels : (join,) float array
        Positive and rising.

    Examples
    --------
    >>> areas = np.array([0, 10, 20, 30])
    >>> tree = Hierarchy(areas, np.int32([[2, 3], [1, 4]]), np.array([0.2, 0.7]))
    >>> tree.cut(level=0.5).tolist()
    [0, 1, 2, 2]
    >>> tree.columns()["area"].tolist()
    [10, 20, 30, 50, 60]
    """

    areas: Array
    children: Array
    levels: Array

    def cut(self, level: float | None = None, regions: int | None = None) -> Array:
        """Return each leaf's label after joining up to `level`, or until `regions` are left."""
        first_joined = len(self.areas)
        n_joins = self._joins_until(level, regions)
        parents = np.arange(first_joined + n_joins, dtype=np.int32)
        children = self.children[:n_joins].ravel()
        joined_nodes = np.repeat(parents[first_joined:], 2)
        unite_pairs(np.column_stack([children, joined_nodes]), parents)
        number_sets(parents)
        return parents[:first_joined]

    def columns(self) -> dict[str, Array]:
        """List every node with its parent (0 for a root), the level that made it, and its area."""
        first_joined = len(self.areas)
        n_joins = len(self.levels)
        nodes = np.arange(first_joined + n_joins)
        parents = np.zeros(len(nodes), np.int64)
        parents[self.children] = nodes[first_joined:, None]
        levels = np.pad(self.levels, (first_joined, 0))
        areas = np.pad(self.areas, (0, n_joins))
        add_up_tree(self.children, areas)
        return {"node": nodes[1:], "parent": parents[1:], "level": levels[1:], "area": areas[1:]}

    def _joins_until(self, level: float | None, regions: int | None) -> int:
        """Count the joins below a cut."""
        if not regions:
            return int(np.searchsorted(self.levels, level or 0, "right"))
        n_leaves = len(self.areas) - 1
        needed = max(n_leaves - regions, 0)
        return min(needed, len(self.levels))  # No-data may keep some regions apart for good.


def rounded_levels(levels: Array) -> Array:
    """Round levels for a `Hierarchy`, keeping them above 0, which is the level of the leaves."""
    return np.maximum(levels.round(DECIMALS), 10.0**-DECIMALS)
