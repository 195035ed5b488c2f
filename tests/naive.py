"""Slow, obvious versions of mean shift on images and of the joining of regions."""

from collections import Counter, defaultdict

import numpy as np


def climb(bands, spatial_radius, range_radius, pixels, tolerance=0.05, steps=100):
    """Return the modes that some (row, column) pixels reach, in radii."""
    rows, columns = np.indices(bands.shape[:2]) / spatial_radius
    grid = np.dstack([rows, columns, bands.astype(float) / range_radius])
    points, modes = grid.reshape(-1, grid.shape[2]), []
    for row, column in pixels:
        y = grid[row, column]
        for _ in range(steps):
            shift = points[((points - y) ** 2).sum(1) < 1].mean(0) - y
            y = y + shift
            if np.linalg.norm(shift) < tolerance:
                break
        modes.append(y)
    return np.array(modes)


def sharpen(modes, valid):
    """Share out blended pixels along rows. Modes are (row, column, coordinate), in radii."""
    moves = []
    for row, column in np.ndindex(len(modes), max(modes.shape[1] - 8, 0)):
        colors = modes[row, column : column + 9, 2:]
        apart = np.linalg.norm(colors[:, None] - colors, axis=2)
        contrast = apart[1, 7]
        flat_sides = max(apart[0, 1], apart[7, 8]) < 0.1 * contrast
        on_slope = min(apart[4, 3], apart[4, 5]) > 0.02 * contrast
        blends = (apart[1, 2:7] + apart[7, 2:7] < 1.15 * contrast).all()
        known = valid[row, column : column + 9].all()
        if known and contrast > 2 and flat_sides and on_slope and blends:
            moves.append((row, column + 4, 3 if apart[4, 7] < apart[4, 1] else -3))
    for row, column, way in moves:
        modes[row, min(column, column + way) : max(column, column + way) + 1] = modes[
            row, column + way
        ]


def borders(labels):
    """Return the length of the border between each ordered pair of regions."""
    lengths = Counter()
    for a, b in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        pairs = zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)
        for pair in pairs:
            if pair[0] != pair[1] and 0 not in pair:
                lengths.update([pair, pair[::-1]])
    return lengths


def pieces(modes, valid, spatial_radius):
    """Label what close modes connect within a lattice cell, each piece by its first pixel."""
    height, width = valid.shape
    weights = np.ones(modes.shape[2])
    weights[:2] = (spatial_radius / max(spatial_radius, 8)) ** 2
    per_cell = np.sqrt(max((modes.shape[2] - 2) / 3, 1)) / (25 / 32)
    cells = np.rint(modes[..., 2:].astype(np.float32) * np.float32(per_cell))
    labels = np.arange(1, valid.size + 1).reshape(valid.shape) * valid
    for a in np.ndindex(height, width):
        for b in ((a[0], a[1] + 1), (a[0] + 1, a[1])):
            if b[0] < height and b[1] < width and valid[a] and valid[b]:
                close = weights @ (modes[a] - modes[b]) ** 2 < 1 / 24
                if close and (cells[a] == cells[b]).all():
                    labels[labels == max(labels[a], labels[b])] = min(labels[a], labels[b])
    return labels


def compare(colors, a, b):
    """Return the distance between the means under two masks, and their harmonic size."""
    distance = np.linalg.norm(colors[a].mean(axis=0) - colors[b].mean(axis=0))
    return distance, a.sum() * b.sum() / (a.sum() + b.sum())


def settle(labels, colors, min_size):
    """Let each region join its best neighbor, in rounds, while it is small or the two are alike."""

    def may_join(a, b):
        distance, harmonic = compare(colors, a, b)
        return a.sum() < min_size or distance < np.clip(0.54 * (50 / harmonic) ** 0.25, 0.15, 0.64)

    while True:
        offers, before = defaultdict(list), labels.copy()
        for (a, b), length in borders(labels).items():
            if may_join(labels == a, labels == b):
                distance, harmonic = compare(colors, labels == a, labels == b)
                offers[a].append((distance * harmonic / np.sqrt(length), b))
        for region in sorted(offers):
            a, b = (labels[before == old][0] for old in (region, min(offers[region])[1]))
            if a != b and may_join(labels == a, labels == b):
                labels[labels == max(a, b)] = min(a, b)
        if not offers:
            return labels


def regions(modes, valid, spatial_radius, min_size):
    """Label the modes of one block, up to the removal of slivers."""
    modes = modes.copy()
    sharpen(modes, valid)
    sharpen(modes.swapaxes(0, 1), valid.T)
    labels = settle(pieces(modes, valid, spatial_radius), modes[..., 2:], min_size)
    return np.searchsorted(np.unique(np.append(labels, 0)), labels)


def ward_cuts(labels, colors):
    """Join the cheapest pair of neighbors until one is left. Yield each cost and the labels."""
    labels = labels.copy()
    while lengths := borders(labels):
        costs = []
        for (a, b), length in lengths.items():
            distance, harmonic = compare(colors, labels == a, labels == b)
            width = np.sqrt(harmonic)
            costs.append((distance * width * (4 * width / length) ** (1 / 8), a, b))
        cost, a, b = min(costs)
        labels[labels == b] = a
        yield cost, labels.copy()
