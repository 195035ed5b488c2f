"""The region adjacency graph, which every kind of joining works on."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.segmentation._edges import LENGTH, contract
from meanshift_cli.segmentation._graph import BATCH, BATCH_VALUES, join_pairs, settle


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
        n_regions = len(self.sizes)
        held = np.zeros(n_regions, bool) if held is None else held.copy()
        numbers = np.empty(n_regions, np.int32)
        batch = np.ones(BATCH_VALUES, np.float32)
        ranks = np.empty(2 * BATCH, np.int32)
        offers = np.empty(n_regions, np.int64)
        places, parents, originals, roots = np.empty((4, n_regions + 1), np.int32)
        scratch = batch, ranks, offers, places, parents, originals, roots, np.empty_like(self.edges)
        with self._shrinking() as graph:
            settle(*graph, held, min_size, numbers, *scratch, self.bands)
        return numbers

    def contract(self, parents: Array) -> tuple[Array, Array]:
        """Keep only the roots of `parents`, after a kernel has joined their sizes and means.

        Returns
        -------
        numbers : (old region,) array
            The new number of each region. This is `parents`, overwritten.
        roots : (new region,) array
            The old number of each region that is left.
        """
        roots, places = np.empty((2, len(self.sizes) + 1), np.int32)
        with self._shrinking() as graph:
            contract(*graph, parents, roots, places, np.empty_like(self.edges), self.bands)
        return parents, roots[: len(self.sizes)]

    @contextlib.contextmanager
    def _shrinking(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Lend a kernel the arrays and their `counts`, and then keep only the rows in use."""
        counts = np.array([len(self.sizes), len(self.edges)])
        yield self.sizes, self.means, self.edges, counts
        n_regions, n_edges = counts.tolist()
        self.sizes = self.sizes[:n_regions]
        self.means = self.means[:n_regions]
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
