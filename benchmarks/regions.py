"""Score plain `segment` on real kinds of image: python benchmarks/regions.py [DATA_FOLDER]

Small, clean photos hide regions that leak and ranges that one pixel upsets. So this also scores
large photos, microscope images and a satellite scene, the last two in the states they arrive in.
"""

import sys
import tempfile
from pathlib import Path

import bsds
import numpy as np
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2lab
from timing import large_photos, row, table

from meanshift_cli import segment


def color_error(lab, labels):
    """Return the mean CIE76 difference between pixels and the means of their regions."""
    labels = labels.ravel()
    sizes, squares = np.bincount(labels).clip(1), np.zeros(labels.size, np.float32)
    for band in lab.reshape(-1, 3).T:
        squares += (band - (np.bincount(labels, band) / sizes)[labels]) ** 2
    return f"{np.sqrt(squares).mean():.2f}"


def photos(paths):
    table("Large photos", "megapixels", "regions", "color error", "cut at 200 regions")
    for path in paths:
        image = np.asarray(Image.open(path).convert("RGB"))
        result, lab = segment(image), rgb2lab(image / np.float32(255))
        errors = color_error(lab, result.labels), color_error(lab, result.cut(regions=200))
        row(image.size / 3e6, f"{result.count:,}", *errors)


def enlarged(photo):
    size = 3 * photo.shape[1], 3 * photo.shape[0]
    return segment(np.asarray(Image.fromarray(photo).resize(size, Image.BICUBIC))).labels


def small_photos(pairs):
    table("BSDS500 val", "", "regions", "best accuracy")
    methods = {
        "--regions 300 --by color": lambda photo: segment(photo, regions=300, by="color").labels,
        "enlarged 3x": enlarged,
    }
    for name, method in methods.items():
        counts, scores = [], []
        for photo, truths in pairs:
            labels = method(photo)
            factor = len(labels) // len(photo)
            counts.append(labels.max())
            scores.append(bsds.score_map(labels, truths.repeat(factor, 1).repeat(factor, 2)))
        row(name, f"{np.mean(counts):,.0f}", f"{bsds.summary(scores)[3]:.4f}")


def with_hot_pixel(image):
    spoiled = image.astype(np.uint16) * 16
    spoiled[0, 0] = 65535
    return spoiled


def recovered(labels, truth):
    """Return the share of objects that whole regions can cover with an overlap above a half."""
    shared = bsds.overlaps(labels, truth)
    members = shared.argmax(axis=1) == np.arange(shared.shape[1])[:, None]
    inside = (members * shared.T).sum(axis=1)
    union = members @ shared.sum(axis=1) + shared.sum(axis=0) - inside
    return np.mean((2 * inside > union)[np.unique(truth)[1:]])


def microscope(folder):
    paths = sorted((folder / "images").glob("*.png"))
    images = [np.asarray(Image.open(path)) for path in paths]
    truths = [np.asarray(Image.open(folder / "truth" / path.name)) for path in paths]
    table(f"{len(paths)} fluorescence images", "", "regions", "nuclei recovered")
    states = {
        "as they are": lambda image: image,
        "a quarter as bright": lambda image: image // 4,
        "16-bit, with a hot pixel": with_hot_pixel,
    }
    for name, spoil in states.items():
        maps = [segment(spoil(image)).labels for image in images]
        found = np.mean(list(map(recovered, maps, truths)))
        row(name, round(np.mean([labels.max() for labels in maps])), f"{found:.3f}")


def satellite(folder):
    scene, truth = tifffile.imread(folder / "scene.tif"), tifffile.imread(folder / "truth.tif")
    corner = np.zeros((*truth.shape, 1))
    corner[-80:, -80:] = 1
    cover = gaussian_filter(corner, (3, 3, 0))
    cloud = np.random.default_rng(0).normal(20_000, 500, corner.shape)
    states = {
        "as it is": scene,
        "a ninth under a cloud": (scene * (1 - cover) + cloud * cover).astype(np.uint16),
        "a ninth filled with -9999": np.where(corner, -9999, scene.astype(np.int16)),
    }
    clear = cover[..., 0] == 0
    table("A Sentinel-2 scene, outside one corner", "", "regions", "best accuracy")
    for name, image in states.items():
        labels = segment(image).labels[clear]
        labelled = bsds.overlaps(labels, truth[clear])[:, 1:]
        row(name, len(np.unique(labels)), f"{labelled.max(axis=1).sum() / labelled.sum():.3f}")


def main(data=None):
    with tempfile.TemporaryDirectory() as scratch:
        photos(large_photos(data, Path(scratch)))
    if data:
        small_photos(bsds.read_split(Path(data, "bsds500/val")))
        microscope(Path(data, "nuclei/fluorescence"))
        satellite(Path(data, "landcover/sentinel2"))


if __name__ == "__main__":
    main(*sys.argv[1:])
