"""Bags of words against dense SIFT, search, and memory.

    python benchmarks/words.py DATA

DATA holds `scene15/`, with one folder of JPEG files for each class. The peer needs OpenCV.
Both sides run on one core, from the image files to the bags.
"""

import io
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from PIL import Image
from timing import SAMPLES, meanshift, process, timed

WORDS = 256


def sift_bags(paths: Sequence[Path]) -> Any:
    """Dense SIFT on 16-pixel patches, 8 apart, square-rooted, and k-means on a sample."""
    import cv2
    from sklearn.cluster import MiniBatchKMeans

    cv2.setNumThreads(1)
    sift, described = cv2.SIFT_create(sigma=0.55), []
    for path in paths:
        gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        ys, xs = (range(8, side - 7, 8) for side in gray.shape)
        # A descriptor spans six times its keypoint's size.
        rows = sift.compute(gray, [cv2.KeyPoint(x, y, 16 / 6) for y in ys for x in xs])[1]
        described.append(np.sqrt(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)))
    sample = np.concatenate([rows[::20] for rows in described])
    model = MiniBatchKMeans(WORDS, n_init=1, random_state=0).fit(sample)
    counts = np.array([np.bincount(model.predict(rows), minlength=WORDS) for rows in described])
    return counts / counts.sum(axis=1, keepdims=True)


def accuracy(bags: Any, classes: Sequence[str]) -> float:
    """Cross-validate a linear SVM on square-rooted bags."""
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
    from sklearn.svm import LinearSVC

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    return float(cross_val_score(LinearSVC(), np.sqrt(bags), classes, cv=folds).mean())


def copies(image: Image.Image) -> dict[str, Image.Image]:
    """Return the altered copies that search should see through."""
    width, height = image.size
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=40)
    x, y = width // 20, height // 20
    return {
        "halved": image.resize((width // 2, height // 2)),
        "JPEG 40": Image.open(buffer),
        "cropped evenly": image.crop((x, y, width - x, height - y)),
        "cropped to a corner": image.crop((2 * x, 2 * y, width, height)),
    }


def show(what: str, ours: str, peer: str = "", target: str = "") -> None:
    """Print one row of the table."""
    print(f"{what:<46}{ours:>12}{peer:>12}  {target}", flush=True)


def compare_bags(scenes: Path, paths: list[Path], out: Path) -> None:
    """Speed and quality, beside the peer."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score as nmi

    from meanshift_cli.cli.app import run
    from meanshift_cli.jit.workers import SERIAL
    from meanshift_cli.jobs.bag import load_bags
    from meanshift_cli.words.groups import group_bags

    line, classes = ["bag", str(scenes), "-o", str(out)], [path.parent.name for path in paths]
    cold = meanshift(*line, cores=1, repeats=5).seconds
    warm = timed(lambda: run([*line, "-j1", "-q", "--force"]), 4)[0]
    peer_cold = process(sys.executable, __file__, "--peer", scenes, cores=1).seconds
    sift_bags(paths[::20])
    peer_warm, sift = timed(lambda: sift_bags(paths))
    for what, ours, peer in ("a whole process", cold, peer_cold), ("imported", warm, peer_warm):
        ratio = f"{peer / ours:.1f}x; target 8x"
        show(f"{len(paths)} images to bags, {what}", f"{ours:.2f} s", f"{peer:.2f} s", ratio)
    bags = load_bags(out / "bags.npz")[0].bags
    scores = (f"{accuracy(rows, classes):.3f}" for rows in (bags, sift))
    show("linear SVM accuracy", *scores, "target: peer + 0.04")
    k = len(set(classes))
    theirs = KMeans(k, n_init=10, random_state=0).fit_predict(np.sqrt(sift))
    scores = (
        f"{nmi(classes, labels):.3f}" for labels in (group_bags(bags, k, 0, SERIAL).labels, theirs)
    )
    show(f"NMI of {k} groups", *scores, "target 0.48")


def measure_search(paths: list[Path], out: Path) -> None:
    """How often the original comes first, and how long ranking takes."""
    from meanshift_cli import search
    from meanshift_cli.jobs.bag import load_bags
    from meanshift_cli.words.search import Index

    bags, firsts = load_bags(out / "bags.npz")[0], {}
    for number, path in enumerate(paths):
        for kind, copy in copies(Image.open(path)).items():
            best = search(np.asarray(copy), bags, top=1, threads=1).images[0]
            firsts.setdefault(kind, []).append(best == number)
    for kind, hits in firsts.items():
        show(f"original first: {kind}", f"{np.mean(hits):.1%}", "", "target 98%")
    a, b = np.random.default_rng(0).integers(len(paths), size=(2, 100_000))
    index = Index((bags.bags[a] + bags.bags[b]) / 2, bags.layouts[a] // 2 + bags.layouts[b] // 2)
    took, _ = timed(lambda: index.rank(bags.bags[:16], bags.layouts[0], 10), 5)
    show("ranking 100,000 images", f"{took * 1000:.1f} ms", "", "target 50 ms")


def measure_memory(scenes: Path, paths: list[Path], scratch: Path) -> None:
    """Peak memory for more and more images, and for the slides' experiment."""
    for times in (1, 8):
        (folder := scratch / f"times{times}").mkdir()
        for number in range(times):
            (folder / str(number)).symlink_to(scenes)
        peak = meanshift("bag", folder, "-o", scratch / "many").megabytes
        show(f"memory, {times * len(paths):,} images", f"{peak:.0f} MB", "", "target: flat")
    for name in ("coffee", "rocket"):
        photo = Image.open(SAMPLES / f"{name}.jpg")
        photo.resize((1500, 1000)).save(scratch / f"{name}.png")
    photos = scratch / "coffee.png", scratch / "rocket.png"
    flags = "--support", "random", "--window", 500, "-o", scratch / "slides"
    peak = meanshift("patches", *photos, *flags).megabytes
    show("memory, 128 windows of 500x500", f"{peak:.0f} MB", "", "target 2,000 MB")


def main() -> None:
    """Print the table."""
    if len(sys.argv) == 3 and sys.argv[1] == "--peer":
        sift_bags(sorted(Path(sys.argv[2]).glob("*/*.jpg")))
        return
    if len(sys.argv) != 2:
        print("\nThe words table needs a data folder that holds scene15.")
        return
    scenes = Path(sys.argv[1], "scene15").resolve()
    paths = sorted(scenes.glob("*/*.jpg"))
    show("", "meanshift", "dense SIFT")
    with tempfile.TemporaryDirectory() as scratch:
        compare_bags(scenes, paths, Path(scratch, "bags"))
        measure_search(paths, Path(scratch, "bags"))
        measure_memory(scenes, paths, Path(scratch))


if __name__ == "__main__":
    main()
