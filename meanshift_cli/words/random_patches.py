"""Find patches of any shape: sets of pixels that vary together from window to window.

X_1 to X_n are windows of one size, and a few of them are the auxiliary windows θ, the *anchors*.
Each anchor's pixels s are clustered into *parts*, by information k-means on

    P(j|s) ∝ exp(−|X_θ(s) − X_j(s)|² / 2σ²)

which says what windows j resemble the anchor at s. A patch t is one part of one anchor. The method
is that of Appert and Catoni (2018), and the symbols are those of docs/words.md.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.fit import count_distinct, fit
from meanshift_cli.clustering.kmeans.lloyd import NearestCenterSearch
from meanshift_cli.clustering.kmeans.models import MODELS
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.jit.workers import Workers, spans
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words._random_patches import add_part_distances, pixel_distances
from meanshift_cli.words.sampling import stratified_sample

MAX_ANCHORS = 32  # The time that a bag takes, and the size of a vocabulary, grow with this.
MIN_LOG_PROBABILITY = -600.0  # Not far below this, a probability rounds to zero in float64.
PAPER_LEVEL = 255  # White, around a patch that is cut out.

# An anchor's parts are fitted on a sample of its pixels, and then all are assigned. The sample has
# its least size, or the size for the number of parts if that is more.
MIN_SAMPLE_PIXELS, SAMPLE_PIXELS_PER_PART = 4096, 64
# Every anchor has a k-means fit of its own, so each is kept short.
RESTARTS = 3
MAX_LLOYD_STEPS = 30

PIXELS_PER_BATCH = 2048  # So many have their likelihoods in memory at a time.
TRANSPOSED_VALUES = 1024  # Of each window at a time. Pieces that fit the cache go far faster.


@dataclass(frozen=True)
class Patches:
    """The patches t of all the anchors.

    Attributes
    ----------
    anchors : (anchor, y, x, channel) uint8
    parts : (anchor, y, x) uint8
        The part that holds each pixel, counting from 0.
    sigma : float
        σ, in 8-bit levels.
    """

    anchors: Array
    parts: Array
    sigma: float

    @functools.cached_property
    def sizes(self) -> Array:
        """|t|, as (anchor, part). An anchor with few distinct pixels leaves some parts empty."""
        n_parts = int(self.parts.max()) + 1
        return np.array([np.bincount(parts.ravel(), minlength=n_parts) for parts in self.parts])

    def log_likelihoods(self, windows: Array, workers: Workers) -> Array:
        """Say how well each patch fits each window X.

        Parameters
        ----------
        windows : (window, y, x, channel) uint8
            Each has the shape of an anchor.
        workers : Workers

        Returns
        -------
        (window, anchor, part) float
            −(the mean over s in t of |X_θ(s) − X(s)|²) / 2σ².
        """
        stack = _stack(windows)
        n_pixels, n_channels, n_padded = stack.shape
        n_anchors, n_parts = self.sizes.shape
        anchors = self.anchors.reshape(n_anchors, n_pixels, n_channels)
        parts = self.parts.reshape(n_anchors, n_pixels)
        sums = np.zeros((n_anchors, n_parts, n_padded), np.int64)

        def add_up(anchor: int) -> None:
            add_part_distances(anchors[anchor], stack, parts[anchor], sums[anchor])

        workers.map(add_up, range(n_anchors))
        sums_by_window = sums.transpose(2, 0, 1)[: len(windows)]
        return sums_by_window / (-2 * self.sigma**2 * np.maximum(self.sizes, 1))

    def cut_out(self, anchor: int, part: int, max_side: int) -> Array:
        """Draw one patch on white, skipping pixels to be at most `max_side` wide."""
        step = math.ceil(self.parts.shape[1] / max_side)
        is_inside = self.parts[anchor, ::step, ::step] == part
        return np.where(is_inside[..., None], self.anchors[anchor, ::step, ::step], PAPER_LEVEL)


def learn_patches(windows: Array, params: PatchesParams, workers: Workers) -> Patches:
    """Take some of `windows` (window, y, x, channel) as anchors, and split each into parts."""
    random = np.random.default_rng(params.seed)
    n_windows = len(windows)
    anchors = windows[stratified_sample(n_windows, MAX_ANCHORS, random)]
    stack = _stack(windows)
    sample_size = max(MIN_SAMPLE_PIXELS, SAMPLE_PIXELS_PER_PART * params.parts)
    sampled_pixels = stratified_sample(len(stack), sample_size, random)

    sigma = params.noise * _typical_distance(stack[sampled_pixels, :, :n_windows])
    splitter = _AnchorSplitter(stack, n_windows, sampled_pixels, sigma, params, workers)
    parts = np.array(workers.map(splitter.split, anchors))
    return Patches(anchors, parts, sigma)


@dataclass(frozen=True)
class _AnchorSplitter:
    """Clusters the pixels s of one anchor after another by P(j|s), for the windows j in `stack`."""

    stack: Array
    n_windows: int
    sampled_pixels: list[int]
    sigma: float
    params: PatchesParams
    workers: Workers

    def split(self, anchor: Array) -> Array:
        """Return the part of each pixel of an anchor (y, x, channel), as (y, x) uint8."""
        n_pixels, n_channels, _ = self.stack.shape
        flat_anchor = anchor.reshape(n_pixels, n_channels)
        centers = self._fit_centers(flat_anchor)

        nearest_center = NearestCenterSearch(
            np.log(centers), MODELS["histogram"], np.dtype(np.float32)
        )
        labels = np.empty(n_pixels, np.int32)
        for batch in spans(n_pixels, PIXELS_PER_BATCH):
            # The nearest center does not depend on a row's total, so these need no normalizing.
            nearest_center.run(self._log_likelihoods(flat_anchor, batch), labels[batch])
        return labels.astype(np.uint8).reshape(anchor.shape[:2])

    def _fit_centers(self, flat_anchor: Array) -> Array:
        """Cluster P(j|s) for the sampled pixels, and return the centers as (part, window)."""
        posteriors = np.exp(self._log_likelihoods(flat_anchor, self.sampled_pixels), dtype=float)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        n_parts = min(self.params.parts, count_distinct(posteriors, self.params.parts))
        return fit(
            posteriors,
            n_parts,
            restarts=RESTARTS,
            seed=self.params.seed,
            max_steps=MAX_LLOYD_STEPS,
            workers=self.workers,
        ).centers

    def _log_likelihoods(self, flat_anchor: Array, pixels: slice | list[int]) -> Array:
        """Return −|X_θ(s) − X_j(s)|² / 2σ² for some pixels s, as (pixel, window) float32."""
        stack = self.stack[pixels]
        n_pixels, _, n_padded = stack.shape
        logs = np.empty((n_pixels, n_padded), np.float32)
        pixel_distances(flat_anchor[pixels], stack, -0.5 / self.sigma**2, logs)
        return np.maximum(logs[:, : self.n_windows], MIN_LOG_PROBABILITY)


def _typical_distance(values: Array) -> float:
    """Return the root mean square of |X_i(s) − X_j(s)|, for values (pixel, channel, window)."""
    pixel_variances = values.var(axis=2).sum(axis=1)
    variance = pixel_variances.mean()
    if not variance:
        raise MeanshiftError("the windows are all alike, so they have no patches")
    return float(np.sqrt(2 * variance))


def _stack(windows: Array) -> Array:
    """Lay windows out as (pixel, channel, window), with black ones to fill the last vector."""
    n_windows, height, width, n_channels = windows.shape
    n_padded = math.ceil(n_windows / WIDTH) * WIDTH
    n_values = height * width * n_channels
    flat_windows = windows.reshape(n_windows, n_values)
    stack = np.zeros((n_values, n_padded), np.uint8)
    for piece in spans(n_values, TRANSPOSED_VALUES):
        stack[piece, :n_windows] = flat_windows[:, piece].T
    return stack.reshape(height * width, n_channels, n_padded)
