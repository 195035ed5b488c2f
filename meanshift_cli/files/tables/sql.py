"""Have DuckDB parse a whole text table, and evaluate SQL expressions on each of its rows.

In an expression, the cells of a row are c0, c1, ... Each is text, or NULL if it is empty.
"""

import glob
from collections.abc import Iterable
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.tables.layout import Layout
from meanshift_cli.jit.arrays import Array

DUCKDB_CONFIG: MappingProxyType[str, Any] = MappingProxyType(
    {
        # It must neither download anything nor leave temporary files.
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
        "threads": 1,
    }
)
BLANKS = " \t\u00a0"
MAX_COUNTED_DELIMITERS = 100  # Enough to recognize a line of the table.


def evaluate(path: Path, layout: Layout, expressions: list[str]) -> list[Array]:
    """Return an array for each expression, with its value on every row of data.

    Raises
    ------
    UnicodeError
        If the file is not UTF-8.
    MeanshiftError
        If DuckDB cannot read it for another reason.
    """
    import duckdb

    query = _query(path, layout, expressions)
    try:
        with duckdb.connect(config=dict(DUCKDB_CONFIG)) as connection:
            connection.execute("SET enable_progress_bar = false")
            results = connection.sql(query).fetchnumpy()
    except duckdb.Error as error:
        message = str(error)
        if "unicode" in message.lower():
            raise UnicodeError from error
        raise MeanshiftError(f"not a readable table: {message.splitlines()[0]}") from error
    return [np.asarray(result) for result in results.values()]


def _query(path: Path, layout: Layout, expressions: list[str]) -> str:
    selected = ", ".join(f"{expression} AS e{i}" for i, expression in enumerate(expressions))
    columns = range(layout.n_columns + 1)  # One more, to notice rows that are too long.
    types = ", ".join(f"'c{column}': 'VARCHAR'" for column in columns)
    filled_cases = " ".join(f"WHEN {_is_filled(column)} THEN true" for column in columns)
    row_is_filled = f"CASE {filled_cases} ELSE false END"
    # DuckDB would take the name for a pattern.
    escaped_path = glob.escape(str(path.absolute())).replace("'", "''")
    return f"""
        SELECT {selected}
        FROM read_csv(
            '{escaped_path}', columns = {{{types}}}, delim = '{layout.delimiter}', quote = '"',
            escape = '"', header = false, auto_detect = false, null_padding = true,
            strict_mode = false, parallel = false, hive_partitioning = false, compression = 'none'
        )
        WHERE {row_is_filled}
        OFFSET {layout.rows_above}"""


def as_number(column: int, decimal_commas: bool) -> str:
    """Express a cell as a float64, which is NaN unless the cell is a plain number."""
    text = f"replace(c{column}, ',', '.')" if decimal_commas else f"c{column}"
    return f"coalesce(try_cast({text} AS DOUBLE), 'nan')"


def as_text(column: int) -> str:
    """Express a cell as text, without the spaces around it."""
    return f"coalesce(trim(c{column}), '')"


def joined(columns: Iterable[int]) -> str:
    """Express cells as one text, in which semicolons stand between them and nowhere else."""
    cells = ", ".join(f"coalesce(replace(c{column}, ';', ','), '')" for column in columns)
    return f"concat_ws(';', {cells})"


def contains(text: str, pattern: str) -> str:
    """Express whether a regular expression matches somewhere in the expression `text`."""
    return f"regexp_matches({text}, '{pattern}')"


def has_extra_cell(layout: Layout) -> str:
    """Express whether a row goes on past the last column."""
    return _is_filled(layout.n_columns)


def has_unclosed_quote(layout: Layout) -> str:
    """Express whether a cell of text has taken in a whole line of the table.

    A quoted cell may rightly hold line breaks. So what follows one must also look like a row: it
    has a delimiter for each column, and a number as a cell.
    """
    text_cells = [f"c{column}" for column, numeric in enumerate(layout.is_numeric) if not numeric]
    text = f"concat('', {', '.join(text_cells)})" if text_cells else "''"

    delimiter = layout.delimiter
    n_delimiters = min(layout.n_columns - 1, MAX_COUNTED_DELIMITERS)
    line_of_cells = rf"\n([^\n{delimiter}]*[{delimiter}]){{{n_delimiters}}}"
    line_with_number = rf"\n([^\n]*[{delimiter}])?-?[\d.]+([{delimiter}\r\n]|$)"
    return f"{contains(text, line_of_cells)} AND {contains(text, line_with_number)}"


def _is_filled(column: int) -> str:
    return f"coalesce(trim(c{column}, '{BLANKS}') <> '', false)"
