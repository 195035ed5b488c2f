"""Choose the windows that a fit sees, and go from the clusters of windows to those of pixels.

Each cell has a window, which is centered on it.
"""

import numpy as np

from meanshift_cli.clustering.kmeans.fit import assign
from meanshift_cli.clustering.kmeans.smoothing import Smoothing
from meanshift_cli.clustering.kmeans.surroundings import (
    CELLS_ACROSS,
    CellCounts,
    sample_positions,
    window_sums,
)
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.resize import Resampling, resize
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers

WINDOW_REACH = CELLS_ACROSS // 2  # From a window's middle cell to its last one.
MIN_USUAL_CHANGE = 0.05  # In an image of flat colors the median change is 0. Tuned.

NEAR_SIDE = 3  # A cell's close surroundings are this many cells wide, and a pixel's so many pixels.
NEAR_EVIDENCE = 4.0  # The weight of the cells next to a pixel, against the windows' vote. Tuned.
NO_VOTE_SCORE = -100  # In place of log 0, which could not be interpolated.
TINY_VOTE = 1e-9  # It keeps the logarithm from warning where there is no vote.

Area = tuple[slice, slice]  # Some rows and columns.


def sample_windows(cells: Array, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Choose windows for the fit.

    Parameters
    ----------
    cells : (cell row, cell column, bin) array
    size : int
        The most windows to return. Each is centered on a cell that has data.
    random : Generator

    Returns
    -------
    counts : (window, bin) array
    weights : (window,) array
    """
    windows = window_sums(cells)
    has_data: Array = np.any(cells, axis=2)
    if not has_data.any():
        return np.empty((0, cells.shape[2]), cells.dtype), np.empty(0)
    rows, columns = sample_positions(has_data, size, random)
    return windows[rows, columns], _boundary_weights(windows, rows, columns)


def _boundary_weights(windows: Array, rows: Array, columns: Array) -> Array:
    """Give windows across a boundary little weight, or their mixtures would become clusters.

    The change across a window is the squared distance in √P between the windows at its top and
    bottom, plus that between those at its sides. The weight is 1 / (1 + (change / usual)²).
    """
    height, width, _ = windows.shape

    def root_shares(down: int, across: int) -> Array:
        moved_rows = (rows + down).clip(0, height - 1)
        moved_columns = (columns + across).clip(0, width - 1)
        counts = windows[moved_rows, moved_columns]  # Never empty: it still covers the middle cell.
        return np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    vertical = root_shares(-WINDOW_REACH, 0) - root_shares(WINDOW_REACH, 0)
    horizontal = root_shares(0, -WINDOW_REACH) - root_shares(0, WINDOW_REACH)
    change = np.square([vertical, horizontal]).sum(axis=(0, 2), dtype=float)
    usual_change = max(np.median(change), MIN_USUAL_CHANGE)
    return 1 / (1 + np.square(change / usual_change))


def label_pixels(
    counts: CellCounts, color_sharing: Array, smoothing: Smoothing, centers: Array, workers: Workers
) -> Array:
    """Give each pixel a cluster.

    Each window goes to its nearest center. A window blurs boundaries, so a pixel then chooses among
    the clusters of the windows that cover it, by their vote and by how well each explains the
    cells next to the pixel and the colors of the pixels next to it.

    Parameters
    ----------
    counts : CellCounts
    color_sharing : (color, color) array
        The codebook's.
    smoothing : Smoothing
    centers : (cluster, bin) array
        With only the bins that `smoothing` keeps.
    workers : Workers

    Returns
    -------
    (row, column) array of uint16
        Clusters from 1, and 0 for no data.
    """
    window_labels = _label_windows(counts.cells, smoothing, centers, workers)
    clusters_present = np.unique(window_labels[window_labels > 0]).tolist()

    near_shares = window_sums(counts.cells, NEAR_SIDE)
    near_shares /= np.maximum(near_shares.sum(axis=2, keepdims=True), 1)
    log_centers = np.zeros((len(centers), counts.cells.shape[2]), np.float32)
    log_centers[:, smoothing.kept_columns] = np.log(centers)  # A dropped bin favors no cluster.

    labels: Array = np.zeros(counts.valid.shape, np.uint16)
    best_scores = np.full(counts.valid.shape, -np.inf, np.float32)
    for label in clusters_present:
        log_center = log_centers[label - 1]
        is_member = window_labels == label
        # Votes reach as far as a window does, and interpolation one cell more.
        cell_area = _bounding_box(is_member, margin=WINDOW_REACH + 1)
        area = _in_pixels(cell_area, counts.cell_side)

        scores = _color_scores(counts, area, color_sharing, log_center)
        cell_scores = _cell_scores(is_member[cell_area], near_shares[cell_area], log_center)
        scores = scores + _enlarge(
            cell_scores, counts.cell_side, scores.shape, Resampling.LINEAR, workers
        )
        np.putmask(labels[area], scores > best_scores[area], label)
        np.maximum(best_scores[area], scores, out=best_scores[area])

    labels *= counts.valid
    _restore_lost_clusters(labels, window_labels, clusters_present, counts, workers)
    return labels


def _label_windows(cells: Array, smoothing: Smoothing, centers: Array, workers: Workers) -> Array:
    """Return the nearest center to each cell's window, from 1, and 0 for a cell without data."""
    height, width, n_bins = cells.shape
    histograms = smoothing.apply(window_sums(cells).reshape(-1, n_bins), workers)
    labels = assign(histograms, centers, "histogram", workers).reshape(height, width) + 1
    return np.where(cells.any(axis=2), labels, 0)


def _cell_scores(is_member: Array, near_shares: Array, log_center: Array) -> Array:
    """Score one cluster Q at each cell: log(votes) + NEAR_EVIDENCE Σ P log Q.

    The votes are the cluster's windows that cover the cell, and P the shares in the cells near it.
    """
    votes = window_sums(is_member.astype(np.float32))
    log_likelihood = np.einsum("ijk,k->ij", near_shares, log_center)
    scores = np.log(votes + TINY_VOTE) + NEAR_EVIDENCE * log_likelihood
    return np.where(votes > 0, scores, NO_VOTE_SCORE).astype(np.float32)


def _color_scores(counts: CellCounts, area: Area, color_sharing: Array, log_center: Array) -> Array:
    """Score one cluster Q at each pixel of `area`: the mean log Q of the colors next to it."""
    n_colors = len(color_sharing)
    score_of_color = (color_sharing / NEAR_SIDE**2) @ log_center[:n_colors]
    scores = score_of_color[counts.pixel_colors[area]]
    scores[~counts.valid[area]] = 0
    return window_sums(scores, NEAR_SIDE)


def _restore_lost_clusters(
    labels: Array, window_labels: Array, clusters: list[int], counts: CellCounts, workers: Workers
) -> None:
    """Give each of `clusters` that has no pixel in `labels` the cells of its windows.

    That may take the last pixels of another. But cells that are given back are never taken again,
    so the loop ends.
    """
    while True:
        with_pixels = np.flatnonzero(np.bincount(labels.ravel()))
        lost = np.setdiff1d(clusters, with_pixels)
        if not len(lost):
            return
        by_cell = _enlarge(
            window_labels, counts.cell_side, labels.shape, Resampling.NEAREST, workers
        )
        is_restored = np.isin(by_cell, lost) & counts.valid
        labels[is_restored] = by_cell[is_restored]


def _enlarge(
    cells: Array, cell_side: int, shape: tuple[int, ...], method: Resampling, workers: Workers
) -> Array:
    """Turn a value for each cell into one for each pixel. The last cells may reach past `shape`."""
    n_rows, n_columns = cells.shape
    height, width = shape
    covered = (n_rows * cell_side, n_columns * cell_side)
    return resize(cells, covered, method, window=Box(0, 0, height, width), workers=workers).values


def _bounding_box(mask: Array, margin: int) -> Area:
    """Return the area in which `mask` holds, with `margin` more on each side."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    return (
        slice(max(rows[0] - margin, 0), rows[-1] + margin + 1),
        slice(max(columns[0] - margin, 0), columns[-1] + margin + 1),
    )


def _in_pixels(cell_area: Area, cell_side: int) -> Area:
    rows, columns = cell_area
    return (
        slice(rows.start * cell_side, rows.stop * cell_side),
        slice(columns.start * cell_side, columns.stop * cell_side),
    )
