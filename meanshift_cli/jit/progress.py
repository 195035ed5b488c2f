"""How work tells a listener how far it has come."""

import threading


class Progress:
    """Takes reports of progress, and ignores them. The command line's subclass draws them."""

    def begin(self, total: int, unit: str) -> None:
        """Start a stage that has `total` units of work, such as files."""

    def advance(self, amount: float) -> None:
        """Count `amount` more units as done. Any thread may call this."""


class Share(Progress):
    """One piece of work, which counts from 0 to 1 and is worth `weight` units of the `whole`."""

    def __init__(self, whole: Progress, weight: float) -> None:
        self._whole = whole
        self._weight = weight
        self._left = 1.0
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        """Count a fraction of this piece as done. Whatever goes beyond 1 in all is dropped."""
        with self._lock:
            amount = min(amount, self._left)
            self._left -= amount
        self._whole.advance(amount * self._weight)
