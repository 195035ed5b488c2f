"""A collection of images as bags of words."""

from dataclasses import dataclass
from functools import cached_property

from meanshift_cli.core.words.describe import to_gray
from meanshift_cli.core.words.groups import group_bags
from meanshift_cli.core.words.ranking import Index, Matches, layout
from meanshift_cli.core.words.vocabulary import Vocabulary
from meanshift_cli.core.words.working import Working
from meanshift_cli.params.words import BagParams
from meanshift_cli.raster import Array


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

    def nearest(self, query: Working, top: int) -> Matches:
        """Return the `top` images that are nearest to `query`."""
        views = self.vocabulary.words.views(query)
        return self._index.rank(views, layout(to_gray(query.pixels)), top)

    @cached_property
    def _index(self) -> Index:
        return Index(self.bags, self.layouts)


def organize(vocabulary: Vocabulary, bags: Array, layouts: Array, params: BagParams) -> Bags:
    """Learn the levels and the groups that `params` asks for."""
    vocabulary = vocabulary.with_levels(bags, params.levels, params.seed)
    if params.groups is None:
        return Bags(vocabulary, bags, layouts)
    found = group_bags(bags, params.groups, params.seed)
    return Bags(vocabulary, bags, layouts, found.labels + 1, found.divergences)
