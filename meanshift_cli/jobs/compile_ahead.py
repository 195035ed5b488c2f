"""Shorten the first run ever, by having a second process compile half of the kernels.

numba compiles on one core. While the run compiles the kernels of the climb, this module, run as
a program, puts those that follow it into the cache by using them on a tiny image.
"""

import contextlib
import os
import sys
from collections.abc import Iterator

import numpy as np

from meanshift_cli.imaging.pictures import draw_overlay
from meanshift_cli.imaging.raster import ArrayRaster
from meanshift_cli.imaging.value_range import display_range
from meanshift_cli.jit.cache import cache_folder
from meanshift_cli.jit.kernel import is_compiled
from meanshift_cli.params.segment import PLAIN
from meanshift_cli.segmentation._union_find import number_sets
from meanshift_cli.segmentation.blocks import label_block
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.modes import blank_modes
from meanshift_cli.segmentation.tiled_rasters import LabelMap, labels_key


@contextlib.contextmanager
def compiling_ahead(bands: int) -> Iterator[None]:
    """Run the second process during a block, if nothing was ever segmented on this machine.

    If it fails, the run compiles for itself. If the run is killed, it ends within seconds anyway.
    """
    with contextlib.ExitStack() as cleanup:
        if not is_compiled(number_sets, np.zeros(1, np.int32)):
            with contextlib.suppress(OSError):
                _start(bands, cleanup)
        yield


def _start(bands: int, cleanup: contextlib.ExitStack) -> None:
    from subprocess import DEVNULL, Popen

    cache_folder().mkdir(parents=True, exist_ok=True)
    if not sys.executable or not os.access(cache_folder(), os.W_OK):
        return
    # -P keeps the user's folder off the import path.
    command = [sys.executable, "-P", "-m", __name__, str(bands)]
    process = cleanup.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))
    cleanup.callback(process.kill)


def use_later_kernels(bands: int) -> None:
    """Take the steps from modes to an overlay, with the types that a usual image has."""
    image = ArrayRaster(np.zeros((2, 2, 3), np.uint8), color=True)
    box = image.box
    value_range = display_range([image])
    climb = Climb(PLAIN.spatial_radius, PLAIN.range_radius, value_range)
    modes = blank_modes(box.shape, bands, np.int16)
    labels, block = label_block(modes, slice(0, box.right), box, box, climb, PLAIN.min_size)
    table = block.graph.join(np.empty((0, 2))).view(np.uint32)

    key = labels_key(box)
    label_map = LabelMap(image, box.shape, {key: labels}, {key: table})
    draw_overlay(image, value_range, label_map, label_map.count)


if __name__ == "__main__":
    use_later_kernels(int(sys.argv[1]))
