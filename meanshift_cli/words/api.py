"""`patches`, `bag` and `search`, for Python callers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.selection import Selection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.words import BagParams, PatchesParams, SearchParams
from meanshift_cli.words.bags import Bags, make_bags
from meanshift_cli.words.search import Matches
from meanshift_cli.words.vocabulary import Vocabulary, learn_vocabulary
from meanshift_cli.words.working import WorkingImage, collect_working, to_working

PICTURE_BANDS = (1, 3, 4)  # Gray, RGB and RGBA. With these, three axes are one image, not a stack.


@dataclass(frozen=True)
class WordMaps:
    """The word of every pixel of some images.

    Attributes
    ----------
    vocabulary : Vocabulary
    maps : list of (row, column) uint16
        One for each image, of its full size. Words count from 1, and 0 is no-data.

    Examples
    --------
    >>> from meanshift_cli import patches
    >>> image = np.random.default_rng(0).random((64, 64))
    >>> image[0, 0] = np.nan
    >>> (words,) = patches([image], words=3).maps
    >>> np.unique(words).tolist(), int(words[0, 0])
    ([0, 1, 2, 3], 0)
    """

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
    """Learn visual words, which are clusters of similar patches, and find each pixel's word.

    Parameters
    ----------
    images : sequence of (row, column) or (row, column, band) arrays
        Of any sizes and real types. Three bands are RGB. Pixels that are masked or not finite are
        no-data. One such array is taken as a list of one.
    vocabulary : Vocabulary, optional
        Apply these words, and learn none. It brings its own settings, from `words` to `noise`.
    words : int, optional
        How many words to learn. By default 256 on a grid, and 32 with random support.
    size : int, optional
        On a grid, a patch's side in pixels at the working size.
    stride : int, optional
        On a grid, the step between patches. By default it is `size`.
    describe : str, optional
        On a grid, the descriptor of a patch: one of `meanshift_cli.params.words.DESCRIPTORS`.
        By default it depends on whether most of the images have color.
    working_size : int, optional
        A large image is first shrunk to the area of a square of this side, and 0 keeps every size.
        By default 256 on a grid, and 0 with random support.
    support : {"grid", "random"}, optional
        Square patches on a grid, or patches of any shape [1]_, which suit aligned images.
    window, windows : int, optional
        With random support, the side in pixels and the number of the windows to learn from.
    parts : int, optional
        With random support, the number of patches in a window.
    noise : float, optional
        With random support, σ as a share of the typical distance between windows.
    seed : int, optional
    threads : int, optional
        By default, one for each core. The result does not depend on it.

    Returns
    -------
    WordMaps

    Raises
    ------
    MeanshiftError
        If a setting is wrong, an image cannot be used, or there are fewer distinct patches than
        words.

    References
    ----------
    .. [1] G. Appert and O. Catoni, "Information k-means and application to digital images", 2018.

    Examples
    --------
    An image that is flat on the left and striped on the right has a word for each.

    >>> image = np.zeros((64, 128), np.uint8)
    >>> image[::4, 64:] = 255
    >>> (words,) = patches([image], words=2).maps
    >>> words.shape
    (64, 128)
    >>> bool(words[32, 8] != words[32, 120])
    True
    """
    params = PatchesParams(
        words=words,
        size=size,
        stride=stride,
        describe=describe,
        working_size=working_size,
        support=support,
        window=window,
        windows=windows,
        parts=parts,
        noise=noise,
        seed=seed,
    )
    with thread_pool(threads) as workers:
        collection = _collect(images, vocabulary, params, workers)
        vocabulary = vocabulary or learn_vocabulary(collection, params)
        maps = workers.map(lambda image: _word_map(image, vocabulary, workers), collection.sources)
        return WordMaps(vocabulary, maps)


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
    """Turn each image into the shares of its visual words, and perhaps sort them into groups.

    Parameters
    ----------
    images : sequence of (row, column) or (row, column, band) arrays
        As for `patches`.
    vocabulary : Vocabulary, optional
        Apply these words, and learn none. Its levels are kept, unless `levels` asks for others.
    levels : sequence of int, optional
        A falling number of words for each level, starting with the vocabulary's own. A level merges
        words that share a context but do not appear together.
    groups : int, optional
        Sort the images into this many groups.
    words, size, stride, describe, working_size, support, window, windows, parts, noise : optional
        How to learn the vocabulary, as for `patches`.
    seed : int, optional
    threads : int, optional
        By default, one for each core. The result does not depend on it.

    Returns
    -------
    Bags

    Raises
    ------
    MeanshiftError
        If a setting is wrong, an image cannot be used, or the images are too few or too alike for
        the words, levels or groups.

    Examples
    --------
    >>> rows = np.random.default_rng(0).integers(0, 256, (2, 64, 1), np.uint8).repeat(64, axis=2)
    >>> images = [rows[0], rows[1], rows[0].T, rows[1].T]  # Striped across, and then down.
    >>> bags = bag(images, words=4, groups=2)
    >>> bags.bags.shape
    (4, 4)
    >>> (bags.groups == bags.groups[0]).tolist()
    [True, True, False, False]
    """
    params = BagParams(
        words=words,
        size=size,
        stride=stride,
        describe=describe,
        working_size=working_size,
        support=support,
        window=window,
        windows=windows,
        parts=parts,
        noise=noise,
        seed=seed,
        levels=tuple(levels),
        groups=groups,
    )
    with thread_pool(threads) as workers:
        collection = _collect(images, vocabulary, params, workers)
        vocabulary = vocabulary or learn_vocabulary(collection, params)
        return make_bags(collection, vocabulary, params)


def search(
    query: Any, bags: Bags, *, top: int = SearchParams.top, threads: int | None = None
) -> Matches:
    """Find the images that look most like a query.

    They are ranked by the Hellinger distance between bags, with help for copies of the query that
    were resized, compressed or cropped. Mirrored and rotated copies get none.

    Parameters
    ----------
    query : (row, column) or (row, column, band) array
        One image, as for `patches`.
    bags : Bags
        From `bag`, or from `meanshift_cli.jobs.bag.load_bags`.
    top : int, optional
        How many images to return, at most.
    threads : int, optional
        By default, one for each core. The result does not depend on it.

    Returns
    -------
    Matches

    Raises
    ------
    MeanshiftError
        If a setting is wrong, or the query cannot be used.

    Examples
    --------
    >>> images = list(np.random.default_rng(0).integers(0, 256, (6, 96, 96), np.uint8))
    >>> bags = bag(images, words=32)
    >>> cropped = images[3][4:, 4:]
    >>> search(cropped, bags, top=1).images.tolist()
    [3]
    """
    params = SearchParams(top=top)
    with thread_pool(threads) as workers:
        working = _read_array(query, bags.vocabulary.working_size, workers)
        return bags.nearest(working, params.top, workers)


def _collect(
    images: Any, vocabulary: Vocabulary | None, params: PatchesParams, workers: Workers
) -> Collection[WorkingImage]:
    """Collect a caller's images, at the working size of the vocabulary if there is one."""
    if _is_one_image(images):
        images = [images]
    if not len(images):
        raise MeanshiftError("there are no images")
    if vocabulary is None:
        return collect_working(images, _read_array, params.working_side, workers)
    params.check_given(vocabulary.words.count)
    return collect_working(images, _read_array, vocabulary.working_size, workers)


def _is_one_image(images: Any) -> bool:
    """Tell one image from a list or a stack of them."""
    if not isinstance(images, np.ndarray):
        return False
    if images.ndim == 3:
        return images.shape[2] in PICTURE_BANDS
    return images.ndim < 3


def _read_array(image: Any, side: int, workers: Workers) -> WorkingImage:
    raster = Selection(as_raster(image))
    return to_working(raster, raster.shape, side, workers)


def _word_map(image: Any, vocabulary: Vocabulary, workers: Workers) -> Array:
    """Return the words of level 1 for an array's pixels."""
    raster = Selection(as_raster(image))
    working = to_working(raster, raster.shape, vocabulary.working_size, workers)
    valid = raster.read(raster.box).valid
    return vocabulary.word_maps(working, valid, workers)[0]
