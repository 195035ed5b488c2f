"""The settings that every command shares."""

from dataclasses import dataclass

from meanshift_cli.params.checks import check_range
from meanshift_cli.params.limits import MAX_THREADS

DEFAULT_OUTPUT = "meanshift-out"


@dataclass(frozen=True)
class Run:
    """Where results go, and what does the work."""

    output: str = DEFAULT_OUTPUT
    threads: int | None = None
    force: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        check_range("threads", self.threads, 1, MAX_THREADS, whole=True)
