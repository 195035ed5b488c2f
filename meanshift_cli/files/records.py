"""The record that each result keeps of its source, its settings and the files that it owns.

A record is a log of JSON lines under `.meanshift/` in the output folder. Runs only append to it,
so parallel and interrupted runs cannot lose each other's entries.
"""

import contextlib
import json
import os
from dataclasses import dataclass, field
from typing import Any

RECORDS = ".meanshift"


@dataclass
class Record:
    """`source` is relative to the output folder. `done` is the last run, if it finished."""

    source: str | None = None
    owned: set[str] = field(default_factory=set)
    done: dict[str, Any] | None = None


def read_record(path: str) -> Record | None:
    """Return what the log at `path` adds up to, if there is one."""
    try:
        with open(path, "rb", buffering=0) as file:
            lines = file.read().split(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return None
    record = Record()
    for line in filter(None, lines):
        with contextlib.suppress(ValueError):  # A full disk can cut a line short.
            entry = json.loads(line)
            record.source = entry.get("source", record.source)
            record.owned.update(entry.get("outputs", ()))
            record.done = entry.get("done")
    return record


def append(path: str, entry: dict[str, Any], create: bool = False) -> None:
    """Add a line. With `create`, raise FileExistsError unless this starts the log."""
    with open(path, "xb" if create else "ab", buffering=0) as file:
        file.write(b"\n" + json.dumps(entry).encode())


def recorded_outputs(folder: str) -> dict[str, str]:
    """Map the real path of each result in an output folder to that of its source."""
    root, results = os.path.realpath(folder), {}
    for parent, _, names in os.walk(os.path.join(root, RECORDS)):
        for name in names:
            if name.endswith(".log") and (record := read_record(os.path.join(parent, name))):
                source = os.path.normpath(os.path.join(root, record.source or ""))
                results.update({f"{root}/{output}": source for output in record.owned})
    return results
