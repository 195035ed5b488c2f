"""The record that each result keeps of its source, its last run and the files that it owns.

A record is a log of JSON lines under `.meanshift/` in the output folder. Runs only append to it,
so parallel and interrupted runs cannot lose each other's entries. A line has some of these keys:

    source    the input, relative to the output folder
    stamps    digests of sources, by their stamps: see `digests`
    files     the digest and the basis of each file that is about to be put in place
    removed   the names of files that are no longer ours
    done      a `Summary`, once its files are in place
    outputs   version 1 only, in place of `files`: the names alone
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

RECORDS = ".meanshift"

Counts = dict[str, Any]  # What a job found, as `--json` prints it.
# What a file was made from, by topic: such as its source, its settings or its vocabulary. Two
# files disagree if they have a topic in common and differ in it.
Basis = dict[str, str]


@dataclass(frozen=True)
class Summary:
    """A finished run.

    Attributes
    ----------
    state : str or None
        A digest of all that went into it. None if it should be tried again all the same.
    outputs : list of str
        The names of its files.
    counts : dict
    content : str
        The digest of its source alone.
    digests : list of str
        Of its files.
    failures : dict
        For a collection: the message for each input that had to be left out, by its path.
    """

    state: str | None
    outputs: list[str]
    counts: Counts
    content: str = ""
    digests: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass
class Record:
    """What a log adds up to.

    Attributes
    ----------
    log : str
        Its path.
    source : str or None
    stamps : dict
    versions : dict
        For each file that is ours, the basis of each content that we gave it, by its digest. The
        latest comes last.
    unverified : set of str
        Those of our files that version 1 wrote, whose content was not recorded.
    last : Summary or None
    """

    log: str
    source: str | None = None
    stamps: dict[str, str] = field(default_factory=dict)
    versions: dict[str, dict[str, Basis]] = field(default_factory=dict)
    unverified: set[str] = field(default_factory=set)
    last: Summary | None = None

    @property
    def owned(self) -> set[str]:
        """The names of all our files."""
        return self.unverified.union(self.versions)

    def append(self, entry: dict[str, Any], create: bool = False) -> None:
        """Add a line to the log. With `create`, raise FileExistsError unless this starts it."""
        with open(self.log, "xb" if create else "ab", buffering=0) as file:
            file.write(b"\n" + json.dumps(entry).encode())

    def apply(self, entry: dict[str, Any]) -> None:
        """Take in one line of the log."""
        self.source = entry.get("source", self.source)
        self.stamps.update(entry.get("stamps", {}))
        self.unverified.update(entry.get("outputs", ()))
        for name, (digest, basis) in entry.get("files", {}).items():
            versions = self.versions.setdefault(name, {})
            versions.pop(digest, None)
            versions[digest] = basis
        for name in entry.get("removed", ()):
            self.versions.pop(name, None)
            self.unverified.discard(name)
        if "done" in entry:
            self.last = Summary(**entry["done"])
            if self.last.digests:
                self.unverified.difference_update(self.last.outputs)


def read_record(log: str) -> Record:
    """Read the log at this path. If there is none, the record has no source."""
    try:
        with open(log, "rb", buffering=0) as file:
            return _parse(log, file.read())
    except (FileNotFoundError, NotADirectoryError):
        return Record(log)


@contextlib.contextmanager
def locked_record(log: str) -> Iterator[Record]:
    """Read a record, and have other runs for the same result wait until this block ends."""
    with open(log, "a+b", buffering=0) as file:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        yield _parse(log, file.read())


def _parse(log: str, content: bytes) -> Record:
    record = Record(log)
    for line in filter(None, content.decode("ascii", "replace").split("\n")):
        try:
            record.apply(json.loads(line))
        except (ValueError, TypeError, AttributeError):
            continue  # A full disk can cut a line short, and a crash can garble one.
    return record


def log_path(folder: str, stem: str, key: str) -> str:
    """Name the log of a result. That of a whole collection has an empty stem."""
    return f"{folder}/{RECORDS}/{stem}.{key}.log"


def all_records(folder: str, keys: Collection[str] = ()) -> Iterator[Record]:
    """Yield the records in an output folder, or only those with these keys."""
    endings = tuple(f".{key}.log" for key in keys) or ".log"
    for parent, _, names in os.walk(f"{folder}/{RECORDS}"):
        for name in names:
            if name.endswith(endings):
                yield read_record(f"{parent}/{name}")


def recorded_outputs(folder: str) -> dict[str, str]:
    """Map the real path of each result in an output folder to that of its source."""
    root = os.path.realpath(folder)
    source_of = {}
    for record in all_records(root):
        source = os.path.normpath(os.path.join(root, record.source or ""))
        source_of.update({f"{root}/{name}": source for name in record.owned})
    return source_of
