"""What a run reports about each input."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from meanshift_cli.runs.records import Counts


@dataclass(frozen=True)
class Outcome:
    """What became of one input.

    Attributes
    ----------
    input : str
        Its path, as typed.
    status : {"ok", "skipped", "failed"}
    outputs : sequence of str
        Relative to the output folder.
    counts, settings : dict
    seconds : float
    error : str, optional
        Why it failed.
    removed : sequence of str
        Old files that would have disagreed with the new ones.
    """

    input: str
    status: str
    outputs: Sequence[str] = ()
    counts: Counts = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None
    removed: Sequence[str] = ()

    @staticmethod
    def failed(path: str, error: str, settings: dict[str, Any]) -> "Outcome":
        """Describe an input that could not be done."""
        return Outcome(path, "failed", settings=settings, error=error)
