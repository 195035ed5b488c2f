"""What the climb's shortcuts save and cost: python benchmarks/shortcuts.py [DATA_FOLDER]

Each kind of image is climbed twice: as `segment` does it, and exactly, from every pixel.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from timing import SAMPLES, large_photos, row, table, timed

from meanshift_cli import segment
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.segment import PLAIN
from meanshift_cli.segmentation.climb import Climb, find_modes
from meanshift_cli.segmentation.modes import FIRST_BAND, UNIT

TILE = 1024
NEAR = 0.25  # Radii.


class ExactClimb(Climb):
    spacing = 1  # Every pixel is an anchor.


def compare(image):
    """Return the pixels, those near in bands and jointly, the sum of errors, and three times."""
    raster = as_raster(image)
    settings = PLAIN.spatial_radius, PLAIN.range_radius, choose_range([raster])
    sums = np.zeros(7)
    for tile in raster.box.tiles(TILE, TILE):
        found, seconds = [], []
        for climb in (Climb(*settings), ExactClimb(*settings)):
            time, (modes, frame) = timed(partial(find_modes, raster, tile, climb, SERIAL), 2)
            found.append(modes.transpose(0, 2, 1)[tile.within(frame)] / np.float32(UNIT))
            seconds.append(time)
        errors = found[0] - found[1]  # At the default radius, positions have UNIT steps to it too.
        in_bands = np.linalg.norm(errors[..., FIRST_BAND:], axis=2)
        jointly = np.linalg.norm(errors, axis=2)
        near = (in_bands < NEAR).sum(), (jointly < NEAR).sum()
        sums[:6] += (in_bands.size, *near, in_bands.sum(), *seconds)
    sums[6] = timed(partial(segment, image, threads=1), 2)[0]
    return sums


def scanned_text(random):
    page = Image.new("L", (1700, 2200), 240)
    font = ImageFont.load_default(28)
    for top in range(100, 2100, 40):
        line = "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz    "), 105))
        ImageDraw.Draw(page).text((100, top), line, 30, font)
    scan = gaussian_filter(np.float32(page), 0.7) + random.normal(0, 4, (2200, 1700))
    return scan.clip(0, 255).astype(np.uint8)


def kinds(data, scratch):
    """Yield the name and the images of each kind."""

    def read(paths):
        return [np.asarray(Image.open(path)) for path in sorted(paths)]

    small = read((Path(data, "bsds500/val/images") if data else SAMPLES).glob("*.jpg"))
    yield "small photos", small
    yield "the same in gray", [np.asarray(Image.fromarray(each).convert("L")) for each in small]
    yield "large photos", read(large_photos(data, scratch))
    random = np.random.default_rng(0)
    yield "Gaussian noise, gray", [random.normal(size=(1000, 1000))]
    yield "uniform noise, RGB", [random.integers(256, size=(1000, 1000, 3), dtype=np.uint8)]
    yield "a simulated scan of text", [scanned_text(random)]
    if data:
        yield "fluorescence", read(Path(data, "nuclei/fluorescence/images").glob("*.png"))
        yield "stained tissue", read(Path(data, "nuclei/stained/images").glob("*.png"))
        yield "Sentinel-2, 12 bands", [tifffile.imread(Path(data, "landcover/sentinel2/scene.tif"))]


def main(data=None):
    header = "within r/4, %", "position too, %", "mean error, r", "times faster", "ns a pixel"
    table("Modes beside exact ones, and all of `segment`, on one core", "", *header)
    with tempfile.TemporaryDirectory() as scratch:
        for name, images in kinds(data, Path(scratch)):
            pixels, *near, errors, ours, exact, whole = sum(map(compare, images)).tolist()
            shares = (f"{100 * count / pixels:.1f}" for count in near)
            row(name, *shares, f"{errors / pixels:.3f}", exact / ours, 1e9 * whole / pixels)


if __name__ == "__main__":
    main(*sys.argv[1:])
