"""Write a table as CSV that spreadsheets and scripts read alike."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CELLS_AT_ONCE = 1 << 18
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: str | Path, columns: Mapping[str, Any], digits: int = 10) -> None:
    """Write equally long arrays or lists under their names. NaN and None become empty cells.

    Floats keep `digits` significant digits, or at most 7 if they are float32.
    """
    prepared = [_prepare(column, digits) for column in columns.values()]
    lengths = {len(cells) for _, cells in prepared}
    if len(lengths) != 1:
        raise ValueError("a table needs columns of one length")
    line = ",".join(style for style, _ in prepared) + "\n"
    rows, step = lengths.pop(), max(CELLS_AT_ONCE // len(prepared), 1)
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(",".join(map(_text, columns)) + "\n")
        for start in range(0, rows, step):
            # One format call for a block of rows is several times faster than one for each cell.
            block = np.empty((min(step, rows - start), len(prepared)), object)
            for index, (_, cells) in enumerate(prepared):
                block[:, index] = cells[start : start + step]
            file.write(line * len(block) % tuple(block.ravel().tolist()))


def _prepare(column: Any, digits: int) -> tuple[str, NDArray[Any]]:
    """Return a column's %-format and its cells."""
    is_text = len(column) and isinstance(column[0], str)
    cells = np.asarray(column, object if is_text else None)
    if cells.dtype.kind in "biu":
        return "%d", cells
    style = f"%.{min(digits, 7) if cells.itemsize <= 4 else digits}g"
    if cells.dtype.kind == "f" and not np.isnan(cells).any():
        return style, cells
    return "%s", np.array([_cell(value, style) for value in cells.tolist()], object)


def _cell(value: Any, style: str) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, int):
        return str(value)
    return style % value if isinstance(value, float) else _text(str(value))


def _text(text: str) -> str:
    if text.startswith(FORMULA_STARTS):
        text = "'" + text  # Spreadsheets would run it as a formula.
    if "," in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def kept_apart(columns: dict[str, Any], own: Collection[str]) -> dict[str, Any]:
    """Keep the user's headings apart from those that are added."""
    renamed = {}
    for heading, values in columns.items():
        name = heading
        while name in own or (name != heading and name in columns):
            name = f"input_{name}"
        renamed[name] = values
    return renamed
