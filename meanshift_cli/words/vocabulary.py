"""A vocabulary: all that is needed to turn an image into a bag."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.grid import GridWords, learn_grid_words
from meanshift_cli.words.levels import Level, learn_levels
from meanshift_cli.words.random_support import RandomWords, learn_random_words
from meanshift_cli.words.working import WorkingImage


@dataclass(frozen=True)
class Vocabulary:
    """Visual words, with the settings that they were learned with and any levels above them.

    Pass one to `patches` or `bag` to describe other images by the same words.

    Attributes
    ----------
    words : GridWords or RandomWords
        Level 1, by the support. Both kinds have `count`, `bag`, `query_bags`, `word_map`,
        `examples`, `pack` and `unpack`, with the same arguments.
    working_size : int
        Large images are first shrunk to the area of a square of this side. 0 keeps every size.
    levels : tuple of Level
        Levels 2 and up. Each merges the words of the one before.

    Examples
    --------
    >>> from meanshift_cli import bag
    >>> images = list(np.random.default_rng(0).integers(0, 256, (6, 64, 64), np.uint8))
    >>> vocabulary = bag(images[:4], levels=(8, 3)).vocabulary
    >>> vocabulary.counts
    [8, 3]
    >>> bag(images[4:], vocabulary=vocabulary).bags.shape
    (2, 8)
    """

    words: GridWords | RandomWords
    working_size: int
    levels: tuple[Level, ...] = ()

    @property
    def counts(self) -> list[int]:
        """The number of words at each level, starting with level 1."""
        return [self.words.count] + [level.count for level in self.levels]

    def bags_by_level(self, bags: Array) -> list[Array]:
        """Merge bags up through the levels.

        Parameters
        ----------
        bags : (image, word) float
            At level 1.

        Returns
        -------
        list of (image, word) float
            The bags at each level, starting with `bags` itself.
        """
        by_level = [bags]
        for level in self.levels:
            by_level.append(level.merge(by_level[-1]))
        return by_level

    def word_maps(self, image: WorkingImage, valid: Array | None, workers: Workers) -> list[Array]:
        """Find the word of every pixel, at each level.

        Parameters
        ----------
        image : WorkingImage
        valid : (row, column) bool, or None
            The pixels of the original that have data. None means all of them.
        workers : Workers

        Returns
        -------
        list of (row, column) uint16
            Of the original's size. Words count from 1, and 0 is no-data.
        """
        words = self.words.word_map(image, workers)
        if valid is not None:
            words *= valid  # This clears no-data without a second mask of the full size.
        maps = [words]
        for level in self.levels:
            merged_word = np.zeros(len(level.labels) + 1, np.uint16)  # No-data stays 0.
            merged_word[1:] = level.labels + 1
            maps.append(merged_word[maps[-1]])
        return maps

    def with_levels(
        self, bags: Array, counts: Sequence[int], seed: int, workers: Workers
    ) -> "Vocabulary":
        """Return the same words with other levels.

        Parameters
        ----------
        bags : (image, word) float
            What to learn the levels from.
        counts : sequence of int
            The number of words at each level, starting with level 1.
        seed : int
        workers : Workers

        Returns
        -------
        Vocabulary
            This one, if `counts` is empty or is what it has already.
        """
        if not counts or list(counts) == self.counts:
            return self
        return replace(self, levels=learn_levels(bags, counts[1:], seed, workers))

    def pack(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings and the arrays that a saved file holds.

        Records of results keep a digest of the arrays, which depends on their order.
        """
        word_settings, arrays = self.words.pack()
        settings = {"levels": self.counts, "working_size": self.working_size, **word_settings}
        for number, level in enumerate(self.levels, start=2):
            arrays[f"level{number}_labels"] = level.labels
            arrays[f"level{number}_shares"] = level.shares
        return settings, arrays

    @staticmethod
    def unpack(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Vocabulary":
        """Undo `pack`. It trusts its arguments, which `files.saved.vocabulary` checks."""
        words: GridWords | RandomWords
        if settings["support"] == "grid":
            words = GridWords.unpack(settings, arrays)
        else:
            words = RandomWords.unpack(settings, arrays)

        last_level = len(settings["levels"])
        levels = tuple(
            Level(arrays[f"level{number}_labels"], arrays[f"level{number}_shares"])
            for number in range(2, last_level + 1)
        )
        return Vocabulary(words, settings["working_size"], levels)


def learn_vocabulary(images: Collection[WorkingImage], params: PatchesParams) -> Vocabulary:
    """Learn the words of level 1 from a bounded sample of `images`."""
    learn_words = learn_grid_words if params.support == "grid" else learn_random_words
    return Vocabulary(learn_words(images, params), params.working_side)
