"""`patches`, `bag` and `search`, for Python callers.

An image is (rows, columns) or (rows, columns, bands), of any real type. Three bands are RGB.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.raster import Selection, as_raster
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.words import BagParams, PatchesParams, SearchParams
from meanshift_cli.words.bags import Bags, make_bags
from meanshift_cli.words.search import Matches
from meanshift_cli.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.words.working import WorkingImage, collect_working, to_working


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
    with thread_pool(threads) as workers:
        known, arrays = _prepare(images, vocabulary, params, workers)

        def word_map(image: Any) -> Array:
            raster = Selection(as_raster(image))
            working = _working(image, known.working_size, workers)
            return known.word_maps(working, raster.read(raster.box).valid, workers)[0]

        return WordMaps(known, workers.map(word_map, arrays.sources))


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
    with thread_pool(threads) as workers:
        known, arrays = _prepare(images, vocabulary, params, workers)
        return make_bags(arrays, known, params)


def search(
    query: Any, bags: Bags, *, top: int = SearchParams.top, threads: int | None = None
) -> Matches:
    """Find the images of `bags` that look most like `query`."""
    with thread_pool(threads) as workers:
        return bags.nearest(
            _working(query, bags.vocabulary.working_size, workers), SearchParams(top).top, workers
        )


def _working(image: Any, side: int, workers: Workers) -> WorkingImage:
    raster = Selection(as_raster(image))
    return to_working(raster, raster.shape, side, workers)


def _prepare(
    images: Any, vocabulary: Vocabulary | None, params: PatchesParams, workers: Workers
) -> tuple[Vocabulary, Collection[WorkingImage]]:
    if isinstance(images, np.ndarray) and (
        images.ndim < 3 or images.shape[2:] in ((1,), (3,), (4,))
    ):
        images = [images]
    if not len(images):
        raise MeanshiftError("there are no images")
    if vocabulary:
        params.check_given(vocabulary.words.count)
    side = vocabulary.working_size if vocabulary else params.working_side
    collection = collect_working(images, _working, side, workers)
    return vocabulary or learn_vocabulary(collection, params), collection
