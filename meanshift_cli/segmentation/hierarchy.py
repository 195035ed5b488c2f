"""A hierarchy of regions, which is built once and cut often."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.segmentation._union_find import add_up_tree, number_sets, unite_pairs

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
    """

    areas: Array
    children: Array
    levels: Array

    def cut(self, level: float | None = None, regions: int | None = None) -> Array:
        """Return each leaf's label after joining up to `level`, or until `regions` are left."""
        count = len(self.areas)
        done = int(np.searchsorted(self.levels, level or 0, "right"))
        if regions:
            done = min(max(count - 1 - regions, 0), len(self.levels))
        made = np.repeat(np.arange(count, count + done, dtype=np.int32), 2)
        links = np.column_stack([self.children[:done].ravel(), made])
        parents = np.arange(count + done, dtype=np.int32)
        unite_pairs(links, parents)
        number_sets(parents)
        return parents[:count]

    def columns(self) -> dict[str, Array]:
        """List every node with its parent (0 for a root), the level that made it, and its area."""
        count, joins = len(self.areas), len(self.levels)
        areas = np.pad(self.areas, (0, joins))
        add_up_tree(self.children, areas)
        parents = np.zeros(count + joins, np.int64)
        parents[self.children] = count + np.arange(joins)[:, None]
        table = {
            "node": np.arange(count + joins),
            "parent": parents,
            "level": np.pad(self.levels, (count, 0)),
            "area": areas,
        }
        return {name: column[1:] for name, column in table.items()}


def rounded_levels(levels: Array) -> Array:
    """Round levels for a `Hierarchy`, keeping them above 0, which is the level of the leaves."""
    return np.maximum(levels.round(DECIMALS), 10.0**-DECIMALS)
