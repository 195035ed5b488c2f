"""Refit the model behind --merge from a BSDS500 folder, using its train split only.

    python benchmarks/fit_merging.py BSDS500_FOLDER

First the network that describes cells is trained, then the score of a pair of regions. The score
learns the share of annotators who separate a pair, in rounds, each on the pairs met while merging
with the last round's score. It is then shifted so that level 0.5 gives the best covering.
"""

import sys
from pathlib import Path

import bsds
import numpy as np
import torch
from fit_network import fit_network
from PIL import Image
from torch import nn

from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.objects._cues import FEATURES
from meanshift_cli.segmentation.objects._merging import HIDDEN
from meanshift_cli.segmentation.objects.leaves import find_leaves
from meanshift_cli.segmentation.objects.merging import MODEL, build_graph, merge_graph
from meanshift_cli.segmentation.tiles import Tiling

ROUNDS, PAIRS_PER_PHOTO, SIZE_POWER = 4, 1200, 0.6


def prepare(photo, truths, model):
    """Return a photo's graph, its leaves' areas, and their overlaps with each segmentation."""
    image = as_raster(photo)
    climb = Climb(*FINE[:2], choose_range([image]))
    leaves = find_leaves(image, climb, SegmentParams(merge=(0,)), Tiling())
    tables = [bsds.overlaps(leaves.small_labels, truth) for truth in truths]
    return build_graph(leaves, model), leaves.regions.graph.sizes, tables


def with_variants(photos):
    """Add a mirrored copy of each photo, every third of them in gray."""
    for number, (photo, truths) in enumerate(photos):
        yield photo, truths
        copy = photo if number % 3 else np.asarray(Image.fromarray(photo).convert("L"))
        yield copy[:, ::-1], truths[:, :, ::-1]


def labelled_pairs(case, model, random):
    """Merge one photo, and draw scored pairs, favoring large ones, with who separates them."""
    graph, areas, tables = case
    log = np.zeros((100_000, 2 + FEATURES), np.float32)
    tree = merge_graph(graph, areas, model, log)
    log = log[log[:, 0] > 0]
    counts = np.vstack(
        [np.hstack(tables), np.zeros((len(tree.levels), sum(t.shape[1] for t in tables)))]
    )
    for node, (a, b) in enumerate(tree.children, len(areas)):
        counts[node] = counts[a] + counts[b]
    parts = np.split(counts, np.cumsum([table.shape[1] for table in tables])[:-1], axis=1)
    majority, sizes = np.stack([part.argmax(1) for part in parts], 1), parts[0].sum(1)
    ends = log[:, :2].astype(int)
    # A large region's pairs are scored again after each of its merges: count them as one.
    smaller = np.where(sizes[ends[:, 0]] < sizes[ends[:, 1]], ends[:, 0], ends[:, 1])
    weights = sizes[smaller] ** SIZE_POWER / np.bincount(smaller)[smaller] ** 0.5
    drawn = random.choice(len(log), PAIRS_PER_PHOTO, p=weights / weights.sum())
    return log[drawn, 2:], (majority[ends[drawn, 0]] != majority[ends[drawn, 1]]).mean(1)


def fit_score(features, shares):
    """Fit the two-layer score, and return it as `kernels.merge` takes it."""
    mean, spread = features.mean(0), features.std(0) + 1e-6
    x, y = torch.from_numpy((features - mean) / spread), torch.from_numpy(shares).float()
    score = nn.Sequential(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))
    optimizer, steps = torch.optim.AdamW(score.parameters(), weight_decay=0.3), 3000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps)
    for _ in range(steps):
        batch = torch.randint(len(x), (1024,))
        noisy = x[batch] + 0.15 * torch.randn(len(batch), FEATURES)
        loss = nn.functional.binary_cross_entropy_with_logits(score(noisy)[:, 0], y[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    w1, b1, w2, b2 = (weights.detach().numpy() for weights in score.parameters())
    first = np.vstack([(w1 / spread).T, b1 - w1 @ (mean / spread)])
    return {"first": np.ascontiguousarray(first), "second": np.append(w2, b2)}


def quality(cases, model):
    """Return (level, [covering, PRI, VI, accuracy])."""
    per_level = [[] for _ in bsds.LEVELS]
    for graph, areas, tables in cases:
        tree = merge_graph(graph, areas, model)
        for rows, level in zip(per_level, bsds.LEVELS, strict=True):
            labels = tree.cut(level)
            members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
            rows.append(
                bsds.scores(
                    [(members @ table.astype(np.float32)).astype(float) for table in tables]
                )
            )
    return np.array([bsds.summary(rows) for rows in per_level])


def fit_merging(cases):
    """Return the score's two layers."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random, pairs = np.random.default_rng(0), []
    model = {"first": np.zeros((FEATURES + 1, HIDDEN), np.float32)}
    model["second"] = np.eye(HIDDEN + 1, dtype=np.float32)[0]
    model["first"][2, 0] = 1  # The first round goes by the mean chance of a boundary.
    for _ in range(ROUNDS):
        pairs += [labelled_pairs(case, model, random) for case in cases]
        model = fit_score(*map(np.concatenate, zip(*pairs, strict=True)))
    covering = np.convolve(quality(cases[::2], model)[:, 0], [1, 2, 2, 2, 1], "same")
    best = bsds.LEVELS[covering.argmax()]
    model["second"][-1] -= np.log(best / (1 - best))
    return model


def main(folder):
    photos = bsds.read_split(Path(folder) / "train")
    stored = {name: weights.astype(np.float16) for name, weights in fit_network(photos).items()}
    network = {name: np.ascontiguousarray(weights, np.float32) for name, weights in stored.items()}
    score = fit_merging([prepare(*pair, network) for pair in with_variants(photos)])
    np.savez(MODEL, **stored, **score)
    print(f"wrote {MODEL}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])
