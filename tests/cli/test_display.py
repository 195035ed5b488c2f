"""What a run draws on a terminal."""

import contextlib
import io
import os
import pty
import re
import subprocess
import sys

import pytest
from support import COMMAND, environment, halves, save

from meanshift_cli.cli.rich_display import RichDisplay

pytestmark = pytest.mark.usefixtures("here")
ESCAPE = re.compile(r"\x1b\[[\d;?]*\w")


def on_terminal(*arguments):
    reader, writer = pty.openpty()
    changes = environment(TERM="xterm-256color", NO_COLOR="")
    with subprocess.Popen([*COMMAND, *arguments], env=changes, stdout=writer, stderr=writer):
        os.close(writer)
        drawn = b""
        with contextlib.suppress(OSError):  # This is how a terminal's output ends.
            while chunk := os.read(reader, 4096):
                drawn += chunk
    os.close(reader)
    return drawn.decode()


def test_the_summary_is_colored_and_names_are_not_markup():
    drawn = on_terminal("segment", save("[blink]a.png", halves(0, 255)), "\x1b[5m.png")
    assert "\x1b[32m" in drawn
    assert "\x1b[5m" not in drawn
    assert "[blink]a.png: 2 regions" in ESCAPE.sub("", drawn)


def test_the_bar_counts_and_gives_way_to_lines(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    display = RichDisplay()
    display.begin(8, "file")
    display.advance(2)
    display._timer.join()
    display.line("an answer", stream=terminal)
    display.close()
    before, after = terminal.getvalue().split("an answer\n")
    assert "25% 2/8" in ESCAPE.sub("", before)
    assert before.endswith("\x1b[2K")  # The bar's line was erased.
    assert "\x1b[?25h" in after  # The cursor is back.


def test_rich_is_not_loaded_for_a_pipe():
    script = "import sys, meanshift_cli.cli.app as app; app.run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "segment", save("a.png", halves(0, 255))]
    assert "rich" not in subprocess.check_output(command, env=environment(), text=True).split()
