"""Pictures of random support."""

import numpy as np

from meanshift_cli.imaging.pictures import label_colors
from meanshift_cli.imaging.sheets import contact_sheet
from meanshift_cli.jit.arrays import Array
from meanshift_cli.words.random_support import RandomWords

SIDE = 256


def window_sheet(words: RandomWords) -> Array:
    """Show the anchor whose patches are the most even in size: whole, in color, and cut apart."""
    patches = words.patches
    anchor = int(np.square(patches.sizes).sum(axis=1).argmin())
    parts = np.flatnonzero(patches.sizes[anchor]).tolist()
    colored = label_colors(parts[-1] + 1)[1:][patches.parts[anchor]]
    pictures = [patches.anchors[anchor], colored]
    pictures += [patches.cut_out(anchor, part, 2 * SIDE) for part in parts]
    captions = ["selected window", "its patches"]
    captions += [f"patch {part + 1}: word {words.labels[anchor, part] + 1}" for part in parts]
    return contact_sheet(pictures, captions, max(5, round(len(pictures) ** 0.5)), SIDE)
