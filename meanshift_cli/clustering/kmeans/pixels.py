"""From the clusters of windows to the clusters of pixels."""

import numpy as np

from meanshift_cli.clustering.kmeans.fit import assign
from meanshift_cli.clustering.kmeans.smoothing import Smoothing
from meanshift_cli.clustering.kmeans.surroundings import CELLS_ACROSS, Tally, window_sums
from meanshift_cli.imaging.raster import Box
from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array

NEAR_EVIDENCE = 4.0  # The weight of the cells next to a pixel, against the windows' vote.


def sample_windows(cells: Array, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the counts of up to `size` windows, and their weights in the fit.

    A window across a boundary weighs little, or the mixtures there would become clusters.
    """
    windows = window_sums(cells)
    spots = np.flatnonzero(cells.any(axis=2))
    if not len(spots):
        return windows[0, :0], np.empty(0)
    chosen = np.sort(random.choice(spots, min(size, len(spots)), replace=False))
    y, x = np.divmod(chosen, cells.shape[1])

    def roots(down: int, across: int) -> Array:
        rows, columns = (y + down).clip(0, len(cells) - 1), (x + across).clip(0, cells.shape[1] - 1)
        counts = windows[rows, columns]  # Never empty: the window still covers the chosen cell.
        return np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    half = CELLS_ACROSS // 2
    sides = roots(-half, 0) - roots(half, 0), roots(0, -half) - roots(0, half)
    change = np.square(sides).sum(axis=(0, 2), dtype=float)
    return windows[y, x], 1 / (1 + np.square(change / max(np.median(change), 0.05)))


def label_pixels(tally: Tally, likeness: Array, smoothing: Smoothing, centers: Array) -> Array:
    """Return clusters from 1, and 0 for no data.

    Each window goes to its nearest center. A window blurs boundaries, so a pixel then chooses among
    the clusters of the windows that cover it, by their vote and by how well each explains the
    cells next to the pixel and the pixel's own color.
    """
    colors, cells, valid, side = tally
    windows = smoothing.apply(window_sums(cells).reshape(-1, cells.shape[2]))
    coarse = np.where(cells.any(axis=2), assign(windows, centers).reshape(cells.shape[:2]) + 1, 0)
    near = window_sums(cells, 3)
    near /= np.maximum(near.sum(axis=2, keepdims=True), 1)
    logs = np.zeros((len(centers), cells.shape[2]), np.float32)
    logs[:, smoothing.mean > 0] = np.log(centers)

    labels: Array = np.zeros(colors.shape, np.uint16)
    best = np.full(colors.shape, -np.inf, np.float32)
    present = np.unique(coarse[coarse > 0]).tolist()
    for label in present:
        box = _box(coarse == label, CELLS_ACROSS // 2 + 1)
        votes = window_sums((coarse[box] == label).astype(np.float32))
        evidence = np.einsum("ijk,k->ij", near[box], logs[label - 1])
        score = np.where(votes > 0, np.log(votes + 1e-9) + NEAR_EVIDENCE * evidence, -100)
        at = tuple(slice(part.start * side, part.stop * side) for part in box)
        own = (likeness / 9 @ logs[label - 1, : len(likeness)])[colors[at]]
        own[~valid[at]] = 0
        total = window_sums(own, 3) + _in_pixels(
            score.astype(np.float32), side, own.shape, Resampling.LINEAR
        )
        np.putmask(labels[at], total > best[at], label)
        np.maximum(best[at], total, out=best[at])
    labels *= valid
    # A cluster that lost every pixel gets its cells back, and then keeps them.
    while lost := np.setdiff1d(present, np.flatnonzero(np.bincount(labels.ravel()))).tolist():
        plain = _in_pixels(coarse, side, labels.shape, Resampling.NEAREST)
        np.copyto(labels, plain, "unsafe", np.isin(plain, lost) & valid)
    return labels


def _in_pixels(cells: Array, side: int, shape: tuple[int, ...], method: Resampling) -> Array:
    """Enlarge cells of `side` pixels. The last ones may reach past `shape`."""
    covered = cells.shape[0] * side, cells.shape[1] * side
    return resize(cells, covered, method, window=Box(0, 0, *shape)).values


def _box(mask: Array, margin: int) -> tuple[slice, ...]:
    spots = (np.flatnonzero(mask.any(axis=other)) for other in (1, 0))
    return tuple(slice(max(at[0] - margin, 0), at[-1] + margin + 1) for at in spots)
