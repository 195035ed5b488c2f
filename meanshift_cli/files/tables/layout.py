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

Row = list[str]

HEAD_LINES, HEAD_CHARACTERS, FEWEST_LINES = 200, 200_000, 12  # What counts as the first rows.
MAX_COLUMNS = 5_000
TITLE_ROWS = 30
DELIMITERS = "\t;|, "  # The earlier wins a tie, so that decimal commas do not split cells.
# Also takes 12% and $1,200, so that such a column is reported rather than passed over as text.
NUMBER = re.compile(
    r"[-+−(]?[$€£]?\s?-?(\d+([\s'\u2019]\d{3})*([.,]\d{2,3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?"
    r"\s?[%$€£)-]?",
    re.IGNORECASE,
)
DATE = re.compile(r"\d\d?\.\d\d\.\d{2,4}")
MISSING = re.compile(r"|-|\?|#?n/?a|nan|null|none|[-+]?inf(inity)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
ROW_NAME = re.compile(
    r"|#|unnamed: 0|id|idx|index|row|name|image|file|sample|.*[_ .]id|.*(?-i:[a-z]I[Dd])", re.I
)


@dataclass(frozen=True)
class Layout:
    """How a text table is laid out."""

    delimiter: str
    skip: int  # Rows above the data, not counting empty ones.
    header: Row | None
    numeric: list[bool]  # For each column, whether it holds numbers.
    head: list[Row]  # The first rows of data.

    def has_decimal_commas(self, columns: list[int]) -> bool:
        """Tell whether a comma in these columns is a decimal mark."""
        cells = [row[i] for row in self.head for i in columns if NUMBER.fullmatch(row[i])]
        commas = [cell for cell in cells if "," in cell]
        if any("." in cell for cell in cells):
            return False
        return self.delimiter == ";" or not all(map(THOUSANDS.fullmatch, commas))


def find_layout(path: Path) -> Layout:
    """Work out the layout of a .csv or .tsv file."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        lines, size = [], 0
        for line in itertools.islice(filter(str.strip, file), HEAD_LINES):
            lines.append(re.sub(r"^# (?=\w)", "", line))  # As numpy writes a header.
            size += len(line)
            if size > HEAD_CHARACTERS and len(lines) >= FEWEST_LINES:
                break
    if any("\0" in line for line in lines):
        raise UnicodeError
    # Spaces also stand between the words of a name, so they separate cells only among numbers.
    spaced = bool(lines) and all(map(NUMBER.fullmatch, lines[-1].split()))
    spaced = spaced and "," not in lines[-1]
    splits = {mark: _split(lines, mark) for mark in DELIMITERS if mark != " " or spaced}
    delimiter = max(splits, key=lambda mark: sum(map(_numbers, splits[mark][-20:])))
    rows = splits[delimiter]
    if not any(map(_numbers, rows)):
        raise MeanshiftError("the table has no rows of numbers")
    lengths = Counter(len(row) for row in reversed(rows) if _numbers(row))
    width = max(lengths, key=lambda length: (lengths[length], -length))
    if width > MAX_COLUMNS:
        raise MeanshiftError(f"{width:,} columns are over the limit of {MAX_COLUMNS:,}; use .npy")
    top = _header_row(rows, _numeric_columns(rows, width))
    header = None if top is None else rows[top]
    skip = _title_rows(rows) if top is None else top + 1
    width = max(width, len(header or ()))
    head = [row + [""] * (width - len(row)) for row in rows[skip:]]
    numeric = _numeric_columns(head, width)
    if header is not None and len(header) == width - 1 and not numeric[0]:
        header = ["", *header]  # R leaves the column of row names without a heading.
    if header is not None and any(numeric[len(header) :]):
        raise MeanshiftError(
            f"the header has {len(header)} cells but the rows have {width}; "
            "numbers with decimal commas need quotes, or semicolons between them"
        )
    header = header and header + [""] * (width - len(header))
    return Layout(delimiter, skip, header, numeric, head)


def _split(lines: list[str], delimiter: str) -> list[Row]:
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        return [cells for row in rows if any(cells := [cell.strip() for cell in row])]
    except csv.Error:  # With the wrong delimiter, a long line is one oversized cell.
        return []


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not DATE.fullmatch(cell)


def _numbers(row: Row) -> int:
    return sum(map(_is_number, row))


def _numeric_columns(rows: list[Row], width: int) -> list[bool]:
    """Mark the columns in which numbers are at least as common as words."""
    votes, seen = [0] * width, [False] * width
    for row in filter(_numbers, rows):
        for index, cell in enumerate(row[:width]):
            number = _is_number(cell)
            seen[index] |= number
            votes[index] += 1 if number else 0 if MISSING.fullmatch(cell) else -1
    return [found and vote >= 0 for found, vote in zip(seen, votes, strict=True)]


def _header_row(rows: list[Row], numeric: list[bool]) -> int | None:
    """Return the last row of headings above the first whole row of numbers."""
    found = None
    for index, row in enumerate(rows[: min(TITLE_ROWS, len(rows) - 1)]):
        cells = [cell for cell, wanted in zip(row, numeric, strict=False) if wanted]
        words = [cell for cell in cells if not (_is_number(cell) or MISSING.fullmatch(cell))]
        whole = len(cells) == sum(numeric)
        if found is None and whole and _is_numbered_header(row, rows[index + 1 :]):
            return index
        if whole and all(map(_is_number, cells)):
            break
        headings = len(words) > max(_numbers(cells), 1) or len(words) == sum(numeric)
        unnamed_first = not row[0] and words and not _numbers(cells)
        # One cell above `1,5` may head a column with decimal commas. Above `1.5,2` it is a title.
        title = len(row) == 1 and not "".join(rows[index + 1]).lstrip("-").isdecimal()
        short = len(row) == len(numeric) - 1 and not _numbers(row) and not title
        if headings or unnamed_first or short:
            found = index
    return found


def _is_numbered_header(row: Row, below: list[Row]) -> bool:
    """Recognize headings that are numbers: `0,1,2` from pandas, `name,1,2`, years."""
    if len(row) < 2 or not all(cell.isdecimal() for cell in row[1:]):
        return False
    if row == [str(number) for number in range(len(row))]:
        whole = any(cell.lstrip("-").isdecimal() for cells in below[:10] for cell in cells)
        return len(below) >= 10 and (len(row) > 5 or not whole)
    if row[0] and ROW_NAME.fullmatch(row[0]):
        return True
    numbers = [int(cell) for cell in row[1:]]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    even = len(steps) == 1 and steps.pop() > 0
    years = numbers[0] >= 200 if len(numbers) > 2 else 1900 <= numbers[0] == numbers[-1] - 1 < 2100
    return even and (not row[0] or (years and not _is_number(row[0])))


def _title_rows(rows: list[Row]) -> int:
    """Count the rows at the top that hold one piece of text and nothing else."""
    titles = itertools.takewhile(
        lambda row: not (any(row[1:]) or _is_number(row[0]) or MISSING.fullmatch(row[0])), rows
    )
    return len(list(titles))
