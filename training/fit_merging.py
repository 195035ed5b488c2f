"""Refit the model behind --merge from a BSDS500 folder, using its train split only.

    PYTHONPATH=benchmarks python training/fit_merging.py BSDS500_FOLDER

First the network that describes cells is trained, then the score of a pair of regions. The score
learns the share of annotators who separate a pair, in rounds, each on the pairs met while merging
with the last round's score. It is then shifted so that level 0.5 gives the best covering.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import bsds
import numpy as np
import torch
from fit_network import Photo, fit_network
from PIL import Image
from torch import nn

from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.segment import FINE, SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.hierarchy import Hierarchy
from meanshift_cli.segmentation.objects._cues import CHANCE
from meanshift_cli.segmentation.objects._features import N_FEATURES
from meanshift_cli.segmentation.objects._merging import LOGGED_NODES, N_HIDDEN
from meanshift_cli.segmentation.objects.cues import CueGraph, gather_cues
from meanshift_cli.segmentation.objects.leaves import find_leaves
from meanshift_cli.segmentation.objects.merging import MODEL_PATH, Model, merge_graph
from meanshift_cli.segmentation.tiles import Tiling

MAX_LOGGED_PAIRS = 100_000  # For one photo.
EPSILON = 1e-6  # Keeps a constant feature from dividing by zero.
# The rest were tuned.
GRAY_EVERY = 3  # One mirrored copy in this many is gray.
ROUNDS = 4
PAIRS_PER_PHOTO = 1200  # Drawn in each round.
SIZE_POWER = 0.6  # A pair is drawn in proportion to this power of its smaller region's area.
STEPS = 3000  # In each round.
BATCH = 1024
PEAK_LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.3
FEATURE_NOISE = 0.15  # Added to each feature, in standard deviations.
LEVEL_SMOOTHING = (1, 2, 2, 2, 1)  # Weights over neighboring levels, for finding the best one.


@dataclass(frozen=True)
class Case:
    """One photo, ready to be merged and scored.

    Attributes
    ----------
    graph : CueGraph
    areas : (leaf,) int array
    overlaps : list of (leaf, segment) int arrays
        For each annotator, the pixels that each leaf shares with each of their segments.
    """

    graph: CueGraph
    areas: Array
    overlaps: list[Array]


def make_case(pixels: Array, truths: Array, network: Model) -> Case:
    """Find a photo's leaves and their cues, as --merge does."""
    image = as_raster(pixels)
    climb = Climb(FINE.spatial_radius, FINE.range_radius, choose_range([image]))
    leaves = find_leaves(image, climb, SegmentParams(merge=(0,)), Tiling(), SERIAL)
    overlaps = [bsds.overlaps(leaves.small_labels, truth) for truth in truths]
    return Case(gather_cues(leaves, network), leaves.regions.graph.sizes, overlaps)


def with_variants(photos: Sequence[Photo]) -> Iterator[Photo]:
    """Add a mirrored copy of each photo, some of them in gray."""
    for number, (pixels, truths) in enumerate(photos):
        yield pixels, truths
        if number % GRAY_EVERY == 0:
            pixels = np.asarray(Image.fromarray(pixels).convert("L"))
        yield pixels[:, ::-1], truths[:, :, ::-1]


def overlaps_of_nodes(tree: Hierarchy, overlaps: Array) -> Array:
    """Extend (leaf, segment) `overlaps` to every node of a tree."""
    counts = np.pad(overlaps.astype(float), ((0, len(tree.children)), (0, 0)))
    for node, (a, b) in enumerate(tree.children, len(tree.areas)):
        counts[node] = counts[a] + counts[b]
    return counts


def labeled_pairs(case: Case, score: Model, random: np.random.Generator) -> tuple[Array, Array]:
    """Merge one photo, and draw some of the pairs that were scored, favoring large ones.

    Returns
    -------
    features : (pair, N_FEATURES) array
    shares : (pair,) array
        The share of annotators for whom the two regions lie mostly in different segments.
    """
    log = np.zeros((MAX_LOGGED_PAIRS, LOGGED_NODES + N_FEATURES), np.float32)
    tree = merge_graph(case.graph, case.areas, score, log)
    log = log[log[:, 0] > 0]  # Nodes count from 1.
    first, second = log[:, :LOGGED_NODES].astype(int).T
    features = log[:, LOGGED_NODES:]

    overlaps = [overlaps_of_nodes(tree, table) for table in case.overlaps]
    main_segments = np.column_stack([table.argmax(axis=1) for table in overlaps])
    areas = overlaps[0].sum(axis=1)

    # A small region's pair with a large one is scored again whenever that grows: damp the repeats.
    smaller = np.where(areas[first] < areas[second], first, second)
    repeats = np.bincount(smaller)[smaller]
    weights = areas[smaller] ** SIZE_POWER / repeats**0.5
    drawn = random.choice(len(log), PAIRS_PER_PHOTO, p=weights / weights.sum())
    is_separated = main_segments[first[drawn]] != main_segments[second[drawn]]
    return features[drawn], is_separated.mean(axis=1)


def first_score() -> Model:
    """Return the score for the first round, which is just the mean chance of a boundary."""
    first_layer = np.zeros((N_FEATURES + 1, N_HIDDEN), np.float32)
    second_layer = np.zeros(N_HIDDEN + 1, np.float32)
    first_layer[CHANCE, 0] = 1
    second_layer[0] = 1
    return {"first": first_layer, "second": second_layer}


def fit_score(features: Array, shares: Array) -> Model:
    """Fit the two-layer score, and return it as `merge_graph` takes it."""
    mean = features.mean(axis=0)
    deviation = features.std(axis=0) + EPSILON
    inputs = torch.from_numpy((features - mean) / deviation)
    targets = torch.from_numpy(shares).float()

    score = nn.Sequential(nn.Linear(N_FEATURES, N_HIDDEN), nn.ReLU(), nn.Linear(N_HIDDEN, 1))
    optimizer = torch.optim.AdamW(score.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_LEARNING_RATE, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(inputs), (BATCH,))
        noisy = inputs[batch] + FEATURE_NOISE * torch.randn(BATCH, N_FEATURES)
        log_odds = score(noisy)[:, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(log_odds, targets[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    # Fold the standardization into the first layer. Each layer's bias is its last row.
    weights1, bias1, weights2, bias2 = (array.detach().numpy() for array in score.parameters())
    raw_weights = weights1 / deviation
    raw_bias = bias1 - weights1 @ (mean / deviation)
    first_layer = np.ascontiguousarray(np.vstack([raw_weights.T, raw_bias]))
    return {"first": first_layer, "second": np.append(weights2, bias2)}


def score_cut(labels: Array, overlaps: Sequence[Array]) -> Array:
    """Return `bsds.scores` for the cut that gives each leaf one of `labels`."""
    is_member = labels == np.arange(labels.max() + 1)[:, None]  # By (label, leaf).
    members = is_member.astype(np.float32)
    tables = [(members @ table.astype(np.float32)).astype(float) for table in overlaps]
    return bsds.scores(tables)


def best_level(cases: Sequence[Case], score: Model) -> float:
    """Return the level whose cuts cover the annotators' segments best."""
    trees = [merge_graph(case.graph, case.areas, score) for case in cases]
    coverings = []
    for level in bsds.LEVELS:
        scores = [
            score_cut(tree.cut(level), case.overlaps)
            for tree, case in zip(trees, cases, strict=True)
        ]
        covering, *_ = bsds.summary(scores)
        coverings.append(covering)
    smoothed = np.convolve(coverings, LEVEL_SMOOTHING, "same")
    return bsds.LEVELS[smoothed.argmax()]


def fit_merging(cases: Sequence[Case]) -> Model:
    """Return the score's two layers. `cases` are in the order of `with_variants`."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    score = first_score()
    all_features = []
    all_shares = []
    for _ in range(ROUNDS):
        for case in cases:
            features, shares = labeled_pairs(case, score, random)
            all_features.append(features)
            all_shares.append(shares)
        score = fit_score(np.concatenate(all_features), np.concatenate(all_shares))

    originals = cases[::2]
    level = best_level(originals, score)
    score["second"][-1] -= np.log(level / (1 - level))  # Moves that level to 0.5.
    return score


def main(folder: str) -> None:
    """Fit both networks, and replace the packaged model."""
    photos = bsds.read_split(Path(folder) / "train")
    stored = {name: weights.astype(np.float16) for name, weights in fit_network(photos).items()}
    # The score is fitted on what the network gives after that rounding.
    network = {name: np.ascontiguousarray(weights, np.float32) for name, weights in stored.items()}
    cases = [make_case(pixels, truths, network) for pixels, truths in with_variants(photos)]
    score = fit_merging(cases)
    np.savez(MODEL_PATH, **stored, **score)
    print(f"wrote {MODEL_PATH}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])
