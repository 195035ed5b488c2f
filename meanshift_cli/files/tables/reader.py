"""Read a .csv, .tsv or .npy table as a matrix of finite numbers.

A text table is read in three steps: `layout.py` finds its delimiter and header, `columns.py`
decides which columns to use, and `sql.py` has DuckDB parse all the rows.

In messages, rows count from 1, leaving out titles, the header, empty rows and a last row named
Total.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError, describe, explain
from meanshift_cli.files.tables import sql
from meanshift_cli.files.tables.cells import COMMA_THOUSANDS
from meanshift_cli.files.tables.columns import (
    ColumnRoles,
    assign_roles,
    find_columns,
    unique_headings,
)
from meanshift_cli.files.tables.layout import Layout, find_layout
from meanshift_cli.jit.arrays import Array

TABLE_SUFFIXES = (".csv", ".tsv", ".npy")
QUOTED_CHARACTERS = 40  # Of a cell, in a message.

TOTAL_NAME = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
GROUPED_DIGITS = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")  # Such as 1 200,5.
# DuckDB matches these two as well, so they are plain text.
AMBIGUOUS_POINT = r"\s*[-+−]?[1-9]\d{0,2}\.\d{3}\s*"  # Such as 1.200.
CERTAIN_DECIMAL_POINT = (
    r"\.(\d{0,2}(\D|$)|\d{4}|\d+[eE])"  # Not three digits after it, or an exponent.
    r"|(^|\D)0?\."  # Nothing but 0 before it.
    r"|\d{4}\."  # More than three digits before it.
)


@dataclass(frozen=True)
class Table:
    """The chosen columns of a table.

    Attributes
    ----------
    values : (row, column) array
        All finite. float32 if they come from a `.npy` file of that type, and otherwise float64.
    columns : tuple of str
        Their headings, or "1", "2", ... where the file has none.
    names : list of str, optional
        Each row's name, if a column holds names.
    name_column : str
        The heading for `row_names`.
    left_out : tuple of str
        The headings of the columns that were passed over, if none were asked for.
    """

    values: Array
    columns: tuple[str, ...]
    names: list[str] | None = None
    name_column: str = "row"
    left_out: tuple[str, ...] = ()

    def row_names(self) -> dict[str, Any]:
        """Return the column that opens an output table: the rows' names, or their numbers."""
        return {self.name_column: self.names or np.arange(1, len(self.values) + 1)}

    def where(self, row: int, column: int | None = None) -> str:
        """Name a row of `values`, or one of its cells, for a message."""
        place = f"row {row + 1}"
        if self.names and self.names[row]:
            place += f" ({_quoted(self.names[row])})"
        if column is not None:
            place += f", column {self.columns[column]}"
        return place


def read_table(path: str | Path, columns: Sequence[str] | None = None) -> Table:
    """Read some columns of a table as numbers.

    Parameters
    ----------
    path : str or Path
        A `.npy` file, or a text file of any other name.
    columns : sequence of str, optional
        Each is a heading, a position from 1 or a range such as `2-5`. By default, every column
        of numbers is read but those headed like an id or a known class.

    Raises
    ------
    MeanshiftError
        If the file cannot be read, or a cell in those columns is not plainly a finite number.
    """
    path = Path(path)
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path, columns)
        return _read_text(path, columns)
    except OSError as error:
        raise MeanshiftError(describe(error)) from error
    except UnicodeError as error:
        raise MeanshiftError("not UTF-8 text; save it as CSV UTF-8") from error


def _read_array(path: Path, columns: Sequence[str] | None) -> Table:
    with explain("not a readable .npy file of numbers"):
        array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or array.size == 0:
        raise MeanshiftError(f"not a table of numbers: {array.dtype} of shape {array.shape}")

    values = array.reshape(len(array), -1)
    headings = unique_headings([""] * values.shape[1])
    if columns:
        chosen = find_columns(headings, columns)
        values = values[:, chosen]
        headings = [headings[column] for column in chosen]
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    table = Table(np.array(values, dtype, order="C"), tuple(headings))

    if bad_cell := _first_bad_cell(table):
        row, column = bad_cell
        value = table.values[row, column]
        raise MeanshiftError(f"{table.where(row, column)}: {value} is not a finite number")
    return table


def _read_text(path: Path, columns: Sequence[str] | None) -> Table:
    layout = find_layout(path)
    roles = assign_roles(layout, columns)
    decimal_commas = layout.has_decimal_commas(roles.chosen)
    table = _parse_rows(path, layout, roles, decimal_commas)

    if decimal_commas or layout.delimiter == ";":
        _refuse_ambiguous_points(path, layout, roles.chosen, table)
    while bad_cell := _first_bad_cell(table):
        _, column = bad_cell
        (texts,) = sql.evaluate(path, layout, [sql.as_text(roles.chosen[column])])
        _fill_in_unparsed(table, column, texts, decimal_commas)
    return table


def _parse_rows(path: Path, layout: Layout, roles: ColumnRoles, decimal_commas: bool) -> Table:
    """Read every row, with NaN for each cell that DuckDB does not take for a number."""
    expressions = [sql.as_number(column, decimal_commas) for column in roles.chosen]
    if roles.names is not None:
        expressions.append(sql.as_text(roles.names))
    expressions += [sql.has_extra_cell(layout), sql.has_unclosed_quote(layout)]
    *columns, too_long, unclosed = sql.evaluate(path, layout, expressions)
    _refuse_rows(too_long, f"has more than the table's {layout.n_columns} cells")
    _refuse_rows(unclosed, "opens a quote that is not closed")

    names = None if roles.names is None else columns.pop().tolist()
    if names and len(names) > 1 and TOTAL_NAME.fullmatch(names[-1]):
        names.pop()
        columns = [column[:-1] for column in columns]
    return Table(
        values=np.stack(columns, axis=1),
        columns=tuple(roles.headings[column] for column in roles.chosen),
        names=names,
        name_column=roles.names_heading,
        left_out=tuple(roles.headings[column] for column in roles.left_out),
    )


def _refuse_rows(is_faulty: Array, problem: str) -> None:
    if is_faulty.any():
        raise MeanshiftError(f"row {is_faulty.argmax() + 1} {problem}")


def _refuse_ambiguous_points(path: Path, layout: Layout, chosen: list[int], table: Table) -> None:
    """Refuse `1.200`, which may be 1200, unless another number shows that points mark decimals."""
    chosen_cells = sql.joined(chosen)
    is_ambiguous = sql.contains(chosen_cells, f"(^|;){AMBIGUOUS_POINT}(;|$)")
    cells_if_ambiguous = f"CASE WHEN {is_ambiguous} THEN {chosen_cells} ELSE '' END"
    numeric = [column for column in range(layout.n_columns) if layout.is_numeric[column]]
    shows_decimal_point = sql.contains(sql.joined(numeric + chosen), CERTAIN_DECIMAL_POINT)

    texts, is_proof = sql.evaluate(path, layout, [cells_if_ambiguous, shows_decimal_point])
    if is_proof.any():
        return
    texts = texts[: len(table.values)]  # Without any row of totals.
    for row in np.flatnonzero(texts != "").tolist():
        for column, text in enumerate(texts[row].split(";")):
            if re.fullmatch(AMBIGUOUS_POINT, text):
                problem = _point_problem(text.strip())
                raise MeanshiftError(f"{table.where(row, column)}: {problem}")


def _point_problem(text: str) -> str:
    as_decimal = text.replace(".", ",")
    as_thousands = text.replace(".", "")
    advice = f"write {as_decimal} or {as_thousands}"
    return f"the point in {text!r} may mark decimals or thousands; {advice}"


def _fill_in_unparsed(table: Table, column: int, texts: Array, decimal_commas: bool) -> None:
    """Fill in numbers typed with − or with no-break spaces, or say what is wrong with a cell."""
    unparsed_rows = np.flatnonzero(~np.isfinite(table.values[:, column]))
    for row in unparsed_rows.tolist():
        text = texts[row].strip()
        value = _parse_number(text, decimal_commas)
        if not np.isfinite(value):
            raise MeanshiftError(f"{table.where(row, column)}: {_cell_problem(text)}")
        table.values[row, column] = value


def _parse_number(text: str, decimal_commas: bool) -> float:
    if decimal_commas:
        text = text.replace(",", ".")
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return np.nan


def _cell_problem(text: str) -> str:
    if not text:
        return "the cell is empty"
    if COMMA_THOUSANDS.fullmatch(text):
        return f"the comma in {text!r} may mark decimals or thousands; write it without"
    if GROUPED_DIGITS.fullmatch(text):
        return f"{_quoted(text)} has a thousands separator; write it without"
    return f"{_quoted(text)} is not a plain, finite number"


def _first_bad_cell(table: Table) -> tuple[int, int] | None:
    """Return the (row, column) of the first value that is not finite."""
    finite = np.isfinite(table.values)
    if finite.all():
        return None
    n_columns = finite.shape[1]
    return divmod(int(finite.argmin()), n_columns)


def _quoted(text: str) -> str:
    return repr(text)[:QUOTED_CHARACTERS]
