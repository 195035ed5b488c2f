"""Arrays that wait on disk, where any worker that shares the file system can reach them."""

import os
from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array


@dataclass(frozen=True)
class DiskStore:
    """A store of named arrays in a folder."""

    folder: str

    def __getitem__(self, name: str) -> Array:
        """Map an array into memory, read-only."""
        return np.asarray(np.load(self._path(name), mmap_mode="r"))

    def __setitem__(self, name: str, array: Array) -> None:
        # A retried task may write one name twice at once, so each writes a file of its own first.
        temporary = self._path(os.urandom(8).hex())
        np.save(temporary, array)
        os.replace(temporary, self._path(name))

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}.npy"
