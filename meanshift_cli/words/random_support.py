"""Words for patches of any shape (Appert and Catoni, 2018). The symbols are those of docs/words.md.

With L(t, X) for how well the patch t fits the window X, from `Patches.log_likelihoods`,

    P(t|X) ∝ |t| L(t, X) / Z_t

where Z_t sums L(t, X_j) over the windows j that were learned from. The words W are clusters of
P(j|t) ∝ P(t|X_j), with weights |t|, and P(W|X) adds up P(t|X) over the patches of W.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanshift_cli.clustering.kmeans.fit import count_distinct, fit
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.random_patches import MIN_LOG_PROBABILITY, Patches, learn_patches
from meanshift_cli.words.windows import covering_windows, sample_windows
from meanshift_cli.words.working import WorkingImage

EXAMPLES_PER_WORD = 4  # They are shown two by two.
MAX_EXAMPLE_SIDE = 128  # Pixels.


@dataclass(frozen=True)
class RandomWords:
    """Words for patches of any shape. `Vocabulary` lists what they share with `GridWords`.

    Attributes
    ----------
    patches : Patches
    log_totals : (anchor, part) float
        log Z_t.
    labels : (anchor, part) int
        Each patch's word, counting from 0.
    """

    patches: Patches
    log_totals: Array
    labels: Array

    @property
    def count(self) -> int:
        """The number of words."""
        return int(self.labels.max()) + 1

    def patch_shares(self, windows: Array, workers: Workers) -> Array:
        """Return P(t|X) for windows (window, y, x, channel), as (window, anchor, part)."""
        return _patch_shares(self._log_ratios(windows, workers), self.patches.sizes)

    def word_shares(self, windows: Array, workers: Workers) -> Array:
        """Return P(W|X) for windows (window, y, x, channel), as (window, word)."""
        labels = self.labels.ravel()
        word_shares = [
            np.bincount(labels, weights=shares.ravel(), minlength=self.count)
            for shares in self.patch_shares(windows, workers)
        ]
        return np.array(word_shares)

    def bag(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the mean of P(W|X) over the windows X that cover the image."""
        sums = np.zeros(self.count)
        for _, windows in self._cover(image):
            sums += self.word_shares(windows, workers).sum(axis=0)
        return sums / sums.sum()

    def query_bags(self, image: WorkingImage, workers: Workers) -> Array:
        """Return the bags that a search compares: only the image's own."""
        return self.bag(image, workers)[None]

    def word_map(self, image: WorkingImage, workers: Workers) -> Array:
        """Give each pixel of the original the word, from 1, of the best patch that holds it."""
        side = self.patches.parts.shape[1]
        height, width = image.pixels.shape[:2]
        words = np.zeros((max(height, side), max(width, side)), np.uint16)
        for corners, windows in self._cover(image):
            batch_log_ratios = self._log_ratios(windows, workers)
            for (top, left), log_ratios in zip(corners, batch_log_ratios, strict=True):
                words[top : top + side, left : left + side] = self._window_words(log_ratios)
        unpadded = words[:height, :width]
        return resize(unpadded, image.shape, Resampling.NEAREST, workers=workers).values

    def examples(self, images: Collection[WorkingImage], seed: int) -> list[list[Array]]:
        """Return each word's largest patches, cut out of their anchors. It needs no images."""
        sizes = self.patches.sizes
        largest_first = np.argsort(-sizes, axis=None, kind="stable")
        anchors, parts = np.unravel_index(largest_first, sizes.shape)
        examples: list[list[Array]] = [[] for _ in range(self.count)]
        for anchor, part in zip(anchors, parts, strict=True):
            of_word = examples[self.labels[anchor, part]]
            if sizes[anchor, part] > 0 and len(of_word) < EXAMPLES_PER_WORD:
                of_word.append(self.patches.cut_out(anchor, part, MAX_EXAMPLE_SIDE))
        return examples

    def pack(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings and the arrays that a saved file holds of these words."""
        settings = {"support": "random", "sigma": self.patches.sigma}
        arrays = {
            "anchors": self.patches.anchors,
            "parts": self.patches.parts,
            "log_totals": self.log_totals,
            "labels": self.labels,
        }
        return settings, arrays

    @staticmethod
    def unpack(settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> "RandomWords":
        """Undo `pack`."""
        patches = Patches(arrays["anchors"], arrays["parts"], settings["sigma"])
        return RandomWords(patches, arrays["log_totals"], arrays["labels"])

    def _cover(self, image: WorkingImage) -> Iterator[tuple[Array, Array]]:
        """Cover an image with windows of the anchors' shape."""
        _, side, _, n_channels = self.patches.anchors.shape
        return covering_windows(image, side, n_channels)

    def _log_ratios(self, windows: Array, workers: Workers) -> Array:
        """Return log(L(t, X) / Z_t), as (window, anchor, part)."""
        return self.patches.log_likelihoods(windows, workers) - self.log_totals

    def _window_words(self, log_ratios: Array) -> Array:
        """Return the words (y, x) of one window, from its log ratios (anchor, part).

        A pixel lies in one patch of each anchor. The best of those is found by rank, since the
        highest rank also says which patch has it.
        """
        worst_first = np.argsort(log_ratios, axis=None, kind="stable")
        ranks = np.argsort(worst_first).astype(np.uint16).reshape(log_ratios.shape)
        pixel_ranks = [
            anchor_ranks.take(parts)
            for anchor_ranks, parts in zip(ranks, self.patches.parts, strict=True)
        ]
        best_ranks = np.max(pixel_ranks, axis=0)
        word_of_rank = self.labels.ravel()[worst_first] + 1
        return word_of_rank.take(best_ranks)


def learn_random_words(images: Collection[WorkingImage], params: PatchesParams) -> RandomWords:
    """Cut windows from the images, and learn words from them."""
    return learn_from_windows(sample_windows(images, params), params, images.workers)


def learn_from_windows(windows: Array, params: PatchesParams, workers: Workers) -> RandomWords:
    """Find patches in windows (window, y, x, channel), and cluster the patches into words."""
    patches = learn_patches(windows, params, workers)
    log_likelihoods = patches.log_likelihoods(windows, workers)
    log_totals = np.logaddexp.reduce(log_likelihoods, axis=0)
    patch_shares = _patch_shares(log_likelihoods - log_totals, patches.sizes)

    has_pixels = patches.sizes > 0
    shares_by_patch = patch_shares[:, has_pixels].T
    posteriors = shares_by_patch / shares_by_patch.sum(axis=1, keepdims=True)  # P(j|t)
    posteriors = np.maximum(posteriors, np.exp(MIN_LOG_PROBABILITY))

    n_words = params.word_count
    if params.words is None:  # Few distinct patches lower the number, unless it is `words`.
        n_words = min(n_words, count_distinct(posteriors, n_words))
    weights = patches.sizes[has_pixels]
    fitted = fit(
        posteriors, n_words, weights=weights, seed=params.seed, what="patches", workers=workers
    )
    labels = np.zeros(has_pixels.shape, np.int32)
    labels[has_pixels] = fitted.labels
    return RandomWords(patches, log_totals, labels)


def _patch_shares(log_ratios: Array, sizes: Array) -> Array:
    """Return P(t|X) ∝ |t| exp(log ratio), as (window, anchor, part)."""
    log_ratios = np.where(sizes > 0, log_ratios, -np.inf)
    # With each window's largest taken out, the exponentials cannot all round to zero.
    largest = log_ratios.max(axis=(1, 2), keepdims=True)
    shares = sizes * np.exp(log_ratios - largest)
    return shares / shares.sum(axis=(1, 2), keepdims=True)
