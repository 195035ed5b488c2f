"""Merge words that share a context but do not appear together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.fit import fit
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans

SMOOTHING = 0.001  # The zeros of a context are its signal, so they are barely filled.


@dataclass(frozen=True)
class Level:
    """For each word W of the level below: its label here, from 0, and P(W | label)."""

    labels: Array
    shares: Array

    @property
    def count(self) -> int:
        """The number of words at this level."""
        return int(self.labels.max()) + 1

    def merge(self, bags: Array) -> Array:
        """Turn bags (image, word) of the level below into bags of this one."""
        merged = np.empty((len(bags), self.count), bags.dtype)
        for label in range(self.count):
            merged[:, label] = bags[:, self.labels == label].sum(axis=1, dtype=float)
        return merged

    def expand(self, bags: Array) -> Array:
        """Estimate the bags of the level below: P(W|X) = P(label(W)|X) P(W | label(W))."""
        return bags[..., self.labels] * self.shares


def contexts(bags: Array) -> tuple[Array, Array]:
    """Return each word's mean context, with its own share moved to a last column Δ, and P(W)."""
    words = bags.shape[1]
    together = np.zeros((words, words))
    for piece in spans(len(bags), 4096):
        some = bags[piece].astype(float)
        together += some.T @ some
    # Rounding removes the last bits, which depend on how the matrix library splits its work.
    together = (together / len(bags)).astype(np.float32).astype(float)
    shares = together.sum(axis=1)
    rows = np.column_stack([together, together.diagonal()])
    rows[np.arange(words), np.arange(words)] = 0
    return rows / np.where(shares > 0, shares, 1)[:, None], shares


def learn_levels(
    bags: Array, counts: Sequence[int], seed: int, workers: Workers
) -> tuple[Level, ...]:
    """Learn one level for each of `counts`, each from the bags of the one before."""
    levels = []
    for count in counts:
        rows, shares = contexts(bags)
        rows = choose_smoothing(rows, SMOOTHING, workers).apply(rows, workers)
        labels = fit(
            rows, count, weights=shares, seed=seed, what="words in use", workers=workers
        ).labels
        totals = np.bincount(labels, shares)[labels]
        levels.append(Level(labels, shares / np.where(totals > 0, totals, 1)))
        bags = levels[-1].merge(bags)
    return tuple(levels)
