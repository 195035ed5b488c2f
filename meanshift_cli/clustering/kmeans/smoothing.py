"""Turn counts into distributions without zeros, which the divergence needs.

With P a row's shares, R = (1 - amount) P + amount * mean(P), over the columns that are not empty.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans.weighted_points import chunks, working_type
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, Workers

MAX_IMPLIED_COUNT = 100  # For each column of a row of shares, so that one tiny share cannot decide.


@dataclass(frozen=True)
class Smoothing:
    """How much of the mean row is mixed into each row.

    Attributes
    ----------
    amount : float
        Above 0 and below 1.
    mean : (column,) array
        The mean of the rows' shares. It is zero in the columns that are dropped.
    """

    amount: float
    mean: Array

    @property
    def kept_columns(self) -> Array:
        """Which columns smoothed rows have, as a mask."""
        return self.mean > 0

    def apply(self, rows: Array, workers: Workers = SERIAL) -> Array:
        """Smooth each row by itself. One with nothing in the kept columns becomes the mean."""
        kept = self.kept_columns
        columns = slice(None) if kept.all() else kept  # A slice saves a copy.
        dtype = working_type(rows)
        mean = self.mean[kept].astype(dtype)
        floor = np.maximum(self.amount * mean, np.finfo(dtype).tiny)  # Even underflow gives no 0.
        smoothed = np.empty((len(rows), len(mean)), dtype)

        def smooth(chunk: slice) -> None:
            shares = smoothed[chunk]
            shares[:] = rows[chunk, columns]
            is_empty = ~shares.any(axis=1)
            shares[is_empty] = mean
            shares /= shares.sum(axis=1, keepdims=True)
            shares *= 1 - self.amount
            shares += floor

        workers.map(smooth, chunks(rows))
        return smoothed


def choose_smoothing(
    rows: Array, amount: float | None = None, workers: Workers = SERIAL
) -> Smoothing:
    """Learn the smoothing of rows that are not negative and not all zero.

    By default `amount` is √(cells / (cells + total)), for the number of nonzero cells and the
    total count. Without the root, chance zeros in common columns decide the clusters.

    Rows that are not whole numbers have no count, so each row's smallest nonzero share stands
    for one observation: counts and their shares then smooth alike.
    """
    by_chunk = workers.map(lambda chunk: _count_statistics(rows[chunk]), chunks(rows))
    if amount is None:
        amount = _default_amount(by_chunk)
    share_sums = np.sum([part.share_sums for part in by_chunk], axis=0)
    return Smoothing(amount, share_sums / share_sums.sum())


class _CountStatistics(NamedTuple):
    """Sums over some rows."""

    share_sums: Array  # (column,): of P.
    nonzero_cells: int
    total: float
    implied_total: float  # If each row's smallest nonzero value is one observation.
    is_whole: bool  # All values are whole numbers.


def _count_statistics(rows: Array) -> _CountStatistics:
    rows = rows.astype(float)
    row_totals = rows.sum(axis=1)
    to_shares = 1 / np.where(row_totals > 0, row_totals, 1)
    smallest = rows.min(axis=1, where=rows > 0, initial=np.inf)
    implied_totals = np.minimum(row_totals / smallest, MAX_IMPLIED_COUNT * rows.shape[1])
    return _CountStatistics(
        share_sums=np.einsum("ij,i->j", rows, to_shares),
        nonzero_cells=int(np.count_nonzero(rows)),
        total=row_totals.sum(),
        implied_total=implied_totals.sum(),
        is_whole=bool((rows == np.rint(rows)).all()),
    )


def _default_amount(parts: list[_CountStatistics]) -> float:
    cells = sum(part.nonzero_cells for part in parts)
    if all(part.is_whole for part in parts):
        total = sum(part.total for part in parts)
    else:
        total = sum(part.implied_total for part in parts)
    return float(cells / (cells + total)) ** 0.5
