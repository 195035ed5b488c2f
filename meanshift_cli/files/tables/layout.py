"""Find where a text table starts and which of its columns hold numbers, from its first rows.

DuckDB's own sniffer cannot be trusted with this: it splits `1,5;2,5` at the commas, and takes all
that comes before a row with one cell too many for a title.
"""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.tables.cells import (
    COMMA_THOUSANDS,
    MISSING,
    NUMBER,
    ROW_NAME_HEADING,
    count_numbers,
    is_integer,
    is_number,
    is_word,
)
from meanshift_cli.params.limits import MAX_TEXT_COLUMNS

Row = list[str]


# The first rows are `HEAD_LINES` lines, or `HEAD_CHARACTERS` characters of a very wide table.
HEAD_LINES = 200
HEAD_CHARACTERS = 200_000
MIN_HEAD_LINES = 12
HEADER_SEARCH_ROWS = 30  # A header is looked for among this many rows.
NUMPY_HEADER_MARK = re.compile(r"^# (?=\w)")  # As `numpy.savetxt` puts before a header.

DELIMITERS = "\t;|, "  # The earlier wins a tie, so that decimal commas do not split cells.
DELIMITER_TRIAL_ROWS = 20  # They are the last of the first rows, so as to lie below any titles.

# A row `0,1,2` is a header from pandas if this many rows follow, and either they hold no integers
# or it is too long to be chance.
PANDAS_ROWS_BELOW = 10
LONGEST_CHANCE_COUNT = 5
# Evenly spaced headings are taken for wavelengths or years from this value on. Two headings are
# always evenly spaced, so they must be successive years.
LEAST_NUMERIC_HEADING = 200
YEARS = range(1900, 2100)


@dataclass(frozen=True)
class Layout:
    """How a text table is laid out.

    Attributes
    ----------
    delimiter : str
    rows_above : int
        The number of rows above the data, not counting empty ones.
    header : list of str, optional
        A heading for each column, which may be empty.
    is_numeric : list of bool
        For each column, whether it holds numbers.
    head : list of list of str
        The first rows of data, each with at least a cell for every column.
    """

    delimiter: str
    rows_above: int
    header: Row | None
    is_numeric: list[bool]
    head: list[Row]

    @property
    def n_columns(self) -> int:
        return len(self.is_numeric)

    def has_decimal_commas(self, columns: list[int]) -> bool:
        """Tell whether a comma in these columns is a decimal mark."""
        cells = (row[column] for row in self.head for column in columns)
        numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
        if any("." in number for number in numbers):
            return False
        if self.delimiter == ";":
            return True
        return any("," in number and not COMMA_THOUSANDS.fullmatch(number) for number in numbers)


def find_layout(path: Path) -> Layout:
    """Work out the layout of a .csv or .tsv file.

    Raises
    ------
    UnicodeError
        If the file is not UTF-8.
    MeanshiftError
        If it has no numbers, too many columns, or a header that does not fit its rows.
    """
    delimiter, rows = _split_by_best_delimiter(_first_lines(path))
    width = _usual_width(rows)

    header_index = _find_header(rows, _numeric_columns(rows, width))
    if header_index is None:
        header = None
        rows_above = _count_titles(rows)
    else:
        header = rows[header_index]
        rows_above = header_index + 1
        width = max(width, len(header))

    head = [_padded(row, width) for row in rows[rows_above:]]
    is_numeric = _numeric_columns(head, width)
    if header is not None:
        header = _fit_header(header, is_numeric)
    return Layout(delimiter, rows_above, header, is_numeric, head)


def _first_lines(path: Path) -> list[str]:
    """Read the first lines that are not blank."""
    lines = []
    n_characters = 0
    with open(path, encoding="utf-8-sig", newline="") as file:
        for line in itertools.islice(filter(str.strip, file), HEAD_LINES):
            lines.append(NUMPY_HEADER_MARK.sub("", line))
            n_characters += len(line)
            if n_characters > HEAD_CHARACTERS and len(lines) >= MIN_HEAD_LINES:
                break
    if any("\0" in line for line in lines):  # UTF-16 can be valid UTF-8, but for its zero bytes.
        raise UnicodeError
    return lines


def _split_by_best_delimiter(lines: list[str]) -> tuple[str, list[Row]]:
    """Return the delimiter that gives the most numbers, and the rows that it gives."""
    candidates = DELIMITERS if _may_be_space_delimited(lines) else DELIMITERS.replace(" ", "")
    rows_by_delimiter = {delimiter: _split(lines, delimiter) for delimiter in candidates}

    def numbers_found(delimiter: str) -> int:
        trial_rows = rows_by_delimiter[delimiter][-DELIMITER_TRIAL_ROWS:]
        return sum(map(count_numbers, trial_rows))

    best = max(candidates, key=numbers_found)
    return best, rows_by_delimiter[best]


def _may_be_space_delimited(lines: list[str]) -> bool:
    """Spaces also stand between the words of a name, so they separate cells only among numbers."""
    if not lines or "," in lines[-1]:
        return False
    return all(NUMBER.fullmatch(cell) for cell in lines[-1].split())


def _split(lines: list[str], delimiter: str) -> list[Row]:
    """Cut lines into rows of trimmed cells, leaving out rows that are empty."""
    parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        rows = [[cell.strip() for cell in row] for row in parsed]
    except csv.Error:  # With the wrong delimiter, a long line is one oversized cell.
        return []
    return [row for row in rows if any(row)]


def _usual_width(rows: list[Row]) -> int:
    """Return the most common length of the rows that hold numbers, or the shorter of a tie."""
    rows_by_length = Counter(len(row) for row in rows if count_numbers(row))
    if not rows_by_length:
        raise MeanshiftError("the table has no rows of numbers")
    width = max(sorted(rows_by_length), key=rows_by_length.__getitem__)
    if width > MAX_TEXT_COLUMNS:
        raise MeanshiftError(
            f"{width:,} columns are over the limit of {MAX_TEXT_COLUMNS:,}; use .npy"
        )
    return width


def _numeric_columns(rows: list[Row], width: int) -> list[bool]:
    """Mark the columns in which numbers are at least as common as words."""
    numbers = [0] * width
    words = [0] * width
    for row in filter(count_numbers, rows):
        for column, cell in enumerate(row[:width]):
            if is_number(cell):
                numbers[column] += 1
            elif not MISSING.fullmatch(cell):
                words[column] += 1
    return [numbers[column] >= max(words[column], 1) for column in range(width)]


def _find_header(rows: list[Row], is_numeric: list[bool]) -> int | None:
    """Return the index of the last row of headings above the first whole row of numbers."""
    header_index = None
    candidates = rows[:-1][:HEADER_SEARCH_ROWS]  # A header needs a row below it.
    for index, row in enumerate(candidates):
        below = rows[index + 1 :]
        in_numeric_columns = list(itertools.compress(row, is_numeric))
        if len(in_numeric_columns) == sum(is_numeric):
            if header_index is None and _is_header_of_numbers(row, below):
                return index
            if all(map(is_number, in_numeric_columns)):
                break
        if _is_header_of_words(row, is_numeric) or _is_short_header(row, below[0], is_numeric):
            header_index = index
    return header_index


def _is_header_of_words(row: Row, is_numeric: list[bool]) -> bool:
    """Recognize a row that has words where the rows below it have numbers."""
    cells = list(itertools.compress(row, is_numeric))
    n_words = sum(map(is_word, cells))
    n_numbers = count_numbers(cells)
    only_words = n_words == sum(is_numeric)
    mostly_words = n_words > max(n_numbers, 1)  # A single word may be a title, or a faulty cell.
    beside_unnamed_column = not row[0] and n_words > 0 and n_numbers == 0
    return only_words or mostly_words or beside_unnamed_column


def _is_short_header(row: Row, next_row: Row, is_numeric: list[bool]) -> bool:
    """Recognize a header that has one cell too few, as R writes above row names."""
    if len(row) != len(is_numeric) - 1 or count_numbers(row):
        return False
    # One cell above `1,5` may head a column with decimal commas. Above `1.5,2` it is a title.
    return len(row) > 1 or is_integer("".join(next_row))


def _is_header_of_numbers(row: Row, below: list[Row]) -> bool:
    """Recognize headings that are numbers: `0,1,2` from pandas, `name,1,2`, years."""
    first, *others = row
    if not others or not all(cell.isdecimal() for cell in others):
        return False
    if row == [str(number) for number in range(len(row))]:
        return _is_pandas_header(row, below)
    if first and ROW_NAME_HEADING.fullmatch(first):
        return True

    numbers = [int(cell) for cell in others]
    if not _rise_evenly(numbers):
        return False
    return not first or (_are_years_or_wavelengths(numbers) and not is_number(first))


def _is_pandas_header(row: Row, below: list[Row]) -> bool:
    """Tell whether a row that counts from 0 is a header, rather than data."""
    if len(below) < PANDAS_ROWS_BELOW:
        return False
    cells_below = itertools.chain.from_iterable(below[:PANDAS_ROWS_BELOW])
    return len(row) > LONGEST_CHANCE_COUNT or not any(map(is_integer, cells_below))


def _rise_evenly(numbers: list[int]) -> bool:
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    return len(steps) == 1 and min(steps) > 0


def _are_years_or_wavelengths(numbers: list[int]) -> bool:
    if len(numbers) > 2:
        return numbers[0] >= LEAST_NUMERIC_HEADING
    return numbers[0] in YEARS and numbers[1] == numbers[0] + 1


def _count_titles(rows: list[Row]) -> int:
    """Count the rows at the top that hold one piece of text and nothing else."""
    for index, row in enumerate(rows):
        is_title = is_word(row[0]) and not any(row[1:])
        if not is_title:
            return index
    return len(rows)


def _fit_header(header: Row, is_numeric: list[bool]) -> Row:
    """Give the header a cell for each column, or refuse it if numbers would go without one."""
    width = len(is_numeric)
    if len(header) == width - 1 and not is_numeric[0]:
        return ["", *header]  # R leaves the column of row names without a heading.
    if any(is_numeric[len(header) :]):
        raise MeanshiftError(
            f"the header has {len(header)} cells but the rows have {width}; "
            "numbers with decimal commas need quotes, or semicolons between them"
        )
    return _padded(header, width)


def _padded(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))
