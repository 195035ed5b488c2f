"""The `meanshift` command: its subcommands, and the exit status of each way to end."""

import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from meanshift_cli import __version__
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.report import say
from meanshift_cli.errors import MeanshiftError, UsageError, describe

COMMANDS = ("segment", "infokmeans", "modes", "patches", "bag", "search")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"meanshift {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Segment and cluster images by mean shift and information k-means."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """Assemble the commands. `cli/NAME.py` holds the function NAME and its help's EXAMPLES."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=len(names) == len(COMMANDS),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(epilog=examples("segment photo.jpg", "COMMAND --help"))(_root)
    for name in names:
        module = import_module(f"meanshift_cli.cli.{name}")
        app.command(name, epilog=module.EXAMPLES)(getattr(module, name))
    return app


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    names = tuple(name for name in COMMANDS if [name] == arguments[:1]) or COMMANDS
    try:
        return build(names)(arguments or ["--help"], "meanshift", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except (MeanshiftError, OSError, MemoryError) as error:
        where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        say(f"meanshift: {where}{describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer does not export its usage errors' base.
            raise
        say(f"meanshift: {error.format_message()}")
        return 2


def main() -> None:
    """Run the process: set up for a quick start, and leave without waiting for idle threads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We bring our own threads.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # Imports create many objects and no garbage.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status == 130:
        say("meanshift: interrupted; the same command will carry on from here")
    try:
        sys.stdout.flush()
    finally:
        os._exit(status)
