"""Time start-up, types, many files and a huge one: python benchmarks/scale.py [DATA_FOLDER]"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from timing import MEANSHIFT, SAMPLES, large_photos, meanshift, process, row, table, timed

from meanshift_cli import segment

NUMBA_FLOOR = """
import numba, numpy, typer, rich.console, PIL.Image, tifffile
@numba.njit(cache=True)
def total(values):
    return values.sum()
total(numpy.ones(3))
"""


def start_up(photos, scratch):
    table("Start-up, whole process, best of five", "", "seconds")
    (scratch / "floor.py").write_text(NUMBA_FLOOR)
    peers = Path(__file__).with_name("peers.py")
    ours = [meanshift("segment", path, "-o", scratch, repeats=5).seconds for path in photos]
    theirs = [
        process(sys.executable, peers, "opencv", scratch, path, repeats=5).seconds
        for path in photos
    ]
    for name, times in (("segment", ours), ("the OpenCV script", theirs)):
        row(f"{name}, on each of {len(photos)} photos", ", ".join(f"{t:.2f}" for t in times))
    row(
        "imports and one cached numba kernel",
        process(sys.executable, scratch / "floor.py", repeats=5).seconds,
    )
    row("--help", process(*MEANSHIFT, "--help", repeats=5).seconds)
    row(
        "import typer, rich",
        process(sys.executable, "-c", "import typer, rich.console", repeats=5).seconds,
    )
    for cores, name in ((2, "the first run ever"), (1, "the same on one core")):
        cache = {"NUMBA_CACHE_DIR": str(scratch / f"cache{cores}")}
        row(name, meanshift("segment", photos[0], "-o", scratch, cores=cores, **cache).seconds)


def types(photos):
    images = [np.array(Image.open(path)) for path in photos]
    copies = {
        "8-bit RGB": lambda image: image,
        "16-bit RGB": lambda image: image.astype(np.uint16) * 257,
        "float RGB": lambda image: (image / 255).astype(np.float32),
        "gray": lambda image: np.array(Image.fromarray(image).convert("L")),
        "six bands": lambda image: np.dstack([image, 255 - image]),
    }
    seconds = dict.fromkeys(copies, 0.0)
    for image in images:  # In turns, so that a slow spell of the machine hits every type alike.
        calls = [partial(segment, copy(image), threads=1) for copy in copies.values()]
        best = np.min([[timed(call)[0] for call in calls] for _ in range(5)], axis=0)
        for name, time in zip(copies, best.tolist(), strict=True):
            seconds[name] += time
    table("Pixel types, from Python, one core", "", "times 8-bit RGB")
    for name, time in seconds.items():
        row(name, time / seconds["8-bit RGB"])


def many_files(scratch):
    table(
        "Folders of 16x16 PNGs, whole process",
        "files",
        "ms each",
        "less the call",
        "peak MB",
        "ms each when done",
    )
    tiny = Image.open(SAMPLES / "coffee.jpg").resize((16, 16))
    call = timed(lambda: [segment(np.asarray(tiny), threads=1) for _ in range(1000)], 3)[0]
    for count in (1000, 10_000):
        (folder := scratch / f"{count}").mkdir()
        for number in range(count):
            tiny.save(folder / f"{number}.png")
        command = *MEANSHIFT, "segment", folder, "-q", "-o", scratch / f"out{count}"
        first, again = process(*command), process(*command)
        each = 1000 * first.seconds / count
        row(count, each, each - call, first.megabytes, 1000 * again.seconds / count)


def huge(path, scratch):
    table("Tiled TIFFs of one repeated photo", "megapixels", "flags", "ns a pixel", "peak MB")
    photo = np.array(Image.open(path))[:1536, :2560]
    for down, across in ((3, 2), (13, 8)):
        height, width = 1536 * down, 2560 * across
        corners = (
            (y % 1536, x % 2560) for y in range(0, height, 512) for x in range(0, width, 512)
        )
        tiles = (photo[y : y + 512, x : x + 512] for y, x in corners)
        layout = {"shape": (height, width, 3), "dtype": "u1", "tile": (512, 512)}
        tifffile.imwrite(scratch / "huge.tif", tiles, compression="zstd", **layout)
        for flags in ("", "--scale 30"):
            cost = meanshift("segment", scratch / "huge.tif", *flags.split(), "-o", scratch)
            pixels = height * width
            row(pixels / 1e6, flags, 1e9 * cost.seconds / pixels, cost.megabytes)


def many_bands(path, scratch):
    """Mix a photo's bands into 200, and add noise."""
    photo = np.array(Image.open(path).resize((2000, 2000)))
    random = np.random.default_rng(0)
    mix = 40 * random.dirichlet([0.5] * 3, 200).T
    scene = np.lib.format.open_memmap(scratch / "scene.npy", "w+", np.uint16, (2000, 2000, 200))
    for pixels, spectra in zip(photo, scene, strict=True):
        spectra[...] = pixels @ mix + random.uniform(0, 100, spectra.shape)
    scene.flush()
    table("200 bands of 4 megapixels, 1,526 MB", "", "seconds", "peak MB", "beyond the array")
    row("the command", *meanshift("segment", scene.filename, "-o", scratch), "")
    call = "import sys, numpy, meanshift_cli; meanshift_cli.segment(numpy.load(sys.argv[1])).table"
    cost = process(sys.executable, "-c", call, scene.filename)
    row("Python, with `table`", *cost, cost.megabytes - scene.nbytes / 2**20)


def dots():
    table("Dots on one ground, from Python", "dots", "ns a pixel", "with scale=1000")
    for side in (100, 317, 1000):
        shades = np.random.default_rng(0).choice(np.uint8([0, 30, 60, 200, 230, 255]), (side, side))
        is_dot = np.arange(12 * side) % 12 > 3
        image = np.where(is_dot & is_dot[:, None], shades.repeat(12, 0).repeat(12, 1), 128)
        seconds = [timed(partial(segment, image, scale=scale), 2)[0] for scale in (None, 1000)]
        row(f"{side**2:,}", *(1e9 * time / image.size for time in seconds))


def main(data=None):
    photos = sorted((Path(data, "bsds500/val/images") if data else SAMPLES).glob("*.jpg"))[:5]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start_up(photos, scratch)
        types(photos)
        many_files(scratch)
        dots()
        large = large_photos(data, scratch)[0]
        huge(large, scratch)
        many_bands(large, scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
