"""Check the tables that Python callers pass."""

from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError, explain
from meanshift_cli.jit.arrays import Array


def as_numbers(data: Any, name: str) -> Array:
    """Return float64 values, with NaN for masked ones."""
    with explain(f"{name} is not an array of real numbers"):
        values = np.asanyarray(data).astype(float, casting="same_kind", copy=False)
        return np.asarray(np.ma.filled(values, np.nan), order="C")


def as_rows(data: Any) -> Array:
    """Return a 2-D table. A flat list is one column."""
    rows = as_numbers(data, "the table")
    if rows.ndim not in (1, 2) or not rows.size:
        raise MeanshiftError(f"a table has rows and columns, not the shape {rows.shape}")
    return rows.reshape(len(rows), -1)
