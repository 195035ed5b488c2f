"""Choose where a run's lines and progress go: to plain text, or to rich on a terminal."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from meanshift_cli.cli.terminal import Display

COMPILING = "Compiling for this machine; later runs start at once."


@contextlib.contextmanager
def open_display(quiet: bool) -> Iterator[Display]:
    """Yield the display that suits stderr. It also says when a first run is compiling."""
    if quiet:
        yield Display()
        return
    display = Display()
    if sys.stderr.isatty():
        from meanshift_cli.cli.rich_display import RichDisplay

        display = RichDisplay()
    compiler_log = logging.getLogger("meanshift_cli.jit")
    compiler_log.setLevel(logging.INFO)
    notice = _CompileNotice(display)
    compiler_log.addHandler(notice)
    try:
        yield display
    finally:
        compiler_log.removeHandler(notice)
        display.close()


class _CompileNotice(logging.Handler):
    """Explains the wait when the first kernel is compiled."""

    def __init__(self, display: Display) -> None:
        super().__init__()
        self._display = display
        self._has_spoken = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self._has_spoken:
            self._has_spoken = True
            self._display.line(COMPILING, "dim")
