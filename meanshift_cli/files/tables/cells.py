"""What the text of one cell looks like: a number, a missing value, or a heading for row names."""

import re
from collections.abc import Iterable

# It also takes 12% and $1,200, so that such a column is reported rather than passed over as text.
NUMBER = re.compile(
    r"""
    [-+−(]? [$€£]? \s? -?      # A sign or an accountant's bracket, and a currency.
    (
        \d+
        ([\s'\u2019]\d{3})*    # Thousands set off by spaces or apostrophes,
        ([.,]\d{2,3})*         # or groups set off by points or commas.
        ([.,]\d*)?             # Decimals.
    |
        [.,]\d+                # Decimals alone.
    )
    (e[-+]?\d+)?
    \s? [%$€£)-]?              # A unit, the closing bracket or a trailing minus.
    """,
    re.IGNORECASE | re.VERBOSE,
)
DOTTED_DATE = re.compile(r"\d\d?\.\d\d\.\d{2,4}")  # `NUMBER` takes 01.02.2024 too.
COMMA_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")  # Such as 1,200.
MISSING = re.compile(r"|-|\?|#?n/?a|nan|null|none|[-+]?inf(inity)?", re.IGNORECASE)
ROW_NAME_HEADING = re.compile(
    r"""
    | \# | unnamed:[ ]0        # No heading, and what stands in for none.
    | id | idx | index | row | name | image | file | sample
    | .*[_ .]id                # plot_id
    | .*(?-i:[a-z]I[Dd])       # plotId and plotID, but not acid.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_number(cell: str) -> bool:
    """Tell whether a cell is meant as a number, even if it is not one that can be used."""
    return bool(NUMBER.fullmatch(cell)) and not DOTTED_DATE.fullmatch(cell)


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a number, nor empty, nor a stand-in such as `n/a`."""
    return not is_number(cell) and not MISSING.fullmatch(cell)


def is_integer(cell: str) -> bool:
    """Tell whether a cell is nothing but digits, perhaps after a minus."""
    return cell.lstrip("-").isdecimal()


def count_numbers(cells: Iterable[str]) -> int:
    """Count the cells that are meant as numbers."""
    return sum(map(is_number, cells))
