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
            share = min(share, 1 - credited[0])
            credited[0] += share
            meter.done += share


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Ignore `advance` during a step that is only a small part of the item."""
    token = _credited.set([])
    try:
        yield
    finally:
        _credited.reset(token)
