"""Patches of any shape, and their words. The symbols are those of docs/words.md.

X_1..X_n are windows of one size, and a few of them are the auxiliary windows θ, the *anchors*.
An anchor's pixels are clustered into *parts*. A patch t is one part of one anchor.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meanshift_cli.clustering.kmeans.fit import count_distinct, fit
from meanshift_cli.clustering.kmeans.lloyd import Search
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words._random_support import part_distances, pixel_distances
from meanshift_cli.words.descriptors import at_least, to_gray
from meanshift_cli.words.working import WorkingImage, spaced

ANCHORS = 32
SAMPLE_PIXELS = 4096  # An anchor's parts are fitted on this many, and then all are assigned.
LEAST_LOG = -600.0  # Below this, a probability would round to zero.


@dataclass(frozen=True)
class Patches:
    """anchors: uint8 (anchor, y, x, channel). parts: uint8 (anchor, y, x), counting from 0."""

    anchors: Array
    parts: Array
    sigma: float

    @cached_property
    def sizes(self) -> Array:
        """|t|, as (anchor, part). An anchor with few distinct pixels leaves some parts empty."""
        most = int(self.parts.max()) + 1
        return np.array([np.bincount(parts.ravel(), minlength=most) for parts in self.parts])

    def cut_out(self, anchor: int, part: int, side: int) -> Array:
        """Draw one patch on white, at most `side` pixels wide."""
        shown = (slice(None, None, -(-self.parts.shape[1] // side)),) * 2
        inside = self.parts[anchor][shown] == part
        return np.where(inside[..., None], self.anchors[anchor][shown], 255)

    def log_fits(self, windows: Array, workers: Workers) -> Array:
        """Return −mean over t of |X_θ(s) − X(s)|² / 2σ², as (window, anchor, part)."""
        stack = _stack(windows)
        sums = np.zeros((*self.sizes.shape, stack.shape[2]), np.int64)
        anchors = self.anchors.reshape(len(sums), *stack.shape[:2])
        parts = self.parts.reshape(len(sums), -1)
        workers.map(
            lambda a: part_distances(anchors[a], stack, parts[a], sums[a]), range(len(sums))
        )
        sums = sums.transpose(2, 0, 1)[: len(windows)]
        return sums / (-2 * self.sigma**2 * np.maximum(self.sizes, 1))


@dataclass(frozen=True)
class RandomWords:
    """Per (anchor, part): `log_totals` is log Z_t, and `labels` the patch's word, from 0."""

    patches: Patches
    log_totals: Array
    labels: Array

    @property
    def count(self) -> int:
        """The number of words."""
        return int(self.labels.max()) + 1

    def patch_shares(self, windows: Array, workers: Workers) -> Array:
        """Return P(T|X) for each window, as (window, anchor, part)."""
        return _patch_shares(
            self.patches.log_fits(windows, workers) - self.log_totals, self.patches.sizes
        )

    def word_shares(self, windows: Array, workers: Workers) -> Array:
        """Return P(W|X) for each window."""
        shares = self.patch_shares(windows, workers).reshape(len(windows), -1)
        return np.array([np.bincount(self.labels.ravel(), row, self.count) for row in shares])

    def bag(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the mean of P(W|X) over the windows that cover the image."""
        total = np.zeros(self.count)
        for _, windows in self._cover(image):
            total += self.word_shares(windows, workers).sum(axis=0)
        return total / total.sum()

    def views(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the bags that a search compares: only the image's own."""
        return self.bag(image, workers)[None]

    def word_map(self, image: WorkingImage, workers: Workers) -> Array:
        """Give each pixel the word, from 1, of the best fitting patch among those that hold it."""
        side, parts = self.patches.parts.shape[1], self.patches.parts
        words = np.zeros([max(length, side) for length in image.pixels.shape[:2]], np.uint16)
        labels = self.labels.ravel() + 1
        for corners, windows in self._cover(image):
            fits = self.patches.log_fits(windows, workers) - self.log_totals
            for (y, x), fitness in zip(corners, fits, strict=True):
                order = np.argsort(fitness, axis=None, kind="stable")
                ranks = np.argsort(order).astype(np.uint16).reshape(fitness.shape)
                best = np.max([own.take(held) for own, held in zip(ranks, parts, strict=True)], 0)
                words[y : y + side, x : x + side] = labels[order].take(best)
        height, width = image.pixels.shape[:2]
        return resize(
            words[:height, :width], image.shape, Resampling.NEAREST, workers=workers
        ).values

    def examples(self, images: Collection[WorkingImage], seed: int) -> list[list[Array]]:
        """Return each word's largest patches, cut out of their anchors onto white."""
        patches = self.patches
        found: list[list[Array]] = [[] for _ in range(self.count)]
        order = np.argsort(-patches.sizes, axis=None, kind="stable")
        for anchor, part in zip(*np.unravel_index(order, patches.sizes.shape), strict=True):
            shown = found[self.labels[anchor, part]]
            if patches.sizes[anchor, part] and len(shown) < 4:
                shown.append(patches.cut_out(anchor, part, 128))
        return found

    def _cover(self, image: WorkingImage) -> Iterator[tuple[Array, Array]]:
        """Yield corners and windows, in batches. They overlap as little as covering allows."""
        _, side, _, channels = self.patches.anchors.shape
        pixels = _with_channels(at_least(image.pixels, side), channels)
        ys, xs = (np.linspace(0, n - side, -(-n // side)).astype(int) for n in pixels.shape[:2])
        corners = _with_data(np.array([(y, x) for y in ys for x in xs]), image, side)
        if not len(corners):
            raise MeanshiftError("no window has data in most of its pixels")
        for batch in spans(len(corners), WIDTH * min(max(2**18 // side**2, 1), 8)):
            yield corners[batch], _cut(pixels, corners[batch], side)


def learn_random(images: Collection[WorkingImage], params: PatchesParams) -> RandomWords:
    """Cut windows from the images, and learn words from them."""
    random = np.random.default_rng(params.seed)
    numbers = spaced(len(images), params.windows, random)
    quota = -(-params.windows // len(numbers))
    cut = images.sample(partial(_draw, params.window, quota, params.seed), numbers)
    channels = max(windows.shape[3] for windows in cut)
    found = [_with_channels(window, channels) for windows in cut for window in windows]
    if len(found) < 2:
        raise MeanshiftError(
            f"the images do not hold two windows of {params.window} pixels a side: lower --window"
        )
    windows = np.stack([found[number] for number in spaced(len(found), params.windows, random)])
    del cut, found
    return learn_from_windows(windows, params, images.workers)


def learn_from_windows(windows: Array, params: PatchesParams, workers: Workers) -> RandomWords:
    """Cluster each anchor's pixels into patches, and the patches into words."""
    random = np.random.default_rng(params.seed)
    anchors = windows[spaced(len(windows), ANCHORS, random)]
    stack = _stack(windows)
    sample = spaced(len(stack), max(SAMPLE_PIXELS, 64 * params.parts), random)
    variance = stack[sample, :, : len(windows)].var(axis=2).sum(axis=1).mean()
    if not variance:
        raise MeanshiftError("the windows are all alike, so they have no patches")
    sigma = params.noise * float(np.sqrt(2 * variance))
    split = partial(_parts, stack, len(windows), sample, sigma, params, workers)
    patches = Patches(
        anchors, np.array(workers.map(split, anchors)).reshape(anchors.shape[:3]), sigma
    )
    del split, stack

    fits = patches.log_fits(windows, workers)
    log_totals = np.logaddexp.reduce(fits, axis=0)
    used = patches.sizes > 0
    shares = _patch_shares(fits - log_totals, patches.sizes)[:, used].T
    rows = np.maximum(shares / shares.sum(axis=1, keepdims=True), np.exp(LEAST_LOG))
    k = params.words or min(params.word_count, count_distinct(rows, params.word_count))
    labels = np.zeros(used.shape, np.int32)
    weights = patches.sizes[used]
    labels[used] = fit(
        rows, k, weights=weights, seed=params.seed, what="patches", workers=workers
    ).labels
    return RandomWords(patches, log_totals, labels)


def _parts(
    stack: Array,
    n: int,
    sample: list[int],
    sigma: float,
    params: PatchesParams,
    workers: Workers,
    anchor: Array,
) -> Array:
    """Cluster one anchor's pixels s by P(j|s) ∝ exp(−|X_θ(s) − X_j(s)|² / 2σ²)."""
    anchor = anchor.reshape(stack.shape[:2])

    def logs(pixels: slice | list[int]) -> Array:
        some = stack[pixels]
        out = np.empty((len(some), some.shape[2]), np.float32)
        pixel_distances(anchor[pixels], some, -0.5 / sigma**2, out)
        return np.maximum(out[:, :n], LEAST_LOG)

    rows = np.exp(logs(sample), dtype=float)
    rows /= rows.sum(axis=1, keepdims=True)
    k = min(params.parts, count_distinct(rows, params.parts))
    centers = fit(rows, k, restarts=3, seed=params.seed, max_steps=30, workers=workers).centers
    # The nearest center does not depend on a row's total, so the logs need no normalizing.
    search = Search(np.log(centers), MODELS["histogram"], np.dtype(np.float32))
    labels = np.empty(len(stack), np.int32)
    for piece in spans(len(stack), 2048):
        search.run(logs(piece), labels[piece])
    return labels.astype(np.uint8)


def _patch_shares(log_ratios: Array, sizes: Array) -> Array:
    """Return P(t|X) ∝ |t| exp(log_ratios), for (window, anchor, part)."""
    log_ratios = np.where(sizes > 0, log_ratios, -np.inf)
    shares = sizes * np.exp(log_ratios - log_ratios.max(axis=(1, 2), keepdims=True))
    return shares / shares.sum(axis=(1, 2), keepdims=True)


def _stack(windows: Array) -> Array:
    """Lay windows out as the kernels take them."""
    count, height, width, channels = windows.shape
    flat = windows.reshape(count, -1)
    stack = np.zeros((flat.shape[1], -(-count // WIDTH) * WIDTH), np.uint8)
    for piece in spans(len(stack), 1024):  # Pieces that fit the cache transpose far faster.
        stack[piece, :count] = flat[:, piece].T
    return stack.reshape(height * width, channels, -1)


def _draw(side: int, quota: int, seed: int, _: int, image: WorkingImage) -> Array:
    """Cut up to `quota` windows at distinct random places."""
    pixels = np.atleast_3d(image.pixels)
    rows, columns = (max(length - side + 1, 0) for length in pixels.shape[:2])
    if not rows * columns:
        return np.empty((0, side, side, 1), np.uint8)
    random = np.random.default_rng([seed, int(pixels[::7, ::7].sum())])
    places = random.choice(rows * columns, min(quota, rows * columns), replace=False)
    return _cut(pixels, _with_data(np.stack(np.divmod(places, columns), 1), image, side), side)


def _with_data(corners: Array, image: WorkingImage, side: int) -> Array:
    if image.valid is None:
        return corners
    return corners[[image.valid[y : y + side, x : x + side].mean() > 0.5 for y, x in corners]]


def _cut(pixels: Array, corners: Array, side: int) -> Array:
    return sliding_window_view(pixels, (side, side, pixels.shape[2]))[*corners.T, 0]


def _with_channels(pixels: Array, channels: int) -> Array:
    if channels == 1 and pixels.shape[2:] == (3,):
        pixels = to_gray(pixels)
    return np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], channels))
