"""A small U-shaped network that looks at a whole picture and describes each 2x2 cell.

Channel 0 of its output is the log-odds of an object's boundary. The other 15 place the cell in a
space where cells of one object lie close together. `training/fit_network.py` fits its weights.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging._network import RUN, convolve
from meanshift_cli.jit.arrays import Array


class Layer(NamedTuple):
    """A convolution, with a border of one zero around its input.

    Attributes
    ----------
    outputs : int
        The number of channels that it makes, a multiple of 16.
    stride : int
    skip : int, optional
        The number of an earlier layer. The input is then that layer's output plus the last
        output, enlarged twofold.
    size : int
        The side of its filters.
    """

    outputs: int
    stride: int = 1
    skip: int | None = None
    size: int = 3


LAYERS = (
    # Down, to 1/2, 1/4, 1/8 and 1/16 of the picture's side.
    Layer(16, stride=2, size=4),
    Layer(16),  # Layer 1.
    Layer(32, stride=2),
    Layer(32),  # Layer 3.
    Layer(48, stride=2),
    Layer(48),  # Layer 5.
    Layer(48, stride=2),
    Layer(48),
    Layer(48),
    # Up, to 1/8, 1/4 and 1/2.
    Layer(32, skip=5),
    Layer(16, skip=3),
    Layer(16, skip=1),
    Layer(16),
)

# The network takes (Lab - INPUT_MEAN) / INPUT_SCALE.
INPUT_MEAN = np.array([50, 0, 0], np.float32)
INPUT_MEAN.flags.writeable = False
INPUT_SCALE = 25

# `convolve` rounds a row up to a whole run, and at a stride of 2 reads twice as far as it writes.
SPARE_COLUMNS = 2 * RUN


class _FeatureMap:
    """Zeros by (row, column, channel). `values` is the part of `padded` within its border."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        self.padded = np.zeros((height + 2, width + 2 + SPARE_COLUMNS, channels), np.float32)
        self.values = self.padded[1 : height + 1, 1 : width + 1]


def describe_cells(lab: Array, model: Mapping[str, Array]) -> Array:
    """Run the network on a picture.

    Parameters
    ----------
    lab : (height, width, 3) float32 array
        Weighted Lab, as from `to_bands`.
    model : mapping
        For each layer n, `filters{n}` and `bias{n}`, laid out as `convolve` takes them.

    Returns
    -------
    (height / 2, width / 2, 16) float32 array
        An odd height or width is rounded up.
    """
    features = _network_input(lab)
    outputs: list[_FeatureMap] = []
    for number, layer in enumerate(LAYERS):
        if layer.skip is not None:
            _add_enlarged(features.values, outputs[layer.skip].values)
            features = outputs[layer.skip]
        is_last = number == len(LAYERS) - 1
        floor = -math.inf if is_last else 0.0  # All other layers end in a ReLU.
        filters = model[f"filters{number}"]
        bias = model[f"bias{number}"]
        features = _apply_layer(features, layer, filters, bias, floor)
        outputs.append(features)
    return np.ascontiguousarray(features.values)


def _network_input(lab: Array) -> _FeatureMap:
    """Standardize a picture, and repeat its last row or column if that completes a cell."""
    height, width, _ = lab.shape
    even = np.pad(lab, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    features = _FeatureMap(*even.shape)
    even -= np.tile(INPUT_MEAN, (even.shape[1], 1))  # numpy is slow to broadcast three numbers.
    np.divide(even, INPUT_SCALE, out=features.values)
    return features


def _add_enlarged(coarse: Array, fine: Array) -> None:
    """Add each pixel of `coarse` to the four of `fine` that it covers."""
    for down, across in np.ndindex(2, 2):
        quarter = fine[down::2, across::2]
        height, width, _ = quarter.shape
        quarter += coarse[:height, :width]


def _apply_layer(
    source: _FeatureMap, layer: Layer, filters: Array, bias: Array, floor: float
) -> _FeatureMap:
    source_height, source_width, _ = source.values.shape
    height = math.ceil(source_height / layer.stride)
    width = math.ceil(source_width / layer.stride)
    result = _FeatureMap(height, width, layer.outputs)
    convolve(source.padded, filters, bias, layer.stride, floor, result.padded, width)
    result.padded[:, width + 1 :] = 0  # The last run of each row may have spilled onto the border.
    return result
