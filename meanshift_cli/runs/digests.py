"""Recognize files and settings by their content."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import xxhash

CHUNK_BYTES = 2**18  # It stays in the CPU's cache between being read and being digested.
HUGE_BYTES = 2**30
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


@dataclass(frozen=True)
class Stamp:
    """What the file system says of a file. Any write changes it.

    That holds even if the modification time is put back, because no program can set the time of
    the last change of status.

    Attributes
    ----------
    path : str
    key : str
        Its size, times and inode.
    size : int
    is_settled : bool
        Whether it is old enough that another write would change the key.
    """

    path: str
    key: str
    size: int
    is_settled: bool

    @staticmethod
    def of(path: str) -> "Stamp":
        """Look at a file, without reading it."""
        status = os.stat(path)
        key = f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}-{status.st_ino:x}"
        age = time.time_ns() - status.st_ctime_ns
        return Stamp(path, key, status.st_size, age > SETTLED_NANOSECONDS)


@dataclass
class SourceDigests:
    """Digests sources, but reads only those that may have changed since an earlier run did.

    Attributes
    ----------
    known : mapping
        The digests of earlier runs, by the key of their stamps.
    reads_one_page : bool
        Whether the job needs so little of a huge file that its stamp should stand for it.
    learned : dict
        The digests of the files that had to be read, for the record.
    """

    known: Mapping[str, str]
    reads_one_page: bool = False
    learned: dict[str, str] = field(default_factory=dict)

    def of_source(self, stamps: Iterable[Stamp]) -> str:
        """Digest a file and its sidecars, as they were when these stamps were taken."""
        return digest_of(*map(self._of_file, stamps))

    def _of_file(self, stamp: Stamp) -> str:
        if stamp.key in self.known:
            return self.known[stamp.key]
        if stamp.size == 0:  # So is a pipe, which must not be read.
            return EMPTY_FILE
        if self.reads_one_page and stamp.size > HUGE_BYTES:
            return stamp.key
        digest = digest_of_file(stamp.path)
        if Stamp.of(stamp.path).key != stamp.key:
            return stamp.key  # It changed meanwhile, and no later run will find this again.
        if stamp.is_settled:
            self.learned[stamp.key] = digest
        return digest
