"""Time `segment` beside its peers: python benchmarks/segment.py [DATA_FOLDER]

The folder holds `bsds500/val` and `photos`; without it, the sample images stand in. EDISON runs if
EDISON_PYTHON names a Python that has pymeanshift, and Orfeo Toolbox if it is installed.
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import bsds
import cv2
import numpy as np
from PIL import Image
from timing import SAMPLES, large_photos, meanshift, process, row, table, timed_on

from meanshift_cli import segment

PEERS = Path(__file__).with_name("peers.py")
ORFEO = "otbcli_LargeScaleMeanShift"


def folder(data, scratch):
    images = Path(data, "bsds500/val/images") if data else SAMPLES
    paths = sorted(images.glob("*.jpg"))
    truths = [labels for _, labels in bsds.read_split(images.parent)] if data else None
    pythons = dict.fromkeys(["opencv", "felzenszwalb", "slic", "quickshift"], sys.executable)
    if "EDISON_PYTHON" in os.environ:
        pythons["edison"] = os.environ["EDISON_PYTHON"]
    ours = {"meanshift": (1, []), "meanshift, two cores": (2, [])}
    ours["meanshift --merge 0.5"] = 1, ["--merge", 0.5]
    seconds = {}
    for name, (cores, flags) in ours.items():
        meanshift("segment", paths[0], *flags, "-o", scratch / "warm")
        arguments = "segment", *paths, *flags, "-o", scratch / name
        seconds[name] = meanshift(*arguments, cores=cores, repeats=2).seconds
    for name, python in pythons.items():
        command = python, PEERS, name, scratch / name, *paths
        seconds[name] = process(*command, cores=1, repeats=1 + (name == "opencv")).seconds
    title = f"{len(paths)} small photos, whole process, one core"
    table(title, "", "ms a photo", "times ours", "regions", "best accuracy")
    for name, time in seconds.items():
        maps = [np.asarray(Image.open(path)) for path in sorted(scratch.glob(f"{name}/*.tif"))]
        regions = round(np.mean([len(np.unique(labels)) for labels in maps])) if maps else ""
        accuracy = ""
        if maps and truths:
            accuracy = f"{bsds.summary(list(map(bsds.score_map, maps, truths)))[3]:.4f}"
        row(name, 1000 * time / len(paths), time / seconds["meanshift"], regions, accuracy)


def calls(photos):
    header = "ours, s", "OpenCV, s", "ratio", "ours on two cores, s", "gain"
    table("Large photos from Python, one core", "megapixels", *header)
    cv2.setNumThreads(1)
    totals = np.zeros(4)
    for path in photos:
        image = np.array(Image.open(path))
        work = (
            (1, partial(segment, image, threads=1)),
            (1, partial(cv2.pyrMeanShiftFiltering, image, 8, 20)),
            (2, partial(segment, image, threads=2)),
        )
        # In turns, so that a slow spell of the machine hits all alike.
        seconds = np.median([[timed_on(*each) for each in work] for _ in range(5)], axis=0)
        totals += (image.size / 3e6, *seconds)
        ratios_row(image.size / 3e6, *seconds.tolist())
    ratios_row(f"all, {totals[0]:.1f}", *totals[1:].tolist())


def ratios_row(name, ours, theirs, ours_on_two):
    row(name, ours, theirs, theirs / ours, ours_on_two, ours / ours_on_two)


def commands(photos, scratch):
    table("The largest photo, whole process", "", "seconds", "peak MB")
    for name, cores, flags in (
        ("one core", 1, []),
        ("two cores", 2, []),
        ("two cores, --merge 0.5", 2, ["--merge", 0.5]),
    ):
        row(name, *meanshift("segment", photos[-1], *flags, "-o", scratch, cores=cores, repeats=3))
    if shutil.which(ORFEO):
        Image.open(photos[0]).save(tiff := scratch / "photo.tif")
        ours = meanshift("segment", tiff, "-o", scratch, cores=2, repeats=3)
        flags = "-spatialr", 8, "-ranger", 20, "-minsize", 50, "-mode", "raster"
        output = "-mode.raster.out", scratch / "orfeo.tif", "uint32"
        theirs = process(ORFEO, "-in", tiff, *flags, *output, cores=2)
        table(
            "The smallest as TIFF, whole process, two cores", "", "seconds", "peak MB", "times ours"
        )
        row("meanshift", *ours, 1)
        row("Orfeo Toolbox", *theirs, theirs.seconds / ours.seconds)


def main(data=None):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photos = large_photos(data, scratch)
        folder(data, scratch)
        calls(photos)
        commands(photos, scratch / "large")


if __name__ == "__main__":
    main(*sys.argv[1:])
