"""The progress bar, and the notice that a first run is compiling."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from meanshift_cli.core.progress import meter
from meanshift_cli.kernels.native import compile_listeners

DELAY = 0.5  # Seconds. A quicker run is over before a bar could be read.
CELLS = 24


@contextlib.contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[], contextlib.AbstractContextManager[None]]]:
    """Draw the bar on a terminal. Other output goes inside the context that this yields."""
    lock, ended = threading.Lock(), threading.Event()
    visible = sys.stderr.isatty() and not quiet

    @contextlib.contextmanager
    def clear() -> Iterator[None]:
        with lock:
            if visible:
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            yield

    def announce() -> None:
        compile_listeners.remove(announce)
        with clear():
            print("Compiling for this machine; later runs start at once.", file=sys.stderr)

    def draw() -> None:
        began, before = time.monotonic(), 0.0
        ended.wait(DELAY)
        while not ended.wait(0.1):
            began, before = time.monotonic() if meter.done < before else began, meter.done
            with clear():
                print(_line(time.monotonic() - began), end="", file=sys.stderr, flush=True)

    if not quiet:
        compile_listeners.append(announce)
    painter = threading.Thread(target=draw, daemon=True)
    if visible:
        painter.start()
    try:
        yield clear
    finally:
        ended.set()
        if visible:
            painter.join()
            with clear():
                pass


def _line(seconds: float) -> str:
    if not meter.total or not meter.done or not seconds:
        return "Working..."
    share, rate = min(meter.done / meter.total, 1), meter.done / seconds
    bar = ("━" * round(share * CELLS)).ljust(CELLS, "·")
    left = timedelta(seconds=round(max(meter.total - meter.done, 0) / rate))
    count = f"{int(meter.done + 1e-6):,}/{meter.total:,}"
    pace = f"{rate:,.1f} {meter.unit}s/s" if rate >= 1 else f"{1 / rate:,.1f} s/{meter.unit}"
    return f"{bar} {share:4.0%}  {count}  {pace}  {left} left"
