"""Recognize files and settings by their content."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import xxhash

CHUNK_BYTES = 2**20
# A file changed this recently could change again without its times showing it. FAT's times, the
# coarsest in use, have steps of two seconds.
SETTLED_NANOSECONDS = 2 * 10**9


def digest_of(*values: object) -> str:
    """Digest the `repr` of some plain values."""
    return xxhash.xxh3_128_hexdigest(repr(values).encode())


def digest_of_bytes(*parts: bytes) -> str:
    """Digest some bytes."""
    return xxhash.xxh3_128_hexdigest(b"".join(parts))


def digest_of_file(path: str) -> str:
    """Digest all of a file."""
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


EMPTY_FILE = digest_of_bytes()


@dataclass
class SourceDigests:
    """Digests sources, but reads only those that may have changed since an earlier run did.

    A file's *stamp* is its size, times and inode. Any write changes it, even one that puts the
    modification time back, because no program can set the time of the last change of status.

    Attributes
    ----------
    known : mapping
        The digest for each stamp of earlier runs.
    learned : dict
        The same for the files that had to be read, for the record.
    """

    known: Mapping[str, str]
    learned: dict[str, str] = field(default_factory=dict)

    def of_files(self, paths: Iterable[str]) -> str:
        """Digest a source, which is a file and its sidecars."""
        return digest_of(*map(self._of_file, paths))

    def _of_file(self, path: str) -> str:
        status = os.stat(path)
        stamp = (
            f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}-{status.st_ino:x}"
        )
        if stamp in self.known:
            return self.known[stamp]
        is_settled = time.time_ns() - status.st_ctime_ns > SETTLED_NANOSECONDS
        digest = digest_of_file(path)
        if is_settled:
            self.learned[stamp] = digest
        return digest
