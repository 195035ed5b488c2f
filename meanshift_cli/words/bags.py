"""A collection of images as bags of words."""

import functools
from dataclasses import dataclass

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import LAYOUT_SIDE, BagParams
from meanshift_cli.words.groups import group_bags
from meanshift_cli.words.search import Matches, SearchIndex, layout_of
from meanshift_cli.words.vocabulary import Vocabulary
from meanshift_cli.words.working import WorkingImage


@dataclass(frozen=True)
class Bags:
    """Images as the shares of their words, with a row for each image.

    Attributes
    ----------
    vocabulary : Vocabulary
    bags : (image, word) float32
        P(word | image). Each row sums to 1.
    layouts : (image, 36) uint8
        A 6x6 gray copy of each image, by which `search` recognizes copies.
    groups : (image,) int, or None
        Each image's group, counting from 1, if groups were asked for.
    divergences : (image,) float, or None
        How far each image is from its group's center. The most typical have the least.

    Examples
    --------
    >>> from meanshift_cli import bag
    >>> images = list(np.random.default_rng(0).integers(0, 256, (6, 64, 64), np.uint8))
    >>> bags = bag(images, levels=(8, 3))
    >>> bags.bags.sum(axis=1).tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
    >>> [level.shape for level in bags.levels]
    [(6, 8), (6, 3)]
    """

    vocabulary: Vocabulary
    bags: Array
    layouts: Array
    groups: Array | None = None
    divergences: Array | None = None

    @functools.cached_property
    def levels(self) -> list[Array]:
        """The bags (image, word) at every level, starting with `bags` itself."""
        return self.vocabulary.bags_by_level(self.bags)

    def nearest(self, query: WorkingImage, top: int, workers: Workers) -> Matches:
        """Rank the images for a query that is already at the working size. `search` takes any.

        Parameters
        ----------
        query : WorkingImage
        top : int
            How many images to return, at most.
        workers : Workers

        Returns
        -------
        Matches
        """
        query_bags = self.vocabulary.words.query_bags(query, workers)
        return self._index.rank(query_bags, layout_of(query.pixels), top)

    @functools.cached_property
    def _index(self) -> SearchIndex:
        return SearchIndex(self.bags, self.layouts)


def make_bags(images: Collection[WorkingImage], vocabulary: Vocabulary, params: BagParams) -> Bags:
    """Make a row for each image that does not fail, and then the levels and groups asked for."""
    bags, layouts = _summarize_all(images, vocabulary)
    vocabulary = vocabulary.with_levels(bags, params.levels, params.seed, images.workers)
    if params.groups is None:
        return Bags(vocabulary, bags, layouts)
    grouped = group_bags(bags, params.groups, params.seed, images.workers)
    return Bags(vocabulary, bags, layouts, grouped.labels + 1, grouped.divergences)


def _summarize_all(images: Collection[WorkingImage], vocabulary: Vocabulary) -> tuple[Array, Array]:
    """Return the bags (image, word) and layouts (image, cell) of the images that do not fail."""
    bags = np.empty((len(images), vocabulary.words.count), np.float32)
    layouts = np.empty((len(images), LAYOUT_SIDE**2), np.uint8)
    summarize = functools.partial(_summarize, vocabulary, images.workers)
    n_done = 0
    for _, (bag, layout) in images.each(summarize, range(len(images))):
        bags[n_done] = bag
        layouts[n_done] = layout
        n_done += 1
    if not n_done:
        raise MeanshiftError("no image could be read")
    return bags[:n_done], layouts[:n_done]


def _summarize(
    vocabulary: Vocabulary, workers: Workers, _number: int, image: WorkingImage
) -> tuple[Array, Array]:
    """Return one image's bag and layout."""
    return vocabulary.words.bag(image, workers), layout_of(image.pixels)
