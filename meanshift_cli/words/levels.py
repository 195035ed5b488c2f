"""Merge words that share a context but do not appear together, as synonyms do.

The mean context of a word w is c_w(v) = mean over images X of P(w|X) P(v|X) / P(w). Its own share
c_w(w) moves to an outer state Δ, and the zero that this leaves keeps w apart from the words that
appear with it. The contexts are then clustered with weights P(w).

Appert and Catoni (2018) ask for equal laws of the context. Only its mean is compared here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.fit import fit
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans

CONTEXT_SMOOTHING = 0.001  # The zeros of a context are its signal, so they are barely filled.
BAGS_PER_BATCH = 4096  # So many are held in float64 at a time.


@dataclass(frozen=True)
class Level:
    """Fewer words, each of which merges some words W of the level below.

    Attributes
    ----------
    labels : (word below,) int
        label(W), the word of this level that W went into, counting from 0.
    shares : (word below,) float
        P(W | label(W)), over the images that the level was learned from.

    Examples
    --------
    >>> level = Level(labels=np.array([0, 1, 0]), shares=np.array([0.75, 1.0, 0.25]))
    >>> level.count
    2
    >>> merged = level.merge(np.array([[0.25, 0.5, 0.25]]))
    >>> merged.tolist()
    [[0.5, 0.5]]
    >>> level.expand(merged).tolist()
    [[0.375, 0.5, 0.125]]
    """

    labels: Array
    shares: Array

    @property
    def count(self) -> int:
        """The number of words at this level."""
        return int(self.labels.max()) + 1

    def merge(self, bags: Array) -> Array:
        """Turn bags of the level below into bags of this one, by adding up the merged words.

        Parameters
        ----------
        bags : (image, word below) float

        Returns
        -------
        (image, word) float
        """
        merged = np.empty((len(bags), self.count), bags.dtype)
        for label in range(self.count):
            merged[:, label] = bags[:, self.labels == label].sum(axis=1, dtype=float)
        return merged

    def expand(self, bags: Array) -> Array:
        """Estimate the bags of the level below: P(W|X) = P(label(W)|X) P(W | label(W)).

        Parameters
        ----------
        bags : (image, word) or (word,) float

        Returns
        -------
        (image, word below) or (word below,) float
            Over the images that the level was learned from, their mean is that of the true bags.
        """
        return bags[..., self.labels] * self.shares


def learn_levels(
    bags: Array, counts: Sequence[int], seed: int, workers: Workers
) -> tuple[Level, ...]:
    """Learn a level for each of `counts`, from the bags (image, word) of the one before it."""
    levels = []
    for n_words in counts:
        level = _learn_level(bags, n_words, seed, workers)
        levels.append(level)
        bags = level.merge(bags)
    return tuple(levels)


def mean_contexts(bags: Array) -> tuple[Array, Array]:
    """Find the mean context of each word.

    Parameters
    ----------
    bags : (image, word) float

    Returns
    -------
    contexts : (word, word + 1) float
        c_w(v), with Δ as the last column. A word that no image has gets only zeros.
    frequencies : (word,) float
        P(w).
    """
    joint = _cooccurrence(bags)
    frequencies = joint.sum(axis=1)
    with_outer_state = np.column_stack([joint, joint.diagonal()])
    np.fill_diagonal(with_outer_state, 0)
    return with_outer_state / _one_for_zero(frequencies)[:, None], frequencies


def _learn_level(bags: Array, n_words: int, seed: int, workers: Workers) -> Level:
    contexts, frequencies = mean_contexts(bags)
    smoothing = choose_smoothing(contexts, CONTEXT_SMOOTHING, workers)
    contexts = smoothing.apply(contexts, workers)
    labels = fit(
        contexts, n_words, weights=frequencies, seed=seed, what="words in use", workers=workers
    ).labels

    label_frequencies = np.bincount(labels, weights=frequencies)
    return Level(labels, shares=frequencies / _one_for_zero(label_frequencies[labels]))


def _cooccurrence(bags: Array) -> Array:
    """Return the mean over images X of P(w|X) P(v|X), as (w, v)."""
    n_images, n_words = bags.shape
    sums = np.zeros((n_words, n_words))
    for batch in spans(n_images, BAGS_PER_BATCH):
        precise_bags = bags[batch].astype(float)
        sums += precise_bags.T @ precise_bags
    # Rounding removes the last bits, which depend on how the matrix library splits its work.
    return (sums / n_images).astype(np.float32).astype(float)


def _one_for_zero(divisors: Array) -> Array:
    """Make divisors safe, so that 0 / 0 gives 0."""
    return np.where(divisors > 0, divisors, 1)
