"""Describe the patches on a grid. Images here are 8-bit, gray (row, column) or RGB."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import Constant
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.params.words import descriptor_length
from meanshift_cli.words import _descriptors as descriptors
from meanshift_cli.words._descriptors import BINS, GRADIENT_BINS

COLOR_SHARE = 0.2  # Of a `color` descriptor's mass. The rest is the `gradient` descriptor.
CONTRAST_FLOOR = 10.0  # Gray levels. `pixels` does not stretch fainter patches, which are noise.


@dataclass(frozen=True)
class Grid:
    """Patches of `size` pixels, `stride` apart from the top left corner, and their descriptor."""

    describe: str
    size: int
    stride: int

    @property
    def model(self) -> str:
        """The k-means model that suits the descriptor."""
        return "gaussian" if self.describe == "pixels" else "histogram"

    @property
    def length(self) -> int:
        """How many numbers describe a patch."""
        return descriptor_length(self.describe, self.size)

    def cut(self, image: Array) -> Array:
        """View the patches as (row, column, [channel,] y, x)."""
        views = sliding_window_view(at_least(image, self.size), (self.size, self.size), (0, 1))
        return views[:: self.stride, :: self.stride]

    def descriptors(self, image: Array) -> Array:
        """Return float32 (row, column, `length`)."""
        image = at_least(image, self.size)
        gray = np.ascontiguousarray(to_gray(image))
        if self.describe == "pixels":
            cut = self.cut(gray)
            found = cut.astype(np.float32).reshape(*cut.shape[:2], -1)
            found -= found.mean(axis=2, keepdims=True)
            power = np.einsum("ijk,ijk->ij", found, found) / self.length
            return found / np.sqrt(power + CONTRAST_FLOOR**2)[..., None]
        rows, columns = ((side - self.size) // self.stride + 1 for side in gray.shape)
        found = np.empty((rows, columns, self.length), np.float32)
        size, margin = Constant(self.size), (self.size + 7) // 4 * 4
        # The spare rows and columns take the vectors that run past the last patch.
        height, width = len(gray) + 2 * margin + 16, (gray.shape[1] + 2 * margin + 19) // 4 * 4
        full, half, quarter = [np.empty((height // n, width // n), np.uint8) for n in (1, 2, 4)]
        planes = np.empty((GRADIENT_BINS, width), np.float32)
        descriptors.gradients(gray, full, half, quarter, margin, size, self.stride, planes, found)
        if self.describe == "color":
            channels = np.zeros((3, len(gray), gray.shape[1] + 2 * WIDTH), np.uint8)
            channels[..., : gray.shape[1]] = np.atleast_3d(image).transpose(2, 0, 1)
            planes = np.empty((BINS + 1, channels.shape[2]), np.float32)
            descriptors.colors(channels, size, self.stride, planes, found)
            found *= np.repeat([1 - COLOR_SHARE, COLOR_SHARE], [GRADIENT_BINS, BINS]).astype("f4")
        return found


def to_gray(image: Array) -> Array:
    """Return the luma of an RGB image, or a gray one as it is."""
    return image if image.ndim == 2 else np.asarray(Image.fromarray(image).convert("L"))


def at_least(image: Array, side: int) -> Array:
    """Mirror an image past its bottom and right edges until both its sides reach `side`."""
    if min(image.shape[:2]) >= side:
        return image
    missing = [(0, max(side - have, 0)) for have in image.shape[:2]]
    return np.pad(image, missing + [(0, 0)] * (image.ndim - 2), "symmetric")
