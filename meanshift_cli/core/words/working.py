"""An image as words see it: 8-bit, gray or RGB, and no larger than the working size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from meanshift_cli.kernels.lanes import Array

COLORFUL = 6  # Gray levels between a pixel's largest and smallest channel, beyond JPEG's noise.


@dataclass(frozen=True)
class Working:
    """`valid` marks the pixels with data, or is None if all have. `shape` is the original's."""

    pixels: Array
    valid: Array | None
    shape: tuple[int, int]


class Collection(Protocol):
    """Images that are opened only while they are worked on: arrays, or files."""

    def __len__(self) -> int: ...

    def visit(self, function: Callable[[Working], Any], numbers: Sequence[int]) -> list[Any]:
        """Return `function` of each of these images that can be read."""


def is_colorful(image: Working) -> bool:
    """Tell whether over a twentieth of the pixels are clearly not gray."""
    if image.pixels.ndim == 2:
        return False
    return bool((np.ptp(image.pixels[::4, ::4], axis=2) > COLORFUL).mean() > 0.05)


def spaced(count: int, wanted: int, random: np.random.Generator) -> list[int]:
    """Pick up to `wanted` of `count` numbers, one from each stretch, so no folder is missed."""
    edges = np.linspace(0, count, min(wanted, count) + 1).astype(int)
    return random.integers(edges[:-1], edges[1:]).tolist()


def nearest_cells(length: int, working: int, cells: int, size: int, stride: int) -> Array:
    """Return, along one axis of the original, the patch whose center is nearest each pixel."""
    positions = (np.arange(length) + 0.5) * (working / length)
    return np.clip((positions - size / 2) / stride + 0.5, 0, cells - 1).astype(np.intp)
