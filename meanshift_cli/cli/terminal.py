"""Lines of text for the user, and the words in them."""

import os
import sys
from collections.abc import Sequence
from types import MappingProxyType
from typing import TextIO

from meanshift_cli.jit.progress import Progress

MAX_LISTED = 6
# Control characters in users' names would drive the terminal, so they are shown as escapes.
CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
ESCAPES = MappingProxyType({code: repr(chr(code))[1:-1] for code in CONTROLS})


def as_text(line: str) -> str:
    """Return a line in which control characters are visible."""
    return line.translate(ESCAPES)


def say(line: str, stream: TextIO | None = None) -> None:
    """Print a plain line, to stderr by default."""
    stream = stream or sys.stderr
    try:
        print(as_text(line), file=stream, flush=True)
    except BrokenPipeError:  # The reader has seen enough, but the files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Display(Progress):
    """Prints plain lines and no progress, as suits a pipe or a log."""

    def line(self, text: str, style: str = "", stream: TextIO | None = None) -> None:
        """Print a line, to stderr by default. `style` is one of rich's, for a terminal."""
        say(text, stream)

    def close(self) -> None:
        """Take down whatever shows progress."""


def plural(count: float, noun: str) -> str:
    """Write a count with its noun."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    """Write the first few of some names."""
    text = ", ".join(names[:MAX_LISTED])
    more = len(names) - MAX_LISTED
    return f"{text} and {more:,} more" if more > 0 else text
