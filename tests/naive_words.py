"""Slow, obvious versions of what `meanshift_cli.words` computes, and planted data."""

import numpy as np
from scipy.ndimage import laplace
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax

DIRECTIONS = np.array([(1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1), (-1, 0)])
ANGLES = np.arctan2(DIRECTIONS[:, 1], DIRECTIONS[:, 0])
UNITS = DIRECTIONS / np.hypot(*DIRECTIONS.T)[:, None]


def orientation_bins(gray):
    """Write each pixel's gradient as a sum along the two directions on either side of it."""
    gy, gx = np.gradient(gray / 255)
    gradients = np.stack([gx, gy], axis=-1)
    points_down = (gy < 0) | ((gy == 0) & (gx < 0))
    gradients[points_down] *= -1  # Orientations have no sign.
    angles = np.arctan2(abs(gradients[..., 1]), gradients[..., 0])
    sectors = np.minimum(np.searchsorted(ANGLES, angles, "right") - 1, 7)

    bins = np.zeros((*gray.shape, 8))
    for k in range(8):
        inside = sectors == k
        along_first, along_next = np.linalg.solve(UNITS[k : k + 2].T, gradients[inside].T)
        bins[inside, k] = along_first
        bins[inside, (k + 1) % 8] = along_next
    return bins


def halved(gray):
    height, width = (side // 2 for side in gray.shape)
    blocks = gray[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    return (blocks.sum(axis=(1, 3)) + 2) // 4


def square_mean(values, top, left, side, shrink=1):
    """Average a square, given in full-size pixels, of an image that is `shrink` times smaller."""
    top, left, side = top // shrink, left // shrink, side // shrink
    return values[top : top + side, left : left + side].mean(axis=(0, 1))


def gradient_descriptors(gray, size, stride):
    margin = 4 * (size // 4 + 3)
    full = np.pad(gray, margin, "edge").astype(int)
    half = halved(full)
    quarter = halved(half)
    full_orientations = orientation_bins(full)
    half_orientations = orientation_bins(half)
    full_laplacian = np.abs(laplace(full)) / 4 / 255
    half_laplacian = np.abs(laplace(half)) / 4 / 255
    quarter_gradient = np.abs(np.gradient(quarter / 255)).sum(axis=0)

    def describe(y, x):
        surround = y - size, x - size, 3 * size
        h = np.r_[
            square_mean(full_orientations, y, x, size),
            0.7 * square_mean(half_orientations, *surround, shrink=2),
            2 * square_mean(full_laplacian, y, x, size),
            square_mean(half_laplacian, *surround, shrink=2),
            0.4 * square_mean(quarter_gradient, *surround, shrink=4),
            0.004,
        ]
        return 0.9 * h / h.sum() + 0.1 / 20

    ys, xs = (range(margin, margin + side - size + 1, stride) for side in gray.shape)
    return np.array([[describe(y, x) for x in xs] for y in ys])


def color_bins(patch):
    """Peel each color into corners of the cube: white, a secondary, a primary and black."""
    h = np.zeros(8)
    for color in patch.reshape(-1, 3).astype(int):
        low, middle, high = np.argsort(color)
        h[:2] += 255 - color[high], color[low]
        h[2 + 2 * high] += 3 * (color[high] - color[middle])
        h[3 + 2 * low] += 3 * (color[middle] - color[low])
    return 0.9 * h / h.sum() + 0.1 / 8


def pixel_posteriors(anchor, windows, sigma):
    """P(j|s), as (y, x, window)."""
    likelihoods = np.exp(-np.square(windows - anchor.astype(float)).sum(axis=3) / (2 * sigma**2))
    return np.moveaxis(likelihoods / likelihoods.sum(axis=0), 0, 2)


def patch_shares(anchors, parts, sigma, windows):
    """P(t|X_j), as (window, anchor, part)."""
    shares = np.zeros((len(windows), len(anchors), parts.max() + 1))
    for a, anchor in enumerate(anchors.astype(float)):
        for part in np.unique(parts[a]):
            inside = parts[a] == part
            distances = np.square(windows[:, inside] - anchor[inside]).sum(axis=2).mean(axis=1)
            likelihoods = np.exp(-distances / (2 * sigma**2))
            shares[:, a, part] = inside.sum() * likelihoods / likelihoods.sum()
    return shares / shares.sum(axis=(1, 2), keepdims=True)


def contexts(bags):
    """The mean over images of each word's context, given that word."""
    words = bags.shape[1]
    rows = np.zeros((words, words + 1))
    for word in range(words):
        for bag in bags:
            context = np.r_[bag, bag[word]]
            context[word] = 0
            rows[word] += bag[word] * context / bags[:, word].sum()
    return rows


def reassigned(rows, labels, weights):
    """Take one step of information k-means: weighted geometric means, then the nearest of them."""
    centers = []
    for label in range(labels.max() + 1):
        members = labels == label
        centers.append(softmax(np.average(np.log(rows[members]), 0, weights[members])))
    return np.argmin([rel_entr(center, rows).sum(axis=1) for center in centers], axis=0)


def averaged_with_neighbors(bags, n_neighbors, n_axes):
    """Average each bag with those nearest in angle, along half-whitened principal axes of √P."""
    roots = np.sqrt(bags)
    scores, singular_values, _ = np.linalg.svd(roots - roots.mean(axis=0), full_matrices=False)
    positions = (scores * np.sqrt(singular_values))[:, :n_axes]
    neighbors = np.argsort(cdist(positions, positions, "cosine"), axis=1)[:, :n_neighbors]
    return bags[neighbors].mean(axis=1)


def search_distances(bags, layouts, query_bags, query_layout):
    """The least Hellinger distance from the query's bags, scaled down for a like layout."""
    hellinger = cdist(np.sqrt(bags), np.sqrt(query_bags)).min(axis=1) / np.sqrt(2)
    correlations = np.array([np.corrcoef(layout, query_layout)[0, 1] for layout in layouts])
    layout_distances = np.sqrt(2 - 2 * correlations)
    return hellinger * np.clip(layout_distances / 0.7, 0.02, 1)


def planted_windows(count, noise, textured=False, seed=0):
    """Windows of four fixed parts, each in one of three looks. Return them, parts and looks."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:32, :32]
    parts = (y + x > 22).astype(int) + (x > y + 9)  # Two lines make parts 0 to 2,
    parts[np.hypot(y - 16, x - 14) < 9] = 3  # and a disk lies on top.
    corners = np.array([(60, 60, 190), (190, 60, 60), (60, 190, 60)])
    shifts = random.integers(3, size=parts.shape if textured else (1, 1))
    looks = random.integers(3, size=(count, 4))
    windows = corners[(looks[:, parts] + shifts) % 3] + random.normal(0, noise, (count, 32, 32, 3))
    return windows.clip(0, 255).astype(np.uint8), parts, looks


def stripes(angle, seed, shape=(64, 80), period=7):
    """A noisy gray grating."""
    random = np.random.default_rng(seed)
    y, x = np.indices(shape)
    phase = (x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / period + random.uniform(0, 6)
    return (128 + 70 * np.sin(phase) + random.normal(0, 8, shape)).clip(0, 255).astype(np.uint8)
