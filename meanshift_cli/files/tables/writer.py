"""Write a table as CSV that spreadsheets and scripts read alike."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import spans

CELLS_AT_ONCE = 2**18  # Bounds the memory that formatting takes.
FLOAT32_DIGITS = 7  # Any further digits are noise.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet would run such text.


class _CsvColumn(NamedTuple):
    """A column's cells, and the %-format that turns one of them into text."""

    cells: Array
    cell_format: str


def write_csv(path: str | Path, columns: Mapping[str, Any], digits: int = 10) -> None:
    """Write equally long arrays or lists under their names. NaN and None become empty cells.

    Floats keep `digits` significant digits, or at most 7 if they are float32.
    """
    prepared = [_prepare(column, digits) for column in columns.values()]
    lengths = {len(column.cells) for column in prepared}
    if len(lengths) != 1:
        raise ValueError("a table needs columns of one length")
    (n_rows,) = lengths
    rows_at_once = max(CELLS_AT_ONCE // len(prepared), 1)

    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(",".join(map(_escaped, columns)) + "\n")
        for rows in spans(n_rows, rows_at_once):
            file.write(_format_rows(prepared, rows))


def rename_clashing(columns: dict[str, Any], own: Collection[str]) -> dict[str, Any]:
    """Rename the user's `columns` where they clash with the headings that the output adds, `own`.

    Examples
    --------
    >>> rename_clashing({"x": [0.5], "cluster": [7]}, own=["cluster"])
    {'x': [0.5], 'input_cluster': [7]}
    """
    renamed = {}
    for heading, values in columns.items():
        name = heading
        if heading in own:
            while name in own or name in columns:
                name = f"input_{name}"
        renamed[name] = values
    return renamed


def _format_rows(columns: list[_CsvColumn], rows: slice) -> str:
    """Format rows in one call, which is several times faster than a call for each cell."""
    n_rows = rows.stop - rows.start
    block = np.empty((n_rows, len(columns)), object)
    for index, column in enumerate(columns):
        block[:, index] = column.cells[rows]
    row_format = ",".join(column.cell_format for column in columns) + "\n"
    return (row_format * n_rows) % tuple(block.ravel().tolist())


def _prepare(column: Any, digits: int) -> _CsvColumn:
    """Leave a column of plain numbers as it is, and turn any other into text cell by cell."""
    is_text = len(column) > 0 and isinstance(column[0], str)
    cells = np.asarray(column, object if is_text else None)
    if cells.dtype.kind in "biu":
        return _CsvColumn(cells, "%d")

    if cells.itemsize <= np.dtype(np.float32).itemsize:
        digits = min(digits, FLOAT32_DIGITS)
    float_format = f"%.{digits}g"
    if cells.dtype.kind == "f" and not np.isnan(cells).any():
        return _CsvColumn(cells, float_format)

    texts = [_format_cell(value, float_format) for value in cells.tolist()]
    return _CsvColumn(np.array(texts, object), "%s")


def _format_cell(value: Any, float_format: str) -> str:
    is_nan = value != value
    if value is None or is_nan:
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return float_format % value
    return _escaped(str(value))


def _escaped(text: str) -> str:
    """Keep text from being run as a formula, or split into cells or rows."""
    if text.startswith(FORMULA_STARTS):
        text = "'" + text
    if "," in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
