"""A small U-shaped network that looks at a whole picture and describes each 2x2 cell.

Channel 0 of its output is the log-odds of an object's boundary. The other 15 place the cell in a
space where cells of one object lie close together.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging._network import RUN, convolve
from meanshift_cli.jit.arrays import Array


class Layer(NamedTuple):
    """A convolution. With `skip`, its input is the last output, enlarged, plus that layer's."""

    outputs: int
    stride: int = 1
    skip: int | None = None
    size: int = 3


LAYERS = (
    *(Layer(16, 2, size=4), Layer(16)),
    *(Layer(32, 2), Layer(32)),
    *(Layer(48, 2), Layer(48)),
    *(Layer(48, 2), Layer(48), Layer(48)),
    *(Layer(32, skip=5), Layer(16, skip=3), Layer(16, skip=1)),
    Layer(16),
)
CENTER, SPREAD = np.array([50, 0, 0], np.float32), 25  # Of the Lab that the network takes.


def describe_cells(lab: Array, model: Mapping[str, Array]) -> Array:
    """Run the network on (row, column, 3) weighted Lab, and return (row / 2, column / 2, 16)."""
    even = np.pad(lab, ((0, len(lab) % 2), (0, lab.shape[1] % 2), (0, 0)), "edge")
    source, inner = _bordered(*even.shape)
    inner[...] = (even - CENTER) / SPREAD
    outputs: list[tuple[Array, Array]] = []
    for number, layer in enumerate(LAYERS):
        if layer.skip is not None:
            coarse, (source, inner) = inner, outputs[layer.skip]
            for down, across in np.ndindex(2, 2):
                part = inner[down::2, across::2]
                part += coarse[: len(part), : part.shape[1]]
        height, width = (-(-side // layer.stride) for side in inner.shape[:2])
        out, inner = _bordered(height, width, layer.outputs)
        floor = 0.0 if number < len(LAYERS) - 1 else -np.inf
        weights, bias = model[f"filters{number}"], model[f"bias{number}"]
        convolve(source, weights, bias, layer.stride, floor, out, width)
        out[:, width + 1 :] = 0
        outputs.append((source := out, inner))
    return np.ascontiguousarray(inner)


def _bordered(height: int, width: int, channels: int) -> tuple[Array, Array]:
    whole = np.zeros((height + 2, width + 2 + 2 * RUN, channels), np.float32)
    return whole, whole[1 : height + 1, 1 : width + 1]
