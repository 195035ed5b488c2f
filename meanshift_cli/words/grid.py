"""Words for the patches on a grid."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from meanshift_cli.clustering.kmeans.fit import count_distinct, refine
from meanshift_cli.clustering.kmeans.lloyd import Search
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.clustering.kmeans.starts import choose_seeds
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.descriptors import Grid
from meanshift_cli.words.working import WorkingImage, is_colorful, nearest_cells, spaced

SAMPLE_IMAGES = 96
SAMPLE, SAMPLE_PER_WORD = 16_384, 48  # Patches to learn from, whichever is more.
SEED_SAMPLE_PER_WORD = 8
PHASES = 4  # Positions of the grid that a search tries, along each axis.
EXAMPLES = 9
MAX_NUMBERS = 1 << 27  # In one image's descriptors: half a gigabyte.


@dataclass(frozen=True)
class GridWords:
    """`centers` is (word, descriptor), with the most frequent word first."""

    grid: Grid
    centers: Array

    @property
    def count(self) -> int:
        """The number of words."""
        return len(self.centers)

    def bag(self, image: WorkingImage, workers: Workers) -> Array:
        """Return P(W|X), the share of the image's patches that each word has."""
        counts = np.bincount(self.words(image).ravel(), minlength=self.count + 1)[1:]
        return counts / counts.sum()

    def views(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the bag, and then the bags for other positions of the grid, which a crop moves."""
        views, stride = [self.bag(image, workers)], self.grid.stride
        shifts = range(0, stride, -(-stride // PHASES))
        if image.valid is None and min(image.pixels.shape[:2]) >= 4 * stride:
            moved = [image.pixels[y:, x:] for y in shifts for x in shifts if y or x]
            views += [self.bag(replace(image, pixels=pixels), workers) for pixels in moved]
        return np.array(views)

    def words(self, image: WorkingImage) -> Array:
        """Return each patch's word, counting from 1, and 0 for a patch that lacks data."""
        rows, kept = _describe(self.grid, image)
        labels = np.empty(rows.shape[:2], np.int32)
        points = MODELS[self.grid.model].points(rows.reshape(labels.size, -1))
        self._search.run(points, labels.reshape(-1))
        return labels + 1 if kept is None else (labels + 1) * kept

    def word_map(self, image: WorkingImage, workers: Workers) -> Array:
        """Give each pixel of the original the word of the nearest patch."""
        words = self.words(image).astype(np.uint16)
        for axis in (1, 0):
            sides = image.shape[axis], image.pixels.shape[axis], words.shape[axis]
            words = words.take(nearest_cells(*sides, self.grid.size, self.grid.stride), axis)
        return words

    def examples(self, images: Collection[WorkingImage], seed: int) -> list[list[Array]]:
        """Return, for each word, the sampled patches that are nearest to it."""
        random = np.random.default_rng(seed)
        rows, patches = _sample(images, self.grid, self.count, random, with_pixels=True)
        found = refine(rows, self.centers, self.grid.model, workers=images.workers)
        order = np.argsort(found.divergences, kind="stable")
        labels = found.labels[order]
        return [list(patches[order[labels == word][:EXAMPLES]]) for word in range(self.count)]

    @cached_property
    def _search(self) -> Search:
        model = MODELS[self.grid.model]
        return Search(model.points(self.centers), model, np.dtype(np.float32))


def learn_grid(images: Collection[WorkingImage], params: PatchesParams) -> GridWords:
    """Cluster a bounded sample of patches into words."""
    random, k = np.random.default_rng(params.seed), params.word_count
    probed = spaced(len(images), 9, random)
    describe = params.describe or _choose_descriptor(images.sample(is_colorful, probed))
    grid = Grid(describe, params.size, params.stride or params.size)
    rows, _ = _sample(images, grid, k, random)
    if (distinct := count_distinct(rows, k)) < k:
        raise MeanshiftError(f"cannot make {k:,} words from {distinct:,} distinct patches")
    model = MODELS[grid.model]
    some = rows[spaced(len(rows), max(2048, SEED_SAMPLE_PER_WORD * k), random)]
    seeds = choose_seeds(model.euclidean(model.points(some)), np.ones(len(some)), k, random)
    # Past a few steps, many words move without making better bags. Few words are cheap to settle.
    found = refine(
        rows, some[seeds], grid.model, max_steps=max(6, 1024 // k), workers=images.workers
    )
    order = np.argsort(-np.bincount(found.labels, minlength=k), kind="stable")
    return GridWords(grid, found.centers[order])


def _choose_descriptor(colorful: list[bool]) -> str:
    return "color" if 2 * sum(colorful) > len(colorful) else "gradient"


def _describe(grid: Grid, image: WorkingImage) -> tuple[Array, Array | None]:
    """Return the descriptors, and which patches mostly hold data, if any pixel does not."""
    height, width = image.pixels.shape[:2]
    if height * width // grid.stride**2 * grid.length > MAX_NUMBERS:
        raise MeanshiftError(
            f"its descriptors would be over the limit of {MAX_NUMBERS:,} numbers: "
            "raise --stride or lower --working-size"
        )
    kept = None if image.valid is None else grid.cut(image.valid).mean(axis=(2, 3)) > 0.5
    if kept is not None and not kept.any():
        raise MeanshiftError("no patch has data in most of its pixels")
    return grid.descriptors(image.pixels), kept


def _sample(
    images: Collection[WorkingImage],
    grid: Grid,
    k: int,
    random: np.random.Generator,
    with_pixels: bool = False,
) -> tuple[Array, Array]:
    numbers = spaced(len(images), max(SAMPLE_IMAGES, k // 4), random)
    quota = -(-max(SAMPLE, SAMPLE_PER_WORD * k) // len(numbers))
    draw = partial(_draw, grid, random.random(quota), with_pixels)
    rows, patches = zip(*images.sample(draw, numbers), strict=True)
    return np.concatenate(rows), np.concatenate(patches)


def _draw(
    grid: Grid, jitter: Array, with_pixels: bool, _: int, image: WorkingImage
) -> tuple[Array, Array]:
    """Take a patch from each of `len(jitter)` stretches of the grid, with its RGB if asked."""
    rows, kept = _describe(grid, image)
    columns, rows = rows.shape[1], rows.reshape(-1, grid.length)
    chosen = np.arange(len(rows)) if kept is None else np.flatnonzero(kept)
    if len(chosen) > len(jitter):
        marks = (np.arange(len(jitter)) + jitter) * (len(chosen) / len(jitter))
        chosen = chosen[marks.astype(int)]
    if not with_pixels:
        return rows[chosen], np.empty(0)
    patches = grid.cut(np.atleast_3d(image.pixels))[np.divmod(chosen, columns)]
    shape = len(chosen), grid.size, grid.size, 3
    return rows[chosen], np.broadcast_to(patches.transpose(0, 2, 3, 1), shape)
