"""Refuse rows and covariances that a model cannot take, and say where the fault is."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.arrays import Array

LARGEST = 1e100  # Squares of sums of such values are still finite.
# These two apply to the correlation matrix, so that the columns' units do not matter.
SYMMETRY_TOLERANCE = 1e-6  # It allows for a matrix that was written with few digits.
MIN_EIGENVALUE = 1e-12  # One below this cannot be told from the rounding of zero.

# Names a row, or one column of it, in a message. It is given indices from 0.
Where = Callable[[int, int | None], str]


def by_number(row: int, column: int | None) -> str:
    """Name a row or a cell, counting from 1."""
    if column is None:
        return f"row {row + 1}"
    return f"row {row + 1}, column {column + 1}"


def check_rows(rows: Array, model: str, where: Where) -> None:
    """Refuse values that are huge or not numbers, and rows that are no histograms if need be."""
    lowest = float(rows.min())
    highest = float(rows.max())
    if not -LARGEST <= lowest <= highest <= LARGEST:  # NaN fails every comparison.
        is_usable = np.abs(rows, dtype=float) <= LARGEST
        _refuse_first(rows, ~is_usable, where, f"is not a number within ±{LARGEST:g}")
    if model != "histogram":
        return

    advice = "for measurements, use --model gaussian"
    if lowest < 0:
        _refuse_first(rows, rows < 0, where, f"is negative, which a count cannot be; {advice}")
    if rows.shape[1] < 2:
        raise MeanshiftError(f"a histogram needs at least 2 columns; {advice}")
    if lowest > 0:
        return
    has_counts = rows.any(axis=1)
    if not has_counts.all():
        place = where(int(has_counts.argmin()), None)
        raise MeanshiftError(f"{place} is zero in every column, so it is no histogram; {advice}")


def as_covariance(values: Array, n_columns: int) -> Array:
    """Return a new covariance matrix, given one or given one variance for each column."""
    matrix = np.diag(values.ravel()) if values.size == n_columns else values
    if matrix.shape != (n_columns, n_columns):
        wanted = f"{n_columns} by {n_columns}, or {n_columns} variances"
        raise MeanshiftError(f"the covariance must be {wanted}, not of shape {values.shape}")
    if not _is_covariance(matrix):
        raise MeanshiftError("the covariance must be symmetric and positive definite")
    return matrix.astype(float)


def _is_covariance(matrix: Array) -> bool:
    variances = matrix.diagonal()
    if not np.isfinite(matrix).all() or variances.min() <= 0:
        return False
    deviations = np.sqrt(variances)
    correlation = matrix / np.outer(deviations, deviations)
    if not np.allclose(correlation, correlation.T, atol=SYMMETRY_TOLERANCE):
        return False
    return bool(np.linalg.eigvalsh(correlation)[0] > MIN_EIGENVALUE)


def _refuse_first(rows: Array, is_bad: Array, where: Where, problem: str) -> NoReturn:
    row, column = divmod(int(is_bad.argmax()), rows.shape[1])
    raise MeanshiftError(f"{where(row, column)}: {rows[row, column]:g} {problem}")
