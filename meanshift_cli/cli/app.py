"""The `meanshift` command: its subcommands, and the exit status of each way to end."""

import gc
import os
import signal
import sys
import warnings
from importlib import import_module

import click

from meanshift_cli import __version__
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.report import say
from meanshift_cli.cli.signature import as_command
from meanshift_cli.errors import MeanshiftError, UsageError, describe

COMMANDS = ("segment", "infokmeans", "modes", "patches", "bag", "search")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def build(names: tuple[str, ...]) -> click.Command:
    """Assemble the commands. `cli/NAME.py` holds the function NAME and its help's EXAMPLES."""
    modules = {name: import_module(f"meanshift_cli.cli.{name}") for name in names}
    group = click.Group(
        commands=[as_command(getattr(m, name), m.EXAMPLES) for name, m in modules.items()],
        help="Segment and cluster images by mean shift and information k-means.",
        epilog=examples("segment photo.jpg", "bag photos/ --groups 12", "COMMAND --help"),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    return click.version_option(__version__, message="%(prog)s %(version)s")(group)


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    names = tuple(name for name in COMMANDS if [name] == arguments[:1]) or COMMANDS
    try:
        group = build(names)
        arguments = arguments or ["--help"]
        return group.main(arguments, "meanshift", standalone_mode=False) or 0
    except (KeyboardInterrupt, click.Abort):
        return 130
    except click.UsageError as error:
        say(f"meanshift: {error.format_message()}")
        return 2
    except (MeanshiftError, OSError, MemoryError) as error:
        where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        say(f"meanshift: {where}{describe(error)}")
        return 2 if isinstance(error, UsageError) else 1


def _keep_freed_memory() -> None:
    """Have glibc reuse freed arrays. Faulting fresh pages in for each image costs a tenth more."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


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
    if status == 130:
        say("meanshift: interrupted; the same command will carry on from here")
    try:
        sys.stdout.flush()
    finally:
        os._exit(status)
