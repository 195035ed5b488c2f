"""Time every command and output kind, small and large: python benchmarks/commands.py [DATA_FOLDER]

Commands are timed as whole processes, with their peak memory. Python calls are timed warm, on
arrays that are already in memory.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import SAMPLES, large_photos, meanshift, row, table, timed

import meanshift_cli as api
from meanshift_cli.params.segment import KINDS


def make_inputs(photo, count, rows, folder):
    """Write a folder of crops and two tables. Return the same as arrays."""
    random = np.random.default_rng(0)
    (folder / "crops").mkdir(parents=True)
    image = np.array(Image.open(photo))
    corners = random.integers(np.subtract(image.shape[:2], 255), size=(count, 2))
    crops = [image[y : y + 256, x : x + 256].copy() for y, x in corners]
    for number, crop in enumerate(crops):
        Image.fromarray(crop).save(folder / f"crops/{number}.jpg")
    groups = random.integers(10, size=rows)
    counts = random.poisson(random.gamma(1, 5, (10, 20))[groups])
    points = random.uniform(0, 60, (10, 2))[groups] + random.normal(size=(rows, 2))
    for name, values in (("counts", counts), ("points", points)):
        header = ",".join(f"c{n}" for n in range(values.shape[1]))
        np.savetxt(folder / f"{name}.csv", values, "%.6g", ",", header=header, comments="")
    return image, crops, counts, points


def cases(photo, count, rows, folder):
    """Yield each name, its command line, and the matching call if there is one."""
    image, crops, counts, points = make_inputs(photo, count, rows, folder)
    calls = {"labels": "labels", "filtered": "filtered", "table": "table", "tree": "tree"}
    for kind in KINDS:
        call = kind in calls and (lambda k=kind: getattr(api.segment(image), k))
        yield f"segment --write {kind}", ["segment", photo, "--write", kind], call
    yield (
        "segment --scale 30",
        ["segment", photo, "--scale", 30],
        lambda: api.segment(image, scale=30),
    )
    yield (
        "segment --merge 0.5",
        ["segment", photo, "--merge", 0.5],
        lambda: api.segment(image, merge=0.5),
    )
    yield (
        "infokmeans, image",
        ["infokmeans", photo, "-k", 5],
        lambda: api.infokmeans(image, clusters=5),
    )
    line = ["infokmeans", folder / "counts.csv", "-k", 10]
    yield "infokmeans, table", line, lambda: api.infokmeans(counts, clusters=10)
    yield (
        "infokmeans --bound",
        [*line, "--bound"],
        lambda: api.infokmeans(counts, clusters=10, bound=True),
    )
    yield "modes", ["modes", folder / "points.csv"], lambda: api.modes(points)
    yield "modes --plot", ["modes", folder / "points.csv", "--plot"], None
    yield "patches", ["patches", folder / "crops"], lambda: api.patches(crops)
    yield "bag --write maps", ["bag", folder / "crops", "--write", "maps"], None
    yield (
        "bag --groups 4",
        ["bag", folder / "crops", "--groups", 4],
        lambda: api.bag(crops, groups=4),
    )
    yield "bag", ["bag", folder / "crops"], lambda: api.bag(crops)
    bags = api.bag(crops)
    line = ["search", folder / "crops/0.jpg", "--in", folder / "out/bags.npz"]
    yield "search", line, lambda: api.search(crops[0], bags)


def main(data=None):
    with tempfile.TemporaryDirectory() as name:
        scratch, results = Path(name), {}
        sizes = {"small": (SAMPLES / "chelsea.jpg", 20, 2000)}
        sizes["large"] = large_photos(data, scratch)[-1], 1000, 200_000
        for size, inputs in sizes.items():
            repeats = 3 if size == "small" else 1
            for case, line, call in cases(*inputs, scratch / size):
                cost = meanshift(*line, "-o", scratch / size / "out", repeats=repeats)
                results.setdefault(case, []).extend(
                    [*cost, timed(call, repeats)[0] if call else ""]
                )
    title = "Small: 0.14 megapixels, 20 images, 2,000 rows. Large: 20, 1,000 and 200,000"
    table(title, "", "small, s", "MB", "Python, s", "large, s", "MB", "Python, s")
    for case, cells in results.items():
        row(case, *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
