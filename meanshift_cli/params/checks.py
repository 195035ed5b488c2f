"""Refuse a wrong setting, naming it by its flag."""

import dataclasses
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from meanshift_cli.errors import UsageError


def flag(name: str) -> str:
    """Spell a parameter as its flag."""
    return "--" + name.replace("_", "-")


def changed_fields(settings: object, declared_by: Any) -> list[str]:
    """Name the fields of the dataclass `declared_by` that are not at their defaults."""
    declared = dataclasses.fields(declared_by)
    return [field.name for field in declared if getattr(settings, field.name) != field.default]


def check_range(
    name: str, value: float | None, low: float, high: float = math.inf, whole: bool = False
) -> None:
    """Refuse a value outside `low` to `high`, ends included. None passes."""
    if value is None:
        return
    if not isinstance(value, Integral if whole else Real):
        noun = "whole number" if whole else "number"
        raise UsageError(f"{flag(name)} must be a {noun}, not {value!r}")
    if not low <= value <= high or value == math.inf:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise UsageError(f"{flag(name)} must be {allowed}, not {value}")


def check_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`. None passes."""
    if value is not None and value not in choices:
        raise UsageError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}")
