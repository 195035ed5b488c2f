"""The spatial half of the climb's ball, in fixed point."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.segmentation.modes import UNIT, whole_vectors


@dataclass(frozen=True)
class Window:
    """The square of pixels that one step reads.

    Attributes
    ----------
    side : int
        In pixels. It holds the disc, wherever the center falls in a pixel.
    fraction_bits : int
        Positions have 2**fraction_bits steps to a pixel, and so 128 to 255 to the radius.
    position_weight : float
        Converts a squared distance in those steps to units where the radius is UNIT.
    costs : (fraction, cell) int16 array
        Along one axis, the squared distance in those units from the center to each cell, for each
        fraction of a pixel that the center can have.
    budgets : (fraction, cell, WIDTH) int16 array
        UNIT**2 - costs, in every lane.
    """

    side: int
    fraction_bits: int
    position_weight: float
    costs: Array
    budgets: Array

    @property
    def steps_per_pixel(self) -> int:
        """One pixel, as a fixed-point position."""
        return 1 << self.fraction_bits


def weight_of_position(radius: float, steps_per_pixel: int) -> float:
    """Return the factor that takes a squared distance in steps to units where `radius` is UNIT."""
    return (UNIT / (radius * steps_per_pixel)) ** 2


@functools.lru_cache(8)
def make_window(radius: float) -> Window:
    """Return the window for a spatial radius in pixels."""
    side = 2 * math.ceil(radius)
    fraction_bits = max(0, math.ceil(math.log2(UNIT / radius)))
    steps_per_pixel = 1 << fraction_bits

    fractions = np.arange(steps_per_pixel)[:, None] / steps_per_pixel
    centers = fractions + side // 2 - 1
    distances = (np.arange(whole_vectors(side)) - centers) * (UNIT / radius)
    costs = np.rint(distances**2).clip(max=UNIT**2).astype(np.int16)
    budgets = np.repeat(UNIT**2 - costs[..., None], WIDTH, axis=2)
    costs.setflags(write=False)
    budgets.setflags(write=False)
    return Window(side, fraction_bits, weight_of_position(radius, steps_per_pixel), costs, budgets)
