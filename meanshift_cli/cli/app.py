"""The `meanshift` command: its subcommands, and the exit status of each way to end."""

import ctypes
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from meanshift_cli import __version__
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.terminal import say
from meanshift_cli.errors import MeanshiftError, UsageError, describe

COMMANDS = ("segment", "infokmeans", "modes", "patches", "bag", "search")
FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130  # Exit statuses.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # Settings of glibc's allocator, from malloc.h.


def build(names: Sequence[str]) -> typer.Typer:
    """Assemble some commands. `cli/NAME.py` holds the function NAME and its help's EXAMPLES."""
    app = typer.Typer(
        epilog=examples("segment photo.jpg", "bag photos/ --groups 12", "COMMAND --help"),
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    app.callback()(_meanshift)
    for name in names:
        module = import_module(f"meanshift_cli.cli.{name}")
        app.command(epilog=module.EXAMPLES)(getattr(module, name))
    return app


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    arguments = arguments or ["--help"]
    # typer takes some milliseconds to build a command, so only the one that is named is built.
    names = [arguments[0]] if arguments[0] in COMMANDS else COMMANDS
    try:
        command = typer.main.get_command(build(names))
        return command.main(arguments, "meanshift", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except typer.TyperException as error:
        say(f"meanshift: {error.format_message()}")
        return error.exit_code
    except (MeanshiftError, OSError, MemoryError) as error:
        where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        say(f"meanshift: {where}{describe(error)}")
        return WRONG_USAGE if isinstance(error, UsageError) else FAILED


def main() -> None:
    """Run the process: set up for a quick start, and leave without waiting for idle threads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We bring our own threads.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    _keep_freed_memory()
    gc.set_threshold(100_000)  # Imports create many objects and no garbage.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status == INTERRUPTED:
        say("meanshift: interrupted; the same command will carry on from here")
    try:
        sys.stdout.flush()
    finally:
        os._exit(status)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"meanshift {__version__}", sys.stdout)
        raise typer.Exit


def _meanshift(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Segment and cluster images by mean shift and information k-means."""


def _keep_freed_memory() -> None:
    """Have glibc reuse freed arrays. Faulting fresh pages in for each image costs a tenth more."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)
