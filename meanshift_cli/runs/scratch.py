"""Room in the output folder for files that are not finished."""

import contextlib
import os
import shutil
import socket
from collections.abc import Iterator

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.runs.records import RECORDS


@contextlib.contextmanager
def scratch_folder(output: str) -> Iterator[str]:
    """Create the output folder, and yield one inside it that is removed however the run ends."""
    root = os.path.realpath(f"{output}/{RECORDS}/.scratch")
    host = socket.gethostname()
    scratch = f"{root}/{host}-{os.getpid()}-{os.urandom(4).hex()}"
    try:
        os.makedirs(scratch)
    except OSError as error:
        raise MeanshiftError(f"cannot write to {output}: {error.strerror}") from error
    _clear_after_killed_runs(root, host)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _clear_after_killed_runs(root: str, host: str) -> None:
    for name in os.listdir(root):
        with contextlib.suppress(ValueError):  # Not a name of ours.
            owner, process, _ = name.rsplit("-", 2)
            if owner == host and not _is_running(int(process)):
                shutil.rmtree(f"{root}/{name}", ignore_errors=True)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
