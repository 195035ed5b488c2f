"""The region adjacency graph, which every kind of joining works on."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation._graph import LENGTH, contract_edges, join_pairs, join_partners
from meanshift_cli.segmentation._union_find import number_sets

MAX_ROUNDS = 32  # A round at least doubles the smallest size, so any minimum size is reached.


@dataclass
class RegionGraph:
    """Regions, numbered from 1 in the order of their first pixels, and which of them touch.

    Joins change the graph in place. Each returns the new number of every old region, so the
    numbers after two of them are `second[first]`.

    Attributes
    ----------
    sizes : (region,) int64 array
        Areas in pixels. Entry 0 stands for no-data, which has no edges.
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

    @property
    def pairs(self) -> Array:
        """A view of the two regions of each edge."""
        return self.edges[:, :LENGTH]

    @property
    def lengths(self) -> Array:
        """A view of the length of each edge."""
        return self.edges[:, LENGTH]

    def copy(self) -> "RegionGraph":
        """Return a graph that can be joined without changing this one."""
        return RegionGraph(self.sizes.copy(), self.means.copy(), self.edges.copy())

    def identity(self) -> Array:
        """Return each region's own number. As `parents`, these leave every region alone."""
        return np.arange(len(self.sizes), dtype=np.int32)

    def join(self, pairs: Array) -> Array:
        """Join the two regions of each row of `pairs`."""
        parents = self.identity()
        pairs = np.ascontiguousarray(pairs, np.int32)
        join_pairs(self.sizes, self.means, pairs, parents, self.bands)
        numbers, _ = self.contract(parents)
        return numbers

    def settle(self, min_size: int, held: Array | None = None) -> Array:
        """Join, in rounds, the regions that are alike and those under `min_size`.

        Regions that are marked in `held` may grow, but never join each other.
        """
        held = np.zeros(len(self.sizes), bool) if held is None else held.copy()
        rounds: list[Array] = []
        while len(self.edges) and len(rounds) < MAX_ROUNDS:
            parents = self.identity()
            costs = np.full(len(parents), np.inf)
            partners = np.zeros_like(parents)
            n_joins = join_partners(
                self.sizes,
                self.means,
                self.edges,
                held,
                min_size,
                costs,
                partners,
                parents,
                self.bands,
            )
            if n_joins == 0:
                break
            numbers, roots = self.contract(parents)
            held = held[roots]
            rounds.append(numbers)

        # From the last round back, so that only one lookup is as long as the first graph.
        final_numbers = self.identity()
        for numbers in reversed(rounds):
            final_numbers = final_numbers.take(numbers)
        return final_numbers

    def contract(self, parents: Array) -> tuple[Array, Array]:
        """Keep only the roots of `parents`, after a kernel has joined their sizes and means.

        Returns
        -------
        numbers : (old region,) array
            The new number of each region. This is `parents`, overwritten.
        roots : (new region,) array
            The old number of each region that is left.
        """
        roots = np.flatnonzero(parents == self.identity())
        self.sizes = self.sizes.take(roots)
        self.means = self.means.take(roots, axis=0)
        number_sets(parents)
        self.renumber_edges(parents)
        return parents, roots

    def renumber_edges(self, numbers: Array) -> None:
        """Renumber the ends of the edges, and leave one for each pair of regions that touch."""
        places = np.zeros(len(self.sizes) + 1, np.int32)
        sorted_edges = np.empty_like(self.edges)
        n_edges = contract_edges(self.edges, numbers, places, sorted_edges)
        self.edges = self.edges[:n_edges]


def argmin_by_group(groups: Array, values: Array) -> Array:
    """Return the index of the least value in each group, or of the first of several.

    Examples
    --------
    >>> argmin_by_group(np.array([7, 2, 7, 2]), np.array([0.5, 0.1, 0.3, 0.1])).tolist()
    [1, 2]
    """
    order = np.lexsort((values, groups))
    starts_group = np.diff(groups[order], prepend=-1) != 0
    return order[starts_group]
