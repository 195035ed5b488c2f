"""A vocabulary: all that is needed to turn an image into a bag."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.descriptors import Grid
from meanshift_cli.words.grid import GridWords, learn_grid
from meanshift_cli.words.levels import Level, learn_levels
from meanshift_cli.words.random_support import Patches, RandomWords, learn_random
from meanshift_cli.words.working import WorkingImage


@dataclass(frozen=True)
class Vocabulary:
    """`words` is level 1, and `levels` holds those from 2 on. A `working_size` of 0 is no limit."""

    words: GridWords | RandomWords
    working_size: int
    levels: tuple[Level, ...] = ()

    @property
    def counts(self) -> list[int]:
        """The number of words at each level."""
        return [level.count for level in (self.words, *self.levels)]

    def bags_by_level(self, bags: Array) -> list[Array]:
        """Return the bags at every level, given those at the first."""
        found = [bags]
        for level in self.levels:
            found.append(level.merge(found[-1]))
        return found

    def word_maps(self, image: WorkingImage, valid: Array | None, workers: Workers) -> list[Array]:
        """Return a map of the original's size for each level: words from 1, and 0 for no-data."""
        maps = [self.words.word_map(image, workers)]
        if valid is not None:
            maps[0] *= valid
        for level in self.levels:
            maps.append(np.append(0, level.labels + 1).astype(np.uint16)[maps[-1]])
        return maps

    def with_levels(
        self, bags: Array, counts: Sequence[int], seed: int, workers: Workers
    ) -> "Vocabulary":
        """Learn levels of these `counts` from `bags`, unless it has them or none are asked for."""
        if not counts or list(counts) == self.counts:
            return self
        return replace(self, levels=learn_levels(bags, counts[1:], seed, workers))

    def pack(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings and the arrays that a saved file holds."""
        settings: dict[str, Any] = {"levels": self.counts, "working_size": self.working_size}
        if isinstance(self.words, GridWords):
            settings |= {"support": "grid", **asdict(self.words.grid)}
            arrays = {"centers": self.words.centers}
        else:
            patches = self.words.patches
            settings |= {"support": "random", "sigma": patches.sigma}
            arrays = {"anchors": patches.anchors, "parts": patches.parts}
            arrays |= {"log_totals": self.words.log_totals, "labels": self.words.labels}
        for number, level in enumerate(self.levels, 2):
            arrays |= {f"level{number}_labels": level.labels, f"level{number}_shares": level.shares}
        return settings, arrays

    @staticmethod
    def unpack(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> "Vocabulary":
        """Undo `pack`."""
        words: GridWords | RandomWords
        if settings["support"] == "grid":
            grid = Grid(settings["describe"], settings["size"], settings["stride"])
            words = GridWords(grid, arrays["centers"])
        else:
            patches = Patches(arrays["anchors"], arrays["parts"], settings["sigma"])
            words = RandomWords(patches, arrays["log_totals"], arrays["labels"])
        levels = tuple(
            Level(arrays[f"level{number}_labels"], arrays[f"level{number}_shares"])
            for number in range(2, len(settings["levels"]) + 1)
        )
        return Vocabulary(words, settings["working_size"], levels)


def learn_vocabulary(images: Collection[WorkingImage], params: PatchesParams) -> Vocabulary:
    """Learn the words of level 1 from a bounded sample of `images`."""
    learn = learn_grid if params.support == "grid" else learn_random
    return Vocabulary(learn(images, params), params.working_side)
