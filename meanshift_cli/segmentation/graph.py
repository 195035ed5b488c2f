"""The region adjacency graph, which every kind of joining works on."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation import _graph as kernels
from meanshift_cli.segmentation._union_find import number_sets

MAX_ROUNDS = 32  # A round at least doubles the smallest size, so any minimum size is reached.


@dataclass
class RegionGraph:
    """Regions, numbered from 1 in the order of their first pixels, and which of them touch.

    Joins change the graph in place. Each returns the new number of every old region.

    Attributes
    ----------
    sizes : (region,) int64 array
        Areas in pixels. Entry 0 stands for no-data.
    means : (region, band) float32 array
        Mean modes, in range radii.
    edges : (edge, 3) int32 array
        The lower region, the higher region and the length of their border.
    """

    sizes: Array
    means: Array
    edges: Array

    @property
    def bands(self) -> int:
        """The number of bands, as kernels take it."""
        return unrolled(self.means.shape[1])

    def copy(self) -> "RegionGraph":
        """Return a graph that can be joined without changing this one."""
        return RegionGraph(self.sizes.copy(), self.means.copy(), self.edges.copy())

    def singletons(self) -> Array:
        """Return the parents of disjoint sets in which each region is alone."""
        return np.arange(len(self.sizes), dtype=np.int32)

    def join(self, pairs: Array) -> Array:
        """Join the two regions of each row of `pairs`."""
        parents = self.singletons()
        pairs = np.ascontiguousarray(pairs, np.int32)
        kernels.join_pairs(self.sizes, self.means, pairs, parents, self.bands)
        self.contract(parents)
        return parents

    def settle(self, min_size: int, held: Array | None = None) -> Array:
        """Join, in rounds, the regions that are alike and those under `min_size`.

        Regions that are marked in `held` may grow, but never join each other.
        """
        held = np.zeros(len(self.sizes), bool) if held is None else held.copy()
        rounds: list[Array] = []
        while len(self.edges) and len(rounds) < MAX_ROUNDS:
            parents = self.singletons()
            room = np.full(len(parents), np.inf), np.zeros_like(parents)
            graph = self.sizes, self.means, self.edges
            if not kernels.join_partners(*graph, held, min_size, *room, parents, self.bands):
                break
            held = held[self.contract(parents)]
            rounds.append(parents)
        numbers = self.singletons()
        for step in reversed(rounds):
            numbers = numbers.take(step)
        return numbers

    def contract(self, parents: Array) -> Array:
        """Keep only the roots of `parents`, after a kernel has joined their sizes and means.

        `parents` becomes the new number of each region. Return the roots' old numbers.
        """
        roots = np.flatnonzero(parents == self.singletons())
        number_sets(parents)
        self.sizes, self.means = self.sizes.take(roots), self.means.take(roots, axis=0)
        self.rename_edges(parents)
        return roots

    def rename_edges(self, numbers: Array) -> None:
        """Rename the ends of the edges, and leave one edge for each pair of regions that touch."""
        room = np.zeros(len(self.sizes) + 1, np.int32), np.empty_like(self.edges)
        self.edges = self.edges[: kernels.contract_edges(self.edges, numbers, *room)]


def least_of_each(groups: Array, values: Array) -> Array:
    """Return the index of the least value in each group, or of the first of several."""
    order = np.lexsort((values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]
