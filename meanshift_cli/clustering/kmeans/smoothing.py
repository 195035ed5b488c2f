"""Turn counts into distributions without zeros, which the divergence needs.

R = (1 - amount) P + amount * mean(P), over the columns that are not empty.
"""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.kmeans.lloyd import pieces
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers


@dataclass(frozen=True)
class Smoothing:
    """`mean` is the mean row, as shares: zero in the columns that are dropped."""

    amount: float
    mean: Array

    def apply(self, rows: Array, workers: Workers = SERIAL) -> Array:
        """Smooth each row by itself. One with nothing in the kept columns becomes the mean."""
        kept = self.mean > 0
        out = np.empty((len(rows), kept.sum()), np.float32 if rows.dtype == np.float32 else float)
        mean = self.mean[kept].astype(out.dtype)

        def smooth(at: slice) -> None:
            part = out[at]
            part[:] = rows[at] if kept.all() else rows[at][:, kept]
            part[~part.any(axis=1)] = mean
            part /= part.sum(axis=1, keepdims=True)
            part *= 1 - self.amount
            part += np.maximum(self.amount * mean, np.finfo(out.dtype).tiny)

        workers.map(smooth, pieces(rows))
        return out


def choose_smoothing(
    rows: Array, amount: float | None = None, workers: Workers = SERIAL
) -> Smoothing:
    """Learn the smoothing of rows that are not negative and not all zero.

    By default `amount` is √(cells / (cells + total)), for the number of nonzero cells and the
    total count. Without the root, chance zeros in common columns decide the clusters.

    Rows that are not whole numbers have no count, so each row's smallest nonzero share stands
    for one observation: counts and their shares then smooth alike.
    """

    def survey(at: slice) -> tuple[Array, int, float, float, bool]:
        part = rows[at].astype(float)
        totals = part.sum(axis=1)
        smallest = part.min(axis=1, where=part > 0, initial=np.inf)
        shares = np.einsum("ij,i->j", part, 1 / np.where(totals > 0, totals, 1))
        # No row is credited with over 100 observations a bin: one tiny share must not decide.
        guessed = np.minimum(totals / smallest, 100 * part.shape[1]).sum()
        whole = bool((part == np.rint(part)).all())
        return shares, int(np.count_nonzero(part)), totals.sum(), guessed, whole

    shares, cells, counted, guessed, whole = zip(*workers.map(survey, pieces(rows)), strict=True)
    if amount is None:
        amount = float(sum(cells) / (sum(cells) + sum(counted if all(whole) else guessed))) ** 0.5
    mean = np.sum(shares, axis=0)
    return Smoothing(amount, mean / mean.sum())
