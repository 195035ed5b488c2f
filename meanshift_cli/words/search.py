"""Rank indexed images by their distance from a query.

Shrinking or compressing an image changes its words but hardly its *layout*, a tiny gray copy of
it, and cropping does the reverse. So for bags P and Q, whose normalized layouts are L apart,

    distance = H(P, Q) × clip(L / COPY_LAYOUT_DISTANCE, MIN_LAYOUT_FACTOR, 1)

where H(P, Q) = |√P − √Q| / √2 is the Hellinger distance. A copy then comes first, and all other
images keep the order of their bags.
"""

import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.words import LAYOUT_SIDE
from meanshift_cli.words._search import cell_means
from meanshift_cli.words.working import pad_to_side, to_gray

SHORTLIST_EXTRA = 256  # So many images beyond those asked for are compared with every query bag.
COPY_LAYOUT_DISTANCE = 0.7  # Layouts nearer than this, of at most 2, suggest a copy. Tuned.
MIN_LAYOUT_FACTOR = 0.02  # Images of one layout still differ by their bags.
MIN_LAYOUT_CONTRAST = 1  # Gray levels. A flatter layout is not stretched to unit length.


@dataclass(frozen=True)
class Matches:
    """The images that are nearest to a query, best first.

    Attributes
    ----------
    images : (match,) int
        Their rows in the bags, counting from 0.
    distances : (match,) float32
        From 0, for the same bag, to 1, for bags that share no word.

    Examples
    --------
    >>> from meanshift_cli import bag, search
    >>> images = list(np.random.default_rng(0).integers(0, 256, (4, 64, 64), np.uint8))
    >>> matches = search(images[2], bag(images, words=8), top=1)
    >>> matches.images.tolist(), matches.distances.tolist()
    ([2], [0.0])
    """

    images: Array
    distances: Array


def layout_of(pixels: Array) -> Array:
    """Return the mean gray level in each cell of a coarse grid over the image, as (cell,) uint8."""
    gray = np.ascontiguousarray(pad_to_side(to_gray(pixels), LAYOUT_SIDE))
    column_sums = np.empty(gray.shape[1], np.int32)
    cells = np.empty((LAYOUT_SIDE, LAYOUT_SIDE), np.uint8)
    cell_means(gray, column_sums, cells)
    return cells.ravel()


class SearchIndex:
    """Bags (image, word) and layouts (image, cell), held so that ranking is two matrix products."""

    def __init__(self, bags: Array, layouts: Array) -> None:
        self._roots = np.sqrt(bags, dtype=np.float32)
        self._layouts = _normalized(layouts)

    def rank(self, query_bags: Array, query_layout: Array, top: int) -> Matches:
        """Return the nearest images. Ties go to the nearer layout, and then the earlier image.

        Parameters
        ----------
        query_bags : (bag, word) float
            The query's bag, and then any others that it might have had. The first picks a
            shortlist, and there the nearest one counts.
        query_layout : (cell,) uint8
        top : int
            How many images to return, at most.
        """
        query_roots = np.sqrt(query_bags, dtype=np.float32)
        layout_distances = self._layout_distances(query_layout)
        factors = np.clip(layout_distances / COPY_LAYOUT_DISTANCE, MIN_LAYOUT_FACTOR, 1)

        rough_distances = self._rough_hellinger(query_roots[0]) * factors
        shortlist = _smallest(rough_distances, top + SHORTLIST_EXTRA)

        distances = self._least_hellinger(shortlist, query_roots) * factors[shortlist]
        best = np.lexsort((layout_distances[shortlist], distances))[:top]
        return Matches(shortlist[best], distances[best])

    def _layout_distances(self, query_layout: Array) -> Array:
        """Return L for every image. Between unit vectors, L² = 2 − 2 cos."""
        cosines = self._layouts @ _normalized(query_layout)
        return np.sqrt(np.maximum(2 - 2 * cosines, 0))

    def _rough_hellinger(self, query_root: Array) -> Array:
        """Return H for every image, from H² = 1 − √P · √Q. Small values are lost to rounding."""
        affinities = self._roots @ query_root
        return np.sqrt(np.maximum(1 - affinities, 0))

    def _least_hellinger(self, images: Array, query_roots: Array) -> Array:
        """Return the exact H from each of a few images to the nearest of the query's bags."""
        roots = self._roots[images]
        norms = [np.linalg.norm(roots - query_root, axis=1) for query_root in query_roots]
        return np.min(norms, axis=0) / math.sqrt(2)


def _smallest(values: Array, count: int) -> Array:
    """Return the indices, in order, of the `count` smallest values and any tied with them."""
    last = min(count, len(values)) - 1
    threshold = np.partition(values, last)[last]
    return np.flatnonzero(values <= threshold)


def _normalized(layouts: Array) -> Array:
    """Remove brightness and contrast. A flat layout becomes zero, and so agrees with none."""
    centered = layouts.astype(np.float32)
    centered -= centered.mean(axis=-1, keepdims=True)
    contrasts = np.linalg.norm(centered, axis=-1, keepdims=True)
    return centered / np.maximum(contrasts, MIN_LAYOUT_CONTRAST)
