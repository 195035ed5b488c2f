"""Tell what a file in the output folder is: ours as we wrote it, edited, or someone else's."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.runs import version1
from meanshift_cli.runs.digests import EMPTY_FILE, digest_of_file
from meanshift_cli.runs.records import Basis, Record

ADVICE = "move it away, use another -o, or give it up with --force"
UNREADABLE = "unreadable"  # In place of a digest. Such a file counts as damaged.


@dataclass(frozen=True)
class Existing:
    """A file in an output folder, and the record that may own it."""

    folder: str
    name: str
    digest: str
    record: Record

    @property
    def path(self) -> str:
        """Where it is."""
        return f"{self.folder}/{self.name}"

    @property
    def basis(self) -> Basis | None:
        """What it was made from, before any edit. None if that was not recorded."""
        versions = self.record.versions.get(self.name, {})
        if self.digest in versions:
            return versions[self.digest]
        if not versions or self.name in self.record.unverified:
            return None
        return list(versions.values())[-1]

    def disagrees_with(self, basis: Basis) -> bool:
        """Tell whether it cannot stay beside files of this basis, or nothing says that it can."""
        return self.basis is None or disagree(self.basis, basis)

    def check_dispensable(self) -> None:
        """Refuse to lose a file that holds anything but what we wrote."""
        if self.name not in self.record.owned:
            raise MeanshiftError(f"{self.name} was not made from this input: {ADVICE}")
        if self.digest == UNREADABLE:
            raise MeanshiftError(f"{self.name} is in the way and cannot be read: {ADVICE}")
        if self._is_edited():
            raise MeanshiftError(f"{self.name} was edited or damaged since it was made: {ADVICE}")

    def remove(self) -> None:
        """Delete it or, if it is from version 1, put it aside."""
        with contextlib.suppress(FileNotFoundError):  # A parallel run may have been quicker.
            if self.basis is None and self.name in self.record.unverified:
                version1.put_aside(self.folder, self.name)
            else:
                os.remove(self.path)

    def disown(self) -> None:
        """Record that it is gone for good, and remove any folder that this leaves empty."""
        self.record.append({"removed": [self.name]})
        if "/" in self.name:
            with contextlib.suppress(OSError):
                os.removedirs(os.path.dirname(self.path))

    def _is_edited(self) -> bool:
        if self.digest == EMPTY_FILE:  # As a power cut leaves it. There is nothing to lose.
            return False
        if self.digest in self.record.versions.get(self.name, {}):
            return False
        if self.name in self.record.unverified:
            return version1.looks_edited(self.folder, self.name, self.record)
        return True


def find_existing(folder: str, record: Record, names: Iterable[str]) -> list[Existing]:
    """Read those of these files that are there."""
    found = []
    for name in sorted(names):
        try:
            digest = digest_of_file(f"{folder}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            digest = UNREADABLE
        found.append(Existing(folder, name, digest, record))
    return found


def has_files(folder: str, record: Record) -> bool:
    """Tell whether any file of a result is still there."""
    return any(os.path.lexists(f"{folder}/{name}") for name in record.owned)


def disagree(one: Basis, other: Basis) -> bool:
    """Tell whether two bases differ in a topic that both have."""
    return any(other.get(topic, value) != value for topic, value in one.items())
