"""The progress bar and the colored lines of a run on a terminal."""

import threading
from typing import TextIO

from rich import progress
from rich.console import Console
from rich.text import Text

from meanshift_cli.cli.terminal import Display, as_text, say

DELAY = 0.5  # Seconds. A quicker run is over before a bar could be read.
BAR_WIDTH = 24
COUNTS = r"(?<![\w./-])\d[\d,]*(?= [a-z]{2})"  # Such as the 12 in "12 regions".


class RichDisplay(Display):
    """Draws a bar on stderr, and prints lines above it."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.BarColumn(BAR_WIDTH),
            progress.TaskProgressColumn(),
            progress.MofNCompleteColumn(),
            _PaceColumn(),
            progress.TimeRemainingColumn(compact=True),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_interactive,
        )
        self._task = self._bar.add_task("", total=None)
        self._showing = threading.Lock()  # Held while the bar is put up or taken down.
        self._timer = threading.Timer(DELAY, self._show)
        self._timer.daemon = True
        self._timer.start()

    def begin(self, total: int, unit: str) -> None:
        """Start the bar again."""
        self._bar.reset(self._task, total=total, description=unit)

    def advance(self, amount: float) -> None:
        """Move the bar on."""
        self._bar.advance(self._task, amount)

    def line(self, text: str, style: str = "", stream: TextIO | None = None) -> None:
        """Print a line above the bar. Users' names are never read as markup."""
        if stream is None:
            styled = Text(as_text(text), style)
            styled.highlight_regex(COUNTS, "bold")
            self._console.print(styled)
            return
        # rich keeps its bar clear of one stream only, and stdout may be the same terminal.
        with self._showing:
            is_in_the_way = self._bar.live.is_started and stream.isatty()
            if is_in_the_way:
                self._bar.stop()
            say(text, stream)
            if is_in_the_way:
                self._bar.start()

    def close(self) -> None:
        """Take the bar down, or keep it from appearing."""
        self._timer.cancel()
        self._timer.join()
        if self._bar.live.is_started:
            self._bar.stop()

    def _show(self) -> None:
        with self._showing:
            self._bar.start()


class _PaceColumn(progress.ProgressColumn):
    """Files a second or, if they are slow, seconds a file."""

    def render(self, task: progress.Task) -> Text:
        if not task.speed:
            return Text()
        unit = task.description
        if task.speed >= 1:
            return Text(f"{task.speed:,.1f} {unit}s/s", "progress.data.speed")
        return Text(f"{1 / task.speed:,.1f} s/{unit}", "progress.data.speed")
