"""Pictures of label maps."""

import math
from collections.abc import Callable

import numpy as np

from meanshift_cli.core.bands import to_bytes
from meanshift_cli.core.parallel import spread
from meanshift_cli.core.value_range import ValueRange
from meanshift_cli.kernels.paint import draw_boundaries, mix_colors
from meanshift_cli.raster import Array, Box, Pixels, Raster

MAX_PIXELS = 50_000_000  # Larger pictures are scaled down, as are
MAX_SIDE = 16_000  # longer ones.
FEW = 60  # Regions.


def label_colors(count: int) -> Array:
    """Return an RGB row for each label from 0, which is black, to `count`."""
    steps = np.arange(count + 1)[:, None] * [0.61803399, 0.75487767, 0.56984029] % 1
    hue, saturation, value = steps[:, :1], 0.85 - 0.4 * steps[:, 1:2], 1 - 0.35 * steps[:, 2:]
    wheel = (np.abs((hue * 6 + [0, 4, 2]) % 6 - 3) - 1).clip(0, 1)
    colors: Array = np.rint(255 * value * (1 - saturation * (1 - wheel))).astype(np.uint8)
    colors[0] = 0
    return colors


def overlay(picture: Array, labels: Array, tint: float = 0.0) -> Array:
    """Outline `labels` on an 8-bit picture, after mixing in a share `tint` of their colors."""
    picture = _as_rgb(picture)
    if tint:
        colors = (label_colors(int(labels.max())) * tint).astype(np.uint8)
        mix_colors(np.ascontiguousarray(labels, np.uint32), colors, int(256 * (1 - tint)), picture)
    line = _line_width(labels.shape, int(labels.max()))
    box = Box(0, 0, *labels.shape)
    draw_boundaries(_with_margin(labels, box, box, line), line, picture)
    return picture


class _Shown(Raster):
    """Every so many pixels of a raster, few enough for a picture."""

    def __init__(self, source: Raster) -> None:
        excess = max(math.sqrt(source.size / MAX_PIXELS), max(source.shape) / MAX_SIDE)
        self.source, self.step = source, math.ceil(excess)
        self.shape = -(-source.shape[0] // self.step), -(-source.shape[1] // self.step)

    def read(self, box: Box) -> Pixels:
        full = Box(*(edge * self.step for edge in box)).clipped(self.source.box)
        return Pixels(self.source.read(full).values[:: self.step, :: self.step])

    def assemble(self, draw: Callable[[Box], Array], channels: int) -> Array:
        """Join what `draw` makes of each block."""
        picture = np.empty((*self.shape, channels), np.uint8)

        def place(box: Box) -> None:
            picture[box.within(self.box)] = draw(box)

        spread(place, self.box.tiles(max(256 // self.step, 16), max(4096 // self.step, 16)))
        return picture


def draw_overlay(image: Raster, value_range: ValueRange, labels: Raster, count: int) -> Array:
    """Outline `count` regions on their image, of any size."""
    shown, regions = _Shown(image), _Shown(labels)
    line = _line_width(shown.shape, count)

    def draw(box: Box) -> Array:
        picture = _as_rgb(to_bytes(shown.read(box).values, value_range))
        around = box.grown(line).clipped(shown.box)
        near = _with_margin(regions.read(around).values[..., 0], around, box, line)
        draw_boundaries(near, line, picture)
        return picture

    return shown.assemble(draw, 3)


def draw_filled(labels: Raster, colors: Array) -> Array:
    """Fill each region with its row of 8-bit `colors`."""
    shown = _Shown(labels)
    return shown.assemble(
        lambda box: colors.take(shown.read(box).values[..., 0], 0), colors.shape[1]
    )


def _line_width(shape: tuple[int, ...], regions: int) -> int:
    """Keep lines visible when the whole picture is fitted to a screen. A few can be bolder."""
    side = math.sqrt(shape[0] * shape[1])
    if regions <= FEW:
        return min(max(1, round(math.sqrt(side) / 12)), 6)
    return min(max(1, round(side / 1500)), 3)


def _with_margin(labels: Array, known: Box, box: Box, line: int) -> Array:
    """Extend the labels of `known` to the margin that `draw_boundaries` needs around `box`."""
    wanted = box.grown(line)
    out = np.empty((wanted.shape[0], wanted.shape[1] + 16), np.uint32)
    rows, columns = known.within(wanted)
    out[rows, columns] = labels
    out[rows, : columns.start], out[rows, columns.stop :] = labels[:, :1], labels[:, -1:]
    out[: rows.start], out[rows.stop :] = out[rows.start], out[rows.stop - 1]
    return out


def _as_rgb(picture: Array) -> Array:
    """Return a fresh RGB copy."""
    picture = np.atleast_3d(picture)
    return picture.copy() if picture.shape[2] == 3 else np.concatenate([picture] * 3, axis=2)
