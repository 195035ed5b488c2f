"""A collection of images as bags of words."""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import LAYOUT_SIDE, BagParams
from meanshift_cli.words.descriptors import to_gray
from meanshift_cli.words.groups import group_bags
from meanshift_cli.words.search import Index, Matches, layout
from meanshift_cli.words.vocabulary import Vocabulary
from meanshift_cli.words.working import WorkingImage


@dataclass(frozen=True)
class Bags:
    """One row for each image. `bags` is P(word | image), and `layouts` is for `search`.

    If groups were asked for, `groups` holds each image's, counting from 1, and `divergences` how
    far the image is from that group's center.
    """

    vocabulary: Vocabulary
    bags: Array
    layouts: Array
    groups: Array | None = None
    divergences: Array | None = None

    @cached_property
    def levels(self) -> list[Array]:
        """The bags at every level, starting with `bags` itself."""
        return self.vocabulary.bags_by_level(self.bags)

    def nearest(self, query: WorkingImage, top: int, workers: Workers) -> Matches:
        """Return the `top` images that are nearest to `query`."""
        views = self.vocabulary.words.views(query, workers)
        return self._index.rank(views, layout(to_gray(query.pixels)), top)

    @cached_property
    def _index(self) -> Index:
        return Index(self.bags, self.layouts)


def make_bags(images: Collection[WorkingImage], vocabulary: Vocabulary, params: BagParams) -> Bags:
    """Make a row for each image that does not fail, then the levels and groups asked for."""
    bags = np.empty((len(images), vocabulary.words.count), np.float32)
    layouts = np.empty((len(images), LAYOUT_SIDE**2), np.uint8)
    summarize = functools.partial(_summarize, vocabulary, images.workers)
    filled = 0
    for _, summary in images.each(summarize, range(len(images))):
        bags[filled], layouts[filled] = summary
        filled += 1
    if not filled:
        raise MeanshiftError("no image could be read")
    return _organize(vocabulary, bags[:filled], layouts[:filled], params, images.workers)


def _summarize(
    vocabulary: Vocabulary, workers: Workers, _: int, image: WorkingImage
) -> tuple[Array, Array]:
    return vocabulary.words.bag(image, workers), layout(to_gray(image.pixels))


def _organize(
    vocabulary: Vocabulary, bags: Array, layouts: Array, params: BagParams, workers: Workers
) -> Bags:
    """Learn the levels and the groups that `params` asks for."""
    vocabulary = vocabulary.with_levels(bags, params.levels, params.seed, workers)
    if params.groups is None:
        return Bags(vocabulary, bags, layouts)
    found = group_bags(bags, params.groups, params.seed, workers)
    return Bags(vocabulary, bags, layouts, found.labels + 1, found.divergences)
