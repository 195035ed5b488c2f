"""Slow, obvious versions of mean shift on images, written from the paper."""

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


def regions(modes, valid, spatial_radius, min_size):
    """Label (row, column, coordinate) modes, which are in radii."""
    height, width = valid.shape
    weights = np.ones(modes.shape[2])
    weights[:2] = (spatial_radius / max(spatial_radius, 4)) ** 2 / 4
    edges = []
    for a in np.ndindex(height, width):
        for b in ((a[0], a[1] + 1), (a[0] + 1, a[1])):
            if b[0] < height and b[1] < width and valid[a] and valid[b]:
                edges.append((weights @ (modes[a] - modes[b]) ** 2, len(edges), a, b))
    labels = np.arange(1, valid.size + 1).reshape(valid.shape) * valid
    for distance, _, a, b in sorted(edges):
        sides = labels == labels[a], labels == labels[b]
        if distance < 1 / 24 or min(side.sum() for side in sides) < min_size:
            labels[sides[0] | sides[1]] = min(labels[a], labels[b])
    return np.searchsorted(np.unique(np.append(labels, 0)), labels)
