"""`patches`, `bag` and `search`, for Python callers.

An image is (rows, columns) or (rows, columns, bands), of any real type. Three bands are RGB.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.core import parallel
from meanshift_cli.core.words.bags import Bags, organize
from meanshift_cli.core.words.ranking import Matches
from meanshift_cli.core.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.core.words.working import Working, to_working
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.params.run import Run
from meanshift_cli.params.words import BagParams, PatchesParams, SearchParams
from meanshift_cli.raster import Array, Selection, as_raster


@dataclass(frozen=True)
class WordMaps:
    """`maps` has, for each image, the word of every pixel: from 1, with 0 for no-data."""

    vocabulary: Vocabulary
    maps: list[Array]


def patches(
    images: Sequence[Any],
    *,
    vocabulary: Vocabulary | None = None,
    words: int | None = None,
    size: int = PatchesParams.size,
    stride: int | None = None,
    describe: str | None = None,
    working_size: int | None = None,
    support: str = PatchesParams.support,
    window: int = PatchesParams.window,
    windows: int = PatchesParams.windows,
    parts: int = PatchesParams.parts,
    noise: float = PatchesParams.noise,
    seed: int = PatchesParams.seed,
    threads: int | None = None,
) -> WordMaps:
    """Learn visual words from a list of images, unless `vocabulary` is given, and map them."""
    params = PatchesParams(
        words, size, stride, describe, working_size, support, window, windows, parts, noise, seed
    )
    with parallel.threads(Run(threads=threads).threads):
        known, arrays = _prepare(images, vocabulary, params)

        def word_map(image: Any) -> Array:
            raster = Selection(as_raster(image))
            working = _working(image, known.working_size)
            return known.word_maps(working, raster.read(raster.box).valid)[0]

        return WordMaps(known, parallel.spread(word_map, arrays.images))


def bag(
    images: Sequence[Any],
    *,
    vocabulary: Vocabulary | None = None,
    levels: Sequence[int] = (),
    groups: int | None = None,
    words: int | None = None,
    size: int = BagParams.size,
    stride: int | None = None,
    describe: str | None = None,
    working_size: int | None = None,
    support: str = BagParams.support,
    window: int = BagParams.window,
    windows: int = BagParams.windows,
    parts: int = BagParams.parts,
    noise: float = BagParams.noise,
    seed: int = BagParams.seed,
    threads: int | None = None,
) -> Bags:
    """Turn each of a list of images into the shares of its words, and perhaps group them."""
    params = BagParams(
        words, size, stride, describe, working_size, support, window, windows, parts, noise, seed,
        tuple(levels), groups,
    )  # fmt: skip
    with parallel.threads(Run(threads=threads).threads):
        known, arrays = _prepare(images, vocabulary, params)
        bags, layouts = zip(*arrays.visit(known.summarize, range(len(arrays))), strict=True)
        return organize(known, np.array(bags), np.array(layouts), params)


def search(
    query: Any, bags: Bags, *, top: int = SearchParams.top, threads: int | None = None
) -> Matches:
    """Find the images of `bags` that look most like `query`."""
    with parallel.threads(Run(threads=threads).threads):
        return bags.nearest(_working(query, bags.vocabulary.working_size), SearchParams(top).top)


@dataclass(frozen=True)
class _Arrays:
    images: Sequence[Any]
    side: int

    def __len__(self) -> int:
        return len(self.images)

    def visit(self, function: Callable[[Working], Any], numbers: Sequence[int]) -> list[Any]:
        return parallel.spread(lambda n: function(_working(self.images[n], self.side)), numbers)


def _working(image: Any, side: int) -> Working:
    raster = Selection(as_raster(image))
    return to_working(raster, raster.shape, side)


def _prepare(
    images: Any, vocabulary: Vocabulary | None, params: PatchesParams
) -> tuple[Vocabulary, _Arrays]:
    if isinstance(images, np.ndarray) and (
        images.ndim < 3 or images.shape[2:] in ((1,), (3,), (4,))
    ):
        images = [images]
    if not len(images):
        raise MeanshiftError("there are no images")
    if vocabulary:
        params.check_given(vocabulary.words.count)
    vocabulary = vocabulary or learn_vocabulary(_Arrays(images, params.working_side), params)
    return vocabulary, _Arrays(images, vocabulary.working_size)
