"""Decide what each column of a table is for: to be read, to name the rows, or neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.tables.cells import ROW_NAME_HEADING
from meanshift_cli.files.tables.layout import Layout

CLASS_HEADING = re.compile(r"label|class|cluster|target|group|category", re.IGNORECASE)
POSITIONS = re.compile(r"(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")  # Such as 3, or 2-5.
LISTED_HEADINGS = 12  # In a message.

# A first column that counts 0, 1, 2 or 1, 2, 3 names the rows only in a table of at least this
# size. In a smaller one it may well be data.
MIN_COUNTED_ROWS = 20
MIN_COLUMNS_WITH_COUNTER = 3


@dataclass(frozen=True)
class ColumnRoles:
    """What the columns of a text table are for. Indices count from 0.

    Attributes
    ----------
    headings : list of str
        One for every column, and no two alike.
    chosen : list of int
        The columns to read as numbers, in the order wanted.
    names : int, optional
        The column that names the rows.
    names_heading : str
        What to call the rows' names, or their numbers, in an output table.
    left_out : list of int
        The columns that were passed over without the user having chosen.
    """

    headings: list[str]
    chosen: list[int]
    names: int | None
    names_heading: str
    left_out: list[int]


def assign_roles(layout: Layout, wanted: Sequence[str] | None) -> ColumnRoles:
    """Choose the `wanted` columns or, by default, those of numbers that are not ids or classes."""
    header = layout.header or [""] * layout.n_columns
    headings = unique_headings(header)
    columns = range(layout.n_columns)
    filled = [column for column in columns if any(row[column] for row in layout.head)]
    ids = [column for column in filled if _is_id(layout, column)]

    if wanted:
        chosen = find_columns(headings, wanted)
        left_out = []
    else:
        numeric = [column for column in filled if layout.is_numeric[column]]
        classes = [column for column in numeric if CLASS_HEADING.fullmatch(headings[column])]
        measurements = [column for column in numeric if column not in ids + classes]
        chosen = measurements or numeric
        headed = [column for column in columns if header[column]]
        left_out = sorted({*filled, *headed} - set(chosen))
    if not chosen:
        raise MeanshiftError("the table has no column of numbers")

    texts = [column for column in filled if not layout.is_numeric[column]]
    names = next((column for column in ids + texts if column not in chosen), None)
    if names is None:
        names_heading = "row"
    elif header[names]:
        names_heading = headings[names]
    else:
        names_heading = "name"
    return ColumnRoles(headings, chosen, names, names_heading, left_out)


def unique_headings(header: Sequence[str]) -> list[str]:
    """Give every column a heading of its own, with the help of its position from 1.

    Examples
    --------
    >>> unique_headings(["x", "", "x"])
    ['x', '2', 'x_3']
    """
    headings = []
    taken = set()
    for position, text in enumerate(header, 1):
        heading = " ".join(text.split()) or str(position)
        while heading in taken:
            heading += f"_{position}"
        headings.append(heading)
        taken.add(heading)
    return headings


def find_columns(headings: list[str], wanted: Sequence[str]) -> list[int]:
    """Return the indices of columns that are given by heading, position or range, each once.

    Examples
    --------
    >>> find_columns(["x", "y", "z"], ["Z", "1-3"])
    [2, 0, 1]
    """
    by_heading = {heading: index for index, heading in enumerate(headings)}
    by_folded = {heading.casefold(): index for index, heading in enumerate(headings)} | by_heading
    chosen: list[int] = []
    for item in map(str.strip, wanted):
        if item in by_heading:
            chosen.append(by_heading[item])
        elif item.casefold() in by_folded:
            chosen.append(by_folded[item.casefold()])
        else:
            chosen += _columns_by_position(item, headings)
    return list(dict.fromkeys(chosen))


def _columns_by_position(item: str, headings: list[str]) -> range:
    positions = POSITIONS.fullmatch(item)
    if positions:
        first = int(positions["first"])
        last = int(positions["last"] or first)
        if 1 <= first <= last <= len(headings):
            return range(first - 1, last)

    listed = ", ".join(headings[:LISTED_HEADINGS])
    if len(headings) > LISTED_HEADINGS:
        listed += ", ..."
    raise MeanshiftError(f"no column {item!r}; the columns are {listed}")


def _is_id(layout: Layout, column: int) -> bool:
    """Tell whether a column is headed like one that names the rows, or opens by counting them."""
    if column == 0 and _first_column_counts_rows(layout):
        return True
    if layout.header is None:
        return False
    heading = layout.header[column]
    if column > 0 and not heading:  # Only a first column names the rows without a heading.
        return False
    has_fractions = layout.is_numeric[column] and any("." in row[column] for row in layout.head)
    return bool(ROW_NAME_HEADING.fullmatch(heading)) and not has_fractions


def _first_column_counts_rows(layout: Layout) -> bool:
    n_rows = len(layout.head)
    if n_rows < MIN_COUNTED_ROWS or sum(layout.is_numeric) < MIN_COLUMNS_WITH_COUNTER:
        return False
    cells = [row[0] for row in layout.head]
    counting = [str(number) for number in range(n_rows + 1)]
    from_zero = counting[:-1]
    from_one = counting[1:]
    return cells in (from_zero, from_one)
