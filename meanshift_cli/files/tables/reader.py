"""Read a .csv, .tsv or .npy table as a matrix of finite numbers.

Rows count from 1, leaving out titles, the header, empty rows and a last row named Total.
"""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.errors import MeanshiftError, describe, explain
from meanshift_cli.files.tables.layout import ROW_NAME, THOUSANDS, Layout, find_layout

TABLE_SUFFIXES = (".csv", ".tsv", ".npy")
ANSWER = re.compile(r"label|class|cluster|target|group|category", re.IGNORECASE)
TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
POINT_GROUPED = r"\s*[-+−]?[1-9]\d{0,2}\.\d{3}\s*"
DECIMAL_POINT = r"\.(\d{0,2}(\D|$)|\d{4}|\d+[eE])|(^|\D)0?\.|\d{4}\."  # Cannot mark thousands.
COUNTED_ROWS = 20
NOT_UTF8 = "not UTF-8 text; save it as CSV UTF-8"
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "threads": 1,
}


@dataclass(frozen=True)
class Table:
    """The chosen columns of a table."""

    values: NDArray[Any]  # (rows, columns), finite; float32 from such a .npy, else float64.
    columns: tuple[str, ...]  # Their headings, or "1", "2", ... where the file has none.
    names: list[str] | None = None  # Each row's name, if a column holds names.
    name_column: str = "row"
    left_out: tuple[str, ...] = ()  # Columns passed over because none were asked for.

    def row_names(self) -> dict[str, Any]:
        """Return the column that opens an output table: the rows' names, or their numbers."""
        return {self.name_column: self.names or np.arange(1, len(self.values) + 1)}

    def where(self, row: int, column: int | None = None) -> str:
        """Name a row of `values`, or one of its cells, for a message."""
        name = f" ({self.names[row]!r:.40})" if self.names and self.names[row] else ""
        heading = "" if column is None else f", column {self.columns[column]}"
        return f"row {row + 1}{name}{heading}"


def read_table(path: str | Path, columns: Sequence[str] | None = None) -> Table:
    """Read `columns`, each a heading, a position from 1 or a range such as `2-5`.

    By default, read every column of numbers but those headed like an id or a known class.
    """
    try:
        read = _read_array if Path(path).suffix.lower() == ".npy" else _read_text
        return read(Path(path), columns)
    except OSError as error:
        raise MeanshiftError(describe(error)) from error
    except UnicodeError as error:
        raise MeanshiftError(NOT_UTF8) from error


def _read_array(path: Path, columns: Sequence[str] | None) -> Table:
    with explain("not a readable .npy file of numbers"):
        array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise MeanshiftError(f"not a table of numbers: {array.dtype} of shape {array.shape}")
    values = array.reshape(len(array), -1)
    headings = _headings([""] * values.shape[1])
    if columns:
        chosen = _choose(headings, columns)
        values, headings = values[:, chosen], [headings[index] for index in chosen]
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    table = Table(np.array(values, dtype, order="C"), tuple(headings))
    if bad := _first_bad_cell(table):
        raise MeanshiftError(f"{table.where(*bad)}: {table.values[bad]} is not a finite number")
    return table


def _read_text(path: Path, columns: Sequence[str] | None) -> Table:
    layout = find_layout(path)
    headings = _headings(layout.header or [""] * len(layout.numeric))
    filled = [i for i in range(len(headings)) if any(row[i] for row in layout.head)]
    headed = [i for i, text in enumerate(layout.header or ()) if text]
    ids = [i for i in filled if _is_id(layout, i)]
    numeric = [i for i in filled if layout.numeric[i]]
    measures = [i for i in numeric if i not in ids and not ANSWER.fullmatch(headings[i])]
    chosen = _choose(headings, columns) if columns else measures or numeric
    if not chosen:
        raise MeanshiftError("the table has no column of numbers")
    naming = [i for i in ids + [i for i in filled if i not in numeric] if i not in chosen][:1]

    commas = layout.has_decimal_commas(chosen)
    number = "replace(c{}, ',', '.')" if commas else "c{}"
    wanted = [f"coalesce(try_cast({number.format(i)} AS DOUBLE), 'nan')" for i in chosen]
    wanted += [f"coalesce(trim(c{i}), '')" for i in naming]
    checks = {
        _filled(len(headings)): f"has more than the table's {len(headings)} cells",
        _holds_rows(layout): "opens a quote that is not closed",
    }
    *cells, too_long, unclosed = _query(path, layout, [*wanted, *checks])
    names = cells.pop().tolist() if naming else None
    if names and len(names) > 1 and TOTAL.fullmatch(names[-1]):
        names, cells = names[:-1], [column[:-1] for column in cells]
    titled = naming and naming[0] in headed
    table = Table(
        np.stack(cells, axis=1),
        tuple(headings[i] for i in chosen),
        names,
        headings[naming[0]] if titled else "name" if naming else "row",
        () if columns else tuple(headings[i] for i in sorted({*filled, *headed} - {*chosen})),
    )
    for rows, problem in zip((too_long, unclosed), checks.values(), strict=True):
        if rows.any():
            raise MeanshiftError(f"row {rows.argmax() + 1} {problem}")
    if commas or layout.delimiter == ";":
        _check_points(path, layout, table, chosen)
    while bad := _first_bad_cell(table):
        (texts,) = _query(path, layout, [f"coalesce(c{chosen[bad[1]]}, '')"])
        _read_odd_cells(table, bad[1], texts, commas)
    return table


def _check_points(path: Path, layout: Layout, table: Table, chosen: list[int]) -> None:
    """Refuse `1.200`, which may be 1200, unless another number shows that points mark decimals."""
    numeric = [i for i, holds_numbers in enumerate(layout.numeric) if holds_numbers]
    cell = "coalesce(replace(c{}, ';', ','), '')"
    own, every = (
        f"concat_ws(';', {', '.join(map(cell.format, some))})"
        for some in (chosen, numeric + chosen)
    )
    doubt = f"CASE WHEN regexp_matches({own}, '(^|;){POINT_GROUPED}(;|$)') THEN {own} ELSE '' END"
    rows, settled = _query(path, layout, [doubt, f"regexp_matches({every}, '{DECIMAL_POINT}')"])
    if settled.any():
        return
    for row in np.flatnonzero(rows[: len(table.values)] != "").tolist():
        for column, text in enumerate(rows[row].split(";")):
            if re.fullmatch(POINT_GROUPED, text):
                fixes = " or ".join(text.strip().replace(".", mark) for mark in (",", ""))
                problem = f"the point in {text.strip()!r} may mark decimals or thousands"
                raise MeanshiftError(f"{table.where(row, column)}: {problem}; write {fixes}")


def _read_odd_cells(table: Table, column: int, texts: NDArray[Any], commas: bool) -> None:
    """Fill in numbers typed with − or with no-break spaces, or say what is wrong with a cell."""
    for row in np.flatnonzero(~np.isfinite(table.values[:, column])).tolist():
        text = texts[row].strip()
        try:
            value = float((text.replace(",", ".") if commas else text).replace("−", "-"))
        except ValueError:
            value = np.nan
        if not np.isfinite(value):
            problem = f"{text!r:.40} is not a plain, finite number" if text else "the cell is empty"
            if GROUPED.fullmatch(text):
                problem = f"{text!r:.40} has a thousands separator; write it without"
            if THOUSANDS.fullmatch(text):
                problem = f"the comma in {text!r} may mark decimals or thousands; write it without"
            raise MeanshiftError(f"{table.where(row, column)}: {problem}")
        table.values[row, column] = value


def _query(path: Path, layout: Layout, expressions: list[str]) -> list[NDArray[Any]]:
    """Evaluate SQL expressions of the cells c0, c1, ... on every row of data."""
    import duckdb

    indices = range(len(layout.numeric) + 1)  # One more, to notice rows that are too long.
    types = ", ".join(f"'c{i}': 'VARCHAR'" for i in indices)
    picks = ", ".join(f"{expression} AS e{i}" for i, expression in enumerate(expressions))
    any_filled = " ".join(f"WHEN {_filled(i)} THEN true" for i in indices)
    literal = glob.escape(str(path.absolute())).replace("'", "''")
    sql = f"""
        SELECT {picks} FROM read_csv(
            '{literal}', columns = {{{types}}}, delim = '{layout.delimiter}', quote = '"',
            escape = '"', header = false, auto_detect = false, null_padding = true,
            strict_mode = false, parallel = false, hive_partitioning = false, compression = 'none'
        ) WHERE CASE {any_filled} ELSE false END OFFSET {layout.skip}"""
    try:
        with duckdb.connect(config=OFFLINE) as connection:
            connection.execute("SET enable_progress_bar = false")
            cells = [np.asarray(column) for column in connection.sql(sql).fetchnumpy().values()]
    except duckdb.Error as error:
        if "unicode" in str(error).lower():
            raise MeanshiftError(NOT_UTF8) from error
        raise MeanshiftError(f"not a readable table: {str(error).splitlines()[0]}") from error
    return cells


def _filled(column: int) -> str:
    return f"coalesce(trim(c{column}, ' \t\u00a0') <> '', false)"


def _holds_rows(layout: Layout) -> str:
    """Test whether a cell of text has taken in a whole line of the table."""
    mark, texts = layout.delimiter, [f"c{i}" for i, n in enumerate(layout.numeric) if not n]
    text = f"concat('', {', '.join(texts)})" if texts else "''"
    line = rf"\n([^\n{mark}]*[{mark}]){{{min(len(layout.numeric) - 1, 100)}}}"
    number = rf"\n([^\n]*[{mark}])?-?[\d.]+([{mark}\r\n]|$)"
    return f"regexp_matches({text}, '{line}') AND regexp_matches({text}, '{number}')"


def _is_id(layout: Layout, column: int) -> bool:
    """Tell whether a column is headed like one that names the rows, or opens by counting them."""
    if column == 0 and len(layout.head) >= COUNTED_ROWS and sum(layout.numeric) > 2:
        cells = [row[0] for row in layout.head]
        if any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1)):
            return True
    if layout.header is None or (column and not layout.header[column]):
        return False
    fractions = layout.numeric[column] and any("." in row[column] for row in layout.head)
    return bool(ROW_NAME.fullmatch(layout.header[column])) and not fractions


def _headings(header: list[str]) -> list[str]:
    """Give every column a heading of its own."""
    headings: dict[str, None] = {}
    for position, text in enumerate(header, 1):
        heading = " ".join(text.split()) or str(position)
        while heading in headings:
            heading += f"_{position}"
        headings[heading] = None
    return list(headings)


def _choose(headings: list[str], wanted: Sequence[str]) -> list[int]:
    """Return the indices of the columns that were asked for."""
    known = {heading.casefold(): index for index, heading in enumerate(headings)}
    known |= {heading: index for index, heading in enumerate(headings)}
    chosen: list[int] = []
    for item in map(str.strip, wanted):
        index = known.get(item, known.get(item.casefold()))
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item)
        if index is not None:
            chosen.append(index)
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(headings):
            chosen += range(int(span[1]) - 1, int(span[2] or span[1]))
        else:
            listed = ", ".join(headings[:12]) + ", ..." * (len(headings) > 12)
            raise MeanshiftError(f"no column {item!r}; the columns are {listed}")
    return list(dict.fromkeys(chosen))


def _first_bad_cell(table: Table) -> tuple[int, int] | None:
    finite = np.isfinite(table.values)
    return None if finite.all() else divmod(int(finite.argmin()), finite.shape[1])
