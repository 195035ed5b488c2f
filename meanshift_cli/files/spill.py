"""Arrays that wait on disk, where any worker that shares the file system can reach them."""

import os
from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array


@dataclass(frozen=True)
class Spill:
    """A store of named arrays in a folder."""

    folder: str

    def __getitem__(self, name: str) -> Array:
        return np.asarray(np.load(f"{self.folder}/{name}.npy", mmap_mode="r"))

    def __setitem__(self, name: str, array: Array) -> None:
        staged = f"{self.folder}/{os.urandom(8).hex()}.npy"  # A retried task may write it twice.
        np.save(staged, array)
        os.replace(staged, f"{self.folder}/{name}.npy")
