"""A picture of how random support splits a window."""

import math

import numpy as np

from meanshift_cli.imaging.pictures import label_colors
from meanshift_cli.imaging.sheets import contact_sheet
from meanshift_cli.jit.arrays import Array
from meanshift_cli.words.random_support import RandomWords

CELL_SIDE = 256  # Pixels, of each picture on the sheet.
MAX_CUT_OUT_SIDE = 2 * CELL_SIDE  # A patch keeps spare pixels, for the sheet to shrink smoothly.
MIN_COLUMNS = 5  # With the default number of parts, this fills two rows.


def window_sheet(words: RandomWords) -> Array:
    """Show the anchor whose patches are the most even in size: whole, in color, and cut apart."""
    patches = words.patches
    # Every anchor's sizes have the same sum, so the most even have the least sum of squares.
    anchor = int(np.square(patches.sizes).sum(axis=1).argmin())
    parts = np.flatnonzero(patches.sizes[anchor]).tolist()
    part_colors = label_colors(max(parts) + 1)[1:]  # Labels count from 1, and parts from 0.

    pictures = [patches.anchors[anchor], part_colors[patches.parts[anchor]]]
    captions = ["selected window", "its patches"]
    for part in parts:
        pictures.append(patches.cut_out(anchor, part, MAX_CUT_OUT_SIDE))
        captions.append(f"patch {part + 1}: word {words.labels[anchor, part] + 1}")

    n_columns = max(MIN_COLUMNS, round(math.sqrt(len(pictures))))
    return contact_sheet(pictures, captions, n_columns, CELL_SIDE)
