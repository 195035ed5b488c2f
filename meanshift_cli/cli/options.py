"""The arguments and flags that several commands share."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from meanshift_cli.cli.signature import Option
from meanshift_cli.errors import UsageError

T = TypeVar("T")

Inputs = Annotated[list[str], Option(metavar="INPUT...")]
Output = Annotated[str, Option("-o", "--output", metavar="DIR", help="Output folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object per input.")]
Threads = Annotated[int | None, Option("-j", "--threads", metavar="N", help="Default: every core.")]
Seed = Annotated[int, Option(metavar="N", help="Seed for whatever is random.")]
Force = Annotated[bool, Option("--force", help="Redo and replace existing results.")]
Quiet = Annotated[bool, Option("-q", "--quiet", help="Print errors only.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or 'local'.")]


def split(flag: str, text: str | None, kind: Callable[[str], T]) -> tuple[T, ...]:
    """Parse the comma-separated value of `flag`."""
    if text is None:
        return ()
    try:
        return tuple(kind(part.strip()) for part in text.split(","))
    except ValueError:
        noun = "whole numbers" if kind is int else "numbers"
        raise UsageError(f"{flag} takes {noun} separated by commas, not {text!r}") from None


def examples(*lines: str) -> str:
    """Make the end of a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  meanshift {line}" for line in lines)
