"""How far the work has come. The command line listens; by default nobody does."""

import contextlib
import contextvars
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Meter:
    """`done` of `total`, in `unit`s."""

    total: float = 0
    done: float = 0
    unit: str = ""


meter = Meter()
_lock = threading.Lock()
_credited: contextvars.ContextVar[list[float]] = contextvars.ContextVar("credited")
_weight = contextvars.ContextVar("weight", default=1.0)


def begin(total: float, unit: str) -> None:
    """Start a stage."""
    meter.total, meter.done, meter.unit = total, 0, unit


@contextlib.contextmanager
def item() -> Iterator[None]:
    """Count one unit as done by the end of this block. `advance` counts parts of it sooner."""
    credited = [0.0]
    token = _credited.set(credited)
    try:
        yield
    finally:
        advance(1)
        _credited.reset(token)


def advance(share: float) -> None:
    """Count a share of the current `item` as done."""
    if credited := _credited.get(None):
        with _lock:
            share = min(share * _weight.get(), 1 - credited[0])
            credited[0] += share
            meter.done += share


@contextlib.contextmanager
def part(share: float) -> Iterator[None]:
    """Make all that `advance` counts in this block worth `share` of what it would be."""
    token = _weight.set(_weight.get() * share)
    try:
        yield
    finally:
        _weight.reset(token)
