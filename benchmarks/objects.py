"""Score --merge on BSDS500 val, beside felzenszwalb: python benchmarks/objects.py DATA_FOLDER"""

import sys
from pathlib import Path

import bsds
import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb
from timing import row, table

from meanshift_cli import segment


def merged(photo):
    return segment(photo, merge=bsds.LEVELS).levels.values()


def gray(photo):
    return merged(np.asarray(Image.fromarray(photo).convert("L")))


def enlarged(photo):
    size = 4 * photo.shape[1], 4 * photo.shape[0]
    maps = merged(np.asarray(Image.fromarray(photo).resize(size, Image.BICUBIC)))
    return [labels[2::4, 2::4] for labels in maps]


def graph_based(photo):
    return [felzenszwalb(photo, scale, 0.8, scale) for scale in (200, 400, 600, 900, 1400)]


def main(data=None):
    if data is None:
        print("\nThe quality table needs a data folder that holds bsds500/val.")
        return
    photos = bsds.read_split(Path(data, "bsds500/val"))
    title = f"Regions on {len(photos)} photos, each score at its best single setting (ODS)"
    table(title, "", "covering", "PRI", "VI", "covering at 0.5")
    methods = {"--merge": merged, "--merge, gray": gray, "--merge, enlarged 4x": enlarged}
    for name, method in (methods | {"felzenszwalb": graph_based}).items():
        scores = [[bsds.score_map(m, truths) for m in method(photo)] for photo, truths in photos]
        covering, rand, bits, _ = np.transpose([bsds.summary(s) for s in zip(*scores, strict=True)])
        halfway = f"{covering[bsds.LEVELS.index(0.5)]:.3f}" if name in methods else ""
        row(name, f"{covering.max():.3f}", f"{rand.max():.3f}", f"{bits.min():.2f}", halfway)


if __name__ == "__main__":
    main(*sys.argv[1:])
