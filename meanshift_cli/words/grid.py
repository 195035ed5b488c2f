"""Words for the patches on a grid: the k-means centers of their descriptors."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np

from meanshift_cli.clustering.kmeans.fit import count_distinct, refine
from meanshift_cli.clustering.kmeans.lloyd import NearestCenterSearch
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.clustering.kmeans.starts import choose_seeds
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.limits import MAX_DESCRIPTOR_NUMBERS
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.descriptors import Grid
from meanshift_cli.words.sampling import stratified_sample
from meanshift_cli.words.working import MIN_VALID_SHARE, WorkingImage

Drawn = TypeVar("Drawn")

EXAMPLES_PER_WORD = 9  # They are shown three by three.
SHIFTS_PER_AXIS = 4  # Positions of the grid that a search tries, along each axis.
MIN_STRIDES_TO_SHIFT = 4  # A shift costs a row and a column of patches, so small queries get none.

# Learning takes time by the number of words, and not by that of images. Each sample has its least
# size, or the size for the number of words if that is more.
MIN_SAMPLE_IMAGES, WORDS_PER_SAMPLE_IMAGE = 96, 4
MIN_SAMPLE_PATCHES, SAMPLE_PATCHES_PER_WORD = 16_384, 48
MIN_SEED_CANDIDATES, SEED_CANDIDATES_PER_WORD = 2048, 8
# Past a few steps, many words move without making better bags. Few words are cheap to settle.
MIN_LLOYD_STEPS, LLOYD_STEPS_TIMES_WORDS = 6, 1024

COLOR_PROBE_IMAGES = 9  # So many images choose the default descriptor.
COLOR_PROBE_STEP = 4  # Pixels between those that are looked at.
MAX_GRAY_CHROMA = 6  # Levels between a gray pixel's largest and smallest channel: JPEG's noise.
MAX_COLORED_SHARE = 0.05  # Of the pixels of an image that still counts as gray.


@dataclass(frozen=True)
class GridWords:
    """Words for square patches. `Vocabulary` lists what they share with `RandomWords`.

    Attributes
    ----------
    grid : Grid
    centers : (word, descriptor) float
        The most frequent word is first.
    """

    grid: Grid
    centers: Array

    @property
    def count(self) -> int:
        """The number of words."""
        return len(self.centers)

    def bag(self, image: WorkingImage, workers: Workers) -> Array:
        """Return P(W|X), the share of the image's patches that each word has."""
        words = self._patch_words(image)
        counts = np.bincount(words.ravel(), minlength=self.count + 1)[1:]  # 0 is no-data.
        return counts / counts.sum()

    def query_bags(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the bag, and then the bags for other positions of the grid, which a crop moves."""
        stride = self.grid.stride
        is_large = min(image.pixels.shape[:2]) >= MIN_STRIDES_TO_SHIFT * stride
        if image.valid is not None or not is_large:
            return self.bag(image, workers)[None]

        shifts = range(0, stride, math.ceil(stride / SHIFTS_PER_AXIS))
        bags = []
        for top, left in itertools.product(shifts, shifts):
            cropped = replace(image, pixels=image.pixels[top:, left:])
            bags.append(self.bag(cropped, workers))
        return np.array(bags)

    def word_map(self, image: WorkingImage, workers: Workers) -> Array:
        """Give each pixel of the original the word, from 1, of the nearest patch."""
        words = self._patch_words(image).astype(np.uint16)
        rows = self._nearest_patches(image, len(words), axis=0)
        columns = self._nearest_patches(image, words.shape[1], axis=1)
        return words.take(columns, axis=1).take(rows, axis=0)

    def examples(self, images: Collection[WorkingImage], seed: int) -> list[list[Array]]:
        """Return, for each word, the sampled RGB patches that are nearest to it."""
        random = np.random.default_rng(seed)
        drawn = _sample(images, _draw_with_pixels, self.grid, self.count, random)
        descriptors = np.concatenate([descriptors for descriptors, _ in drawn])
        patches = np.concatenate([patches for _, patches in drawn])

        assigned = refine(descriptors, self.centers, self.grid.model, workers=images.workers)
        nearest_first = np.argsort(assigned.divergences, kind="stable")
        labels = assigned.labels[nearest_first]
        examples = []
        for word in range(self.count):
            nearest = nearest_first[labels == word][:EXAMPLES_PER_WORD]
            examples.append(list(patches[nearest]))
        return examples

    def pack(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings and the arrays that a saved file holds of these words."""
        return {"support": "grid", **asdict(self.grid)}, {"centers": self.centers}

    @staticmethod
    def unpack(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> "GridWords":
        """Undo `pack`."""
        grid = Grid(settings["describe"], settings["size"], settings["stride"])
        return GridWords(grid, arrays["centers"])

    def _patch_words(self, image: WorkingImage) -> Array:
        """Return each patch's word as (row, column): from 1, and 0 for a patch that lacks data."""
        descriptors, has_data = _describe(self.grid, image)
        points = MODELS[self.grid.model].points(descriptors.reshape(-1, self.grid.length))
        labels = np.empty(len(points), np.int32)
        self._nearest_center.run(points, labels)

        words = labels.reshape(descriptors.shape[:2]) + 1
        if has_data is not None:
            words[~has_data] = 0
        return words

    def _nearest_patches(self, image: WorkingImage, n_patches: int, axis: int) -> Array:
        """Say which patch's center is nearest to each pixel, along one axis of the original."""
        length = image.shape[axis]
        scale = image.pixels.shape[axis] / length
        pixel_centers = (np.arange(length) + 0.5) * scale
        strides_from_first = (pixel_centers - self.grid.size / 2) / self.grid.stride
        return np.clip(strides_from_first + 0.5, 0, n_patches - 1).astype(np.intp)

    @functools.cached_property
    def _nearest_center(self) -> NearestCenterSearch:
        model = MODELS[self.grid.model]
        return NearestCenterSearch(model.points(self.centers), model, np.dtype(np.float32))


def learn_grid_words(images: Collection[WorkingImage], params: PatchesParams) -> GridWords:
    """Cluster a bounded sample of patches into words."""
    random = np.random.default_rng(params.seed)
    n_words = params.word_count
    # This is drawn even if unused, so that asking for the default by name gives the same words.
    probed = stratified_sample(len(images), COLOR_PROBE_IMAGES, random)
    describe = params.describe or _default_descriptor(images, probed)
    grid = Grid(describe, params.size, params.stride or params.size)

    descriptors = np.concatenate(_sample(images, _draw_descriptors, grid, n_words, random))
    n_distinct = count_distinct(descriptors, n_words)
    if n_distinct < n_words:
        raise MeanshiftError(f"cannot make {n_words:,} words from {n_distinct:,} distinct patches")

    seeds = _seed_centers(descriptors, grid, n_words, random)
    max_steps = max(MIN_LLOYD_STEPS, LLOYD_STEPS_TIMES_WORDS // n_words)
    fitted = refine(descriptors, seeds, grid.model, max_steps=max_steps, workers=images.workers)
    frequencies = np.bincount(fitted.labels, minlength=n_words)
    most_frequent_first = np.argsort(-frequencies, kind="stable")
    return GridWords(grid, fitted.centers[most_frequent_first])


def _default_descriptor(images: Collection[WorkingImage], numbers: list[int]) -> str:
    """Describe color too if most of these images have some."""
    are_colorful = images.sample(_is_colorful, numbers)
    return "color" if sum(are_colorful) > len(are_colorful) / 2 else "gradient"


def _is_colorful(_number: int, image: WorkingImage) -> bool:
    if image.pixels.ndim == 2:
        return False
    chroma = np.ptp(image.pixels[::COLOR_PROBE_STEP, ::COLOR_PROBE_STEP], axis=2)
    colored_share = (chroma > MAX_GRAY_CHROMA).mean()
    return bool(colored_share > MAX_COLORED_SHARE)


def _seed_centers(
    descriptors: Array, grid: Grid, n_words: int, random: np.random.Generator
) -> Array:
    """Pick the first centers by k-means++, from a smaller sample."""
    n_candidates = max(MIN_SEED_CANDIDATES, SEED_CANDIDATES_PER_WORD * n_words)
    candidates = descriptors[stratified_sample(len(descriptors), n_candidates, random)]
    model = MODELS[grid.model]
    positions = model.euclidean(model.points(candidates))
    return candidates[choose_seeds(positions, np.ones(len(candidates)), n_words, random)]


def _describe(grid: Grid, image: WorkingImage) -> tuple[Array, Array | None]:
    """Return the descriptors (row, column, length), and which patches have data. None is all."""
    height, width = image.pixels.shape[:2]
    n_patches = height * width // grid.stride**2
    if n_patches * grid.length > MAX_DESCRIPTOR_NUMBERS:
        raise MeanshiftError(
            f"its descriptors would be over the limit of {MAX_DESCRIPTOR_NUMBERS:,} numbers: "
            "raise --stride or lower --working-size"
        )
    has_data = None
    if image.valid is not None:
        has_data = grid.cut(image.valid).mean(axis=(2, 3)) > MIN_VALID_SHARE
        if not has_data.any():
            raise MeanshiftError("no patch has data in most of its pixels")
    return grid.descriptors(image.pixels), has_data


def _sample(
    images: Collection[WorkingImage],
    draw: Callable[[Grid, Array, int, WorkingImage], Drawn],
    grid: Grid,
    n_words: int,
    random: np.random.Generator,
) -> list[Drawn]:
    """`draw` equally many patches from each of a sample of images, enough in all for `n_words`."""
    n_images = max(MIN_SAMPLE_IMAGES, n_words // WORDS_PER_SAMPLE_IMAGE)
    n_patches = max(MIN_SAMPLE_PATCHES, SAMPLE_PATCHES_PER_WORD * n_words)
    numbers = stratified_sample(len(images), n_images, random)
    # All images share these random numbers, so that it does not matter which thread takes which.
    jitter = random.random(math.ceil(n_patches / len(numbers)))
    return images.sample(functools.partial(draw, grid, jitter), numbers)


def _draw_descriptors(grid: Grid, jitter: Array, _number: int, image: WorkingImage) -> Array:
    """Return the descriptors of some of an image's patches, as (patch, length)."""
    descriptors, has_data = _describe(grid, image)
    rows, columns = _choose_patches(descriptors.shape[:2], has_data, jitter)
    return descriptors[rows, columns]


def _draw_with_pixels(
    grid: Grid, jitter: Array, _number: int, image: WorkingImage
) -> tuple[Array, Array]:
    """Return what `_draw_descriptors` does, and those patches as (patch, y, x, RGB)."""
    descriptors, has_data = _describe(grid, image)
    rows, columns = _choose_patches(descriptors.shape[:2], has_data, jitter)
    patches = grid.cut(np.atleast_3d(image.pixels))[rows, columns]
    channels_last = patches.transpose(0, 2, 3, 1)
    rgb = np.broadcast_to(channels_last, (len(patches), grid.size, grid.size, 3))
    return descriptors[rows, columns], rgb


def _choose_patches(
    shape: tuple[int, int], has_data: Array | None, jitter: Array
) -> tuple[Array, Array]:
    """Return the rows and columns of up to `len(jitter)` patches with data, on a grid of `shape`.

    The patches are cut into even strata, and `jitter` says, from 0 to 1, where to take one in each.
    """
    n_rows, n_columns = shape
    chosen = np.arange(n_rows * n_columns) if has_data is None else np.flatnonzero(has_data)
    n_strata = len(jitter)
    if len(chosen) > n_strata:
        positions = (np.arange(n_strata) + jitter) * (len(chosen) / n_strata)
        chosen = chosen[positions.astype(int)]
    return np.divmod(chosen, n_columns)
