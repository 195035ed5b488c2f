"""Read BSDS500 and score label maps against it (Arbeláez, Maire, Fowlkes and Malik, TPAMI 2011).

A split is a folder with `images/<id>.jpg` and `truth/<id>.npz` (key `labels`) or `truth/<id>.mat`.
"""

from pathlib import Path

import numpy as np
from PIL import Image

LEVELS = tuple(round(0.05 * step, 2) for step in range(1, 20))


def read_split(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each photo with its (annotator, row, column) labels."""
    pairs = []
    for path in sorted((folder / "images").glob("*.jpg")):
        truth = folder / "truth" / f"{path.stem}.npz"
        if truth.exists():
            labels = np.load(truth)["labels"]
        else:
            from scipy.io import loadmat

            cells = loadmat(truth.with_suffix(".mat"))["groundTruth"][0]
            labels = np.stack([cell["Segmentation"][0, 0] for cell in cells])
        pairs.append((np.asarray(Image.open(path)), labels))
    if not pairs:
        raise SystemExit(f"no photos in {folder / 'images'}")
    return pairs


def overlaps(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Count the pixels of each (our label, their label)."""
    shape = int(labels.max()) + 1, int(truth.max()) + 1
    cells = labels.ravel().astype(np.int64) * shape[1] + truth.ravel()
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def scores(tables: list[np.ndarray]) -> np.ndarray:
    """Return a row of (covering, Rand index, variation of information, accuracy) per table."""
    rows = []
    for table in tables:
        n = table.sum()
        joint = table / n
        ours, theirs = joint.sum(1, keepdims=True), joint.sum(0, keepdims=True)
        jaccard = joint / np.maximum(ours + theirs - joint, 1e-12)
        squares = [(part**2).sum() for part in (joint, ours, theirs)]
        bits = [-(p[p > 0] * np.log2(p[p > 0])).sum() for p in (joint, ours, theirs)]
        rand = 1 - (squares[1] + squares[2] - 2 * squares[0]) * n / (n - 1)
        covering = theirs[0] @ jaccard.max(0)
        rows.append((covering, rand, 2 * bits[0] - bits[1] - bits[2], joint.max(1).sum()))
    return np.array(rows)


def score_map(labels: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return scores([overlaps(labels, truth) for truth in truths])


def summary(per_image: list[np.ndarray]) -> np.ndarray:
    """Average over a split. Covering counts each segmentation once; the others, each photo."""
    result = np.mean([rows.mean(0) for rows in per_image], axis=0)
    result[0] = np.concatenate(per_image)[:, 0].mean()
    return result
