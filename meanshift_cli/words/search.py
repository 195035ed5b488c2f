"""Rank indexed images by their distance from a query."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.words import LAYOUT_SIDE
from meanshift_cli.words._descriptors import cell_means
from meanshift_cli.words.descriptors import at_least

SHORTLIST = 256
SAME_LAYOUT = 0.7  # Layouts nearer than this, of at most 2, suggest a copy.
LEAST_FACTOR = 0.02  # Images of one layout still differ by their bags.


@dataclass(frozen=True)
class Matches:
    """The nearest images, best first: their rows in the bags, and distances from 0 to 1."""

    images: Array
    distances: Array


def layout(gray: Array) -> Array:
    """Return the mean gray level in each cell of a coarse grid over the image."""
    gray = np.ascontiguousarray(at_least(gray, LAYOUT_SIDE))
    cells = np.empty((LAYOUT_SIDE, LAYOUT_SIDE), np.uint8)
    cell_means(gray, np.empty(gray.shape[1], np.int32), cells)
    return cells.ravel()


class Index:
    """Bags and layouts, in the form that makes ranking two matrix products.

    Shrinking or compressing an image changes its words but hardly its layout, and cropping does
    the reverse. So the distance is the Hellinger distance of the bags, scaled down only where the
    layouts nearly agree: a copy comes first, and other images keep the order of their bags.
    """

    def __init__(self, bags: Array, layouts: Array) -> None:
        self.roots, self.shapes = np.sqrt(bags, dtype=np.float32), _shapes(layouts)

    def rank(self, views: Array, layout: Array, top: int) -> Matches:
        """Return the `top` nearest images. Ties go to the nearer layout, then the earlier image.

        `views` holds the query's bag, then any others that it might have had. The first picks a
        shortlist, and there the nearest one counts.
        """
        roots = np.sqrt(views, dtype=np.float32)
        apart = np.sqrt(np.maximum(2 - 2 * (self.shapes @ _shapes(layout)), 0))
        factors = np.clip(apart / SAME_LAYOUT, LEAST_FACTOR, 1)
        rough = np.sqrt(np.maximum(1 - self.roots @ roots[0], 0)) * factors
        last = min(top + SHORTLIST, len(rough)) - 1
        near = np.flatnonzero(rough <= np.partition(rough, last)[last])
        # Differences keep the small distances that the products lose to rounding.
        listed = self.roots[near]
        gaps = np.min([np.linalg.norm(listed - root, axis=1) for root in roots], axis=0)
        exact = gaps / 2**0.5 * factors[near]
        order = np.lexsort((apart[near], exact))[:top]
        return Matches(near[order], exact[order])


def _shapes(layouts: Array) -> Array:
    """Remove brightness and contrast. A flat layout becomes zero, and so agrees with none."""
    centered = layouts.astype(np.float32)
    centered -= centered.mean(axis=-1, keepdims=True)
    return centered / np.maximum(np.linalg.norm(centered, axis=-1, keepdims=True), 1)
