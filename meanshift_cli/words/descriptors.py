"""Describe the patches on a grid. Images here are 8-bit, gray (row, column) or RGB.

To add a descriptor:

1. Give its name, length and k-means model a row in `DESCRIPTORS`, in params/words.py.
2. Write its function here, and give that a row in `DESCRIBERS`, at the end of this file.
   For the histogram model it must return shares that add up to 1, with no zero among them.
3. If it needs a kernel, put that in _descriptors.py.

The flags, the help and the checks of saved files follow those tables. No other code names a
descriptor, except `grid._default_descriptor`, which picks one when the user does not.
"""

import math
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.params.words import DESCRIPTORS
from meanshift_cli.words._descriptors import (
    COLOR_BINS,
    GRADIENT_BINS,
    color_histograms,
    gradient_histograms,
)
from meanshift_cli.words.working import pad_to_side, to_gray

COLOR_SHARE = 0.2  # Of a `color` descriptor's mass. The rest is the `gradient` descriptor. Tuned.
CONTRAST_FLOOR = 10.0  # Gray levels. `pixels` does not stretch fainter patches, which are noise.
COARSEST_PIXEL = 4  # The side, in pixels of the image, of a pixel at quarter resolution.


@dataclass(frozen=True)
class Grid:
    """Square patches at even steps from the top left corner, and the way to describe them.

    Attributes
    ----------
    describe : str
        The name of the descriptor.
    size, stride : int
        A patch's side, and the step between patches, in pixels.
    """

    describe: str
    size: int
    stride: int

    @property
    def model(self) -> str:
        """The k-means model that suits the descriptor."""
        return DESCRIPTORS[self.describe].model

    @property
    def length(self) -> int:
        """How many numbers describe a patch."""
        return DESCRIPTORS[self.describe].length(self.size)

    def cut(self, image: Array) -> Array:
        """View the patches as (row, column, y, x), or as (row, column, channel, y, x)."""
        image = pad_to_side(image, self.size)
        all_patches = sliding_window_view(image, (self.size, self.size), axis=(0, 1))
        return all_patches[:: self.stride, :: self.stride]

    def descriptors(self, image: Array) -> Array:
        """Describe each patch, as float32 (row, column, `length`)."""
        describer = DESCRIBERS[self.describe]
        return describer(pad_to_side(image, self.size), self)


def describe_gradient(image: Array, grid: Grid) -> Array:
    """Describe a patch by a histogram of the gradients in it and around it."""
    descriptors = _empty_descriptors(image, grid)
    _fill_gradient_bins(image, grid, descriptors)
    return descriptors


def describe_color(image: Array, grid: Grid) -> Array:
    """Describe a patch by its histogram of gradients, followed by one of colors."""
    descriptors = _empty_descriptors(image, grid)
    _fill_gradient_bins(image, grid, descriptors)
    _fill_color_bins(image, grid, descriptors)

    weights = np.full(grid.length, COLOR_SHARE, np.float32)
    weights[:GRADIENT_BINS] = 1 - COLOR_SHARE
    descriptors *= weights
    return descriptors


def describe_pixels(image: Array, grid: Grid) -> Array:
    """Describe a patch by its gray levels less their mean, over √(variance + CONTRAST_FLOOR²)."""
    patches = grid.cut(np.ascontiguousarray(to_gray(image)))
    n_rows, n_columns = patches.shape[:2]
    levels = patches.astype(np.float32).reshape(n_rows, n_columns, grid.length)
    levels -= levels.mean(axis=2, keepdims=True)

    variances = np.einsum("ijk,ijk->ij", levels, levels) / grid.length
    contrasts = np.sqrt(variances + CONTRAST_FLOOR**2)
    return levels / contrasts[..., None]


def _empty_descriptors(image: Array, grid: Grid) -> Array:
    height, width = image.shape[:2]
    n_rows = (height - grid.size) // grid.stride + 1
    n_columns = (width - grid.size) // grid.stride + 1
    return np.empty((n_rows, n_columns, grid.length), np.float32)


def _fill_gradient_bins(image: Array, grid: Grid, out: Array) -> None:
    """Give `gradient_histograms` the memory that it works in, and run it."""
    gray = np.ascontiguousarray(to_gray(image))
    # The surround reaches a side beyond the patch, and its gradients one coarse pixel further.
    margin = _whole_coarsest_pixels(grid.size + COARSEST_PIXEL)
    # The spare rows and columns take the vectors that run past the last patch.
    height = gray.shape[0] + 2 * margin + WIDTH
    width = _whole_coarsest_pixels(gray.shape[1] + 2 * margin + WIDTH)

    full = np.empty((height, width), np.uint8)
    half = np.empty((height // 2, width // 2), np.uint8)
    quarter = np.empty((height // 4, width // 4), np.uint8)
    column_sums = np.empty((GRADIENT_BINS, width), np.float32)
    size = Constant(grid.size)
    gradient_histograms(gray, full, half, quarter, margin, size, grid.stride, column_sums, out)


def _whole_coarsest_pixels(length: int) -> int:
    """Round a length up, so that it can be halved twice."""
    return math.ceil(length / COARSEST_PIXEL) * COARSEST_PIXEL


def _fill_color_bins(image: Array, grid: Grid, out: Array) -> None:
    """Lay the image out as `color_histograms` takes it, and run that. Gray fills all channels."""
    height, width = image.shape[:2]
    padded_width = width + 2 * WIDTH
    channels = np.zeros((3, height, padded_width), np.uint8)
    channels[..., :width] = np.atleast_3d(image).transpose(2, 0, 1)
    column_sums = np.empty((COLOR_BINS, padded_width), np.float32)
    color_histograms(channels, Constant(grid.size), grid.stride, column_sums, out)


# Each takes an image that holds at least one patch, and returns float32 (row, column, length).
DESCRIBERS = MappingProxyType(
    {
        "gradient": describe_gradient,
        "color": describe_color,
        "pixels": describe_pixels,
    }
)
