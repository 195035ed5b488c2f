"""Bags of words against dense SIFT, search, and memory.

    python benchmarks/words.py DATA

DATA holds `scene15/`, with one folder of JPEG files for each class. The peer needs OpenCV.
Both sides run on one core, from the image files to the bags. The peer's process runs this file
too, so each function imports the heavy libraries that it needs.
"""

import io
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from PIL import Image
from timing import SAMPLES, meanshift, process, timed

N_WORDS = 256  # The default of `bag`.
SIFT_SIZE = 16  # Pixels.
SIFT_STRIDE = 8
SIFT_SPAN = 6  # A descriptor spans this many times its keypoint's size.
SIFT_SAMPLE_STEP = 20  # One descriptor in so many is clustered.
LARGE_INDEX = 100_000  # Images.


def sift_bags(paths: Sequence[Path]) -> Any:
    """Make bags from square-rooted dense SIFT, with k-means on a sample."""
    import cv2
    from sklearn.cluster import MiniBatchKMeans

    cv2.setNumThreads(1)
    sift = cv2.SIFT_create(sigma=0.55)
    radius = SIFT_SIZE // 2
    described = []
    for path in paths:
        gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        ys, xs = (range(radius, side - radius + 1, SIFT_STRIDE) for side in gray.shape)
        keypoints = [cv2.KeyPoint(x, y, SIFT_SIZE / SIFT_SPAN) for y in ys for x in xs]
        _, descriptors = sift.compute(gray, keypoints)
        totals = np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
        described.append(np.sqrt(descriptors / totals))

    sample = np.concatenate([descriptors[::SIFT_SAMPLE_STEP] for descriptors in described])
    kmeans = MiniBatchKMeans(N_WORDS, n_init=1, random_state=0).fit(sample)
    words = [kmeans.predict(descriptors) for descriptors in described]
    counts = np.array([np.bincount(of_image, minlength=N_WORDS) for of_image in words])
    return counts / counts.sum(axis=1, keepdims=True)


def accuracy(bags: Any, classes: Sequence[str]) -> float:
    """Cross-validate a linear SVM on square-rooted bags."""
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
    from sklearn.svm import LinearSVC

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    return float(cross_val_score(LinearSVC(), np.sqrt(bags), classes, cv=folds).mean())


def altered_copies(image: Image.Image) -> dict[str, Image.Image]:
    """Return the copies that search should see through. Crops shorten each side by a tenth."""
    width, height = image.size
    compressed = io.BytesIO()
    image.save(compressed, "JPEG", quality=40)
    x, y = width // 20, height // 20
    return {
        "halved": image.resize((width // 2, height // 2)),
        "JPEG 40": Image.open(compressed),
        "cropped evenly": image.crop((x, y, width - x, height - y)),
        "cropped to a corner": image.crop((2 * x, 2 * y, width, height)),
    }


def show(what: str, ours: str, peer: str = "", target: str = "") -> None:
    """Print one row of the table."""
    print(f"{what:<46}{ours:>12}{peer:>12}  {target}", flush=True)


def compare_speed(scenes: Path, paths: list[Path], out: Path) -> Any:
    """Time both sides. This leaves our bags in `out`, and returns the peer's."""
    from meanshift_cli.cli.app import run

    def show_times(how: str, ours: float, peer: float) -> None:
        ratio = f"{peer / ours:.1f}x; target 8x"
        show(f"{len(paths)} images to bags, {how}", f"{ours:.2f} s", f"{peer:.2f} s", ratio)

    command = ["bag", str(scenes), "-o", str(out)]
    our_seconds = meanshift(*command, cores=1, repeats=5).seconds
    peer_seconds = process(sys.executable, __file__, "--peer", scenes, cores=1).seconds
    show_times("a whole process", our_seconds, peer_seconds)

    our_seconds, _ = timed(lambda: run([*command, "-j1", "-q", "--force"]), repeats=4)
    sift_bags(paths[::20])  # This pays for the peer's imports.
    peer_seconds, peer_bags = timed(lambda: sift_bags(paths))
    show_times("imported", our_seconds, peer_seconds)
    return peer_bags


def compare_quality(our_bags: Any, peer_bags: Any, classes: Sequence[str]) -> None:
    """Score both sides' bags on classifying the scenes, and on grouping them."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    from meanshift_cli.jit.workers import SERIAL
    from meanshift_cli.words.groups import group_bags

    our_score = accuracy(our_bags, classes)
    peer_score = accuracy(peer_bags, classes)
    show("linear SVM accuracy", f"{our_score:.3f}", f"{peer_score:.3f}", "target: peer + 0.04")

    n_classes = len(set(classes))
    our_groups = group_bags(our_bags, n_classes, seed=0, workers=SERIAL).labels
    peer_groups = KMeans(n_classes, n_init=10, random_state=0).fit_predict(np.sqrt(peer_bags))
    our_score = normalized_mutual_info_score(classes, our_groups)
    peer_score = normalized_mutual_info_score(classes, peer_groups)
    show(f"NMI of {n_classes} groups", f"{our_score:.3f}", f"{peer_score:.3f}", "target 0.48")


def measure_search_hits(paths: list[Path], bags: Any) -> None:
    """Count how often the original of an altered copy comes first."""
    from meanshift_cli import search

    hits_by_kind = defaultdict(list)
    for number, path in enumerate(paths):
        for kind, copy in altered_copies(Image.open(path)).items():
            (best,) = search(np.asarray(copy), bags, top=1, threads=1).images
            hits_by_kind[kind].append(best == number)
    for kind, hits in hits_by_kind.items():
        show(f"original first: {kind}", f"{np.mean(hits):.1%}", target="target 98%")


def measure_ranking(bags: Any) -> None:
    """Time a query of 16 bags, one for each shift, in an index of the means of random pairs."""
    from meanshift_cli.words.search import SearchIndex

    first, second = np.random.default_rng(0).integers(len(bags.bags), size=(2, LARGE_INDEX))
    mean_bags = (bags.bags[first] + bags.bags[second]) / 2
    mean_layouts = bags.layouts[first] // 2 + bags.layouts[second] // 2
    index = SearchIndex(mean_bags, mean_layouts)
    seconds, _ = timed(lambda: index.rank(bags.bags[:16], bags.layouts[0], top=10), repeats=5)
    show(f"ranking {LARGE_INDEX:,} images", f"{seconds * 1000:.1f} ms", target="target 50 ms")


def measure_bag_memory(scenes: Path, n_scenes: int, scratch: Path) -> None:
    """Find the peak memory for the scenes, and for eight copies of them."""
    for n_copies in (1, 8):
        folder = scratch / f"times{n_copies}"
        folder.mkdir()
        for number in range(n_copies):
            (folder / str(number)).symlink_to(scenes)
        peak = meanshift("bag", folder, "-o", scratch / "many").megabytes
        show(f"memory, {n_copies * n_scenes:,} images", f"{peak:.0f} MB", target="target: flat")


def measure_window_memory(scratch: Path) -> None:
    """Find the peak memory of random support on large windows, as in Appert and Catoni (2018)."""
    photos = []
    for name in ("coffee", "rocket"):
        enlarged = scratch / f"{name}.png"
        Image.open(SAMPLES / f"{name}.jpg").resize((1500, 1000)).save(enlarged)
        photos.append(enlarged)
    out = scratch / "windows"
    cost = meanshift("patches", *photos, "--support", "random", "--window", 500, "-o", out)
    show("memory, 128 windows of 500x500", f"{cost.megabytes:.0f} MB", target="target 2,000 MB")


def print_table(scenes: Path, scratch: Path) -> None:
    """Run every measurement."""
    from meanshift_cli.jobs.bag import load_bags

    paths = scene_paths(scenes)
    show("", "meanshift", "dense SIFT")
    peer_bags = compare_speed(scenes, paths, scratch / "bags")
    bags, _ = load_bags(scratch / "bags" / "bags.npz")
    compare_quality(bags.bags, peer_bags, classes=[path.parent.name for path in paths])
    measure_search_hits(paths, bags)
    measure_ranking(bags)
    measure_bag_memory(scenes, len(paths), scratch)
    measure_window_memory(scratch)


def scene_paths(scenes: Path) -> list[Path]:
    """List the images in the order that `bag` takes them."""
    return sorted(scenes.glob("*/*.jpg"))


def main() -> None:
    """Print the table, or, after `--peer`, be the peer's process."""
    match sys.argv[1:]:
        case ["--peer", scenes]:
            sift_bags(scene_paths(Path(scenes)))
        case [data]:
            with tempfile.TemporaryDirectory() as scratch:
                print_table(Path(data, "scene15").resolve(), Path(scratch))
        case _:
            print("\nThe words table needs a data folder that holds scene15.")


if __name__ == "__main__":
    main()
