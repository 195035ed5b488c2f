"""Results whose records have format version 1, which lists files by their names alone."""

import os

from meanshift_cli.runs.records import RECORDS, Basis, Record

# Where such files go when they are replaced or removed, since an edit to one may not show.
REPLACED = f"{RECORDS}/.replaced"
# Version 1 wrote or touched all the files of a result at once, to within this many seconds.
AT_ONCE = 2.0


def looks_edited(folder: str, name: str, record: Record) -> bool:
    """Tell whether a file is newer than both its log and the other files of its result."""
    names = record.last.outputs if record.last else []
    paths = filter(os.path.exists, (f"{folder}/{other}" for other in names))
    touched = min(map(os.path.getmtime, paths), default=0.0)
    written = os.path.getmtime(record.log)
    return os.path.getmtime(f"{folder}/{name}") > max(written, touched) + AT_ONCE


def put_aside(folder: str, name: str) -> None:
    """Move a file out of the way, and keep it."""
    kept = f"{folder}/{REPLACED}/{name}"
    os.makedirs(os.path.dirname(kept), exist_ok=True)
    os.replace(f"{folder}/{name}", kept)


def files_on_topic(record: Record, basis: Basis) -> set[str]:
    """Name the files that were made from some "words" or shared "fit", as their counts show."""
    if record.last and any(topic in record.last.counts for topic in basis):
        return record.unverified
    return set()
