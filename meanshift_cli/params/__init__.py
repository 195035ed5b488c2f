"""One frozen dataclass per command: every default and range check, once. No numpy here."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from meanshift_cli.errors import UsageError


def flag(name: str) -> str:
    """Spell a parameter as its flag."""
    return "--" + name.replace("_", "-")


def check_range(
    name: str, value: float | None, low: float, high: float = math.inf, whole: bool = False
) -> None:
    """Refuse a value outside `low` to `high`, ends included. None passes."""
    if value is None:
        return
    if not isinstance(value, Integral if whole else Real):
        raise UsageError(f"{flag(name)} must be a {'whole ' * whole}number, not {value!r}")
    if not low <= value <= high or value == math.inf:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise UsageError(f"{flag(name)} must be {allowed}, not {value}")


def check_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`. None passes."""
    if value is not None and value not in choices:
        raise UsageError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}")
