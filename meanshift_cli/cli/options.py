"""The arguments and flags that several commands share, and the panels of the help."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from meanshift_cli.errors import UsageError
from meanshift_cli.params.segment import LABEL_FORMATS

Value = TypeVar("Value")

RESULT, INPUT, OUTPUT, WORK = "Result", "Input", "Output", "How the work is done"


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """Declare a flag for a panel of the help. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files and folders.")]
Seed = Annotated[int, option(RESULT, "N", "Seed for whatever is random.")]
Output = Annotated[str, option(OUTPUT, "DIR", "Output folder.", "-o", "--output")]
LabelFormat = Annotated[str, option(OUTPUT, "EXT", f"{', '.join(LABEL_FORMATS)}.")]
Force = Annotated[bool, option(OUTPUT, None, "Redo results, and replace edited ones.", "--force")]
Json = Annotated[bool, option(OUTPUT, None, "Print one JSON object per input.", "--json")]
Quiet = Annotated[bool, option(OUTPUT, None, "Print errors only.", "-q", "--quiet")]
Threads = Annotated[int | None, option(WORK, "N", "Default: every core.", "-j", "--threads")]
Scheduler = Annotated[str | None, option(WORK, "ADDRESS", "A Dask scheduler, or 'local'.")]


def split(flag: str, text: str | None, convert: Callable[[str], Value]) -> tuple[Value, ...]:
    """Parse the comma-separated value of `flag`."""
    if text is None:
        return ()
    try:
        return tuple(convert(part.strip()) for part in text.split(","))
    except ValueError:
        noun = "whole numbers" if convert is int else "numbers"
        raise UsageError(f"{flag} takes {noun} separated by commas, not {text!r}") from None


def examples(*lines: str) -> str:
    """Make the end of a command's help."""
    return "[bold]Examples[/]\n" + "\n".join(f"  meanshift {line}" for line in lines)
