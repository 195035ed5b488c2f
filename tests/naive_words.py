"""Slow, obvious versions of the descriptors, random support and contexts, and planted data."""

import numpy as np
from scipy.ndimage import laplace

DIRECTIONS = np.array([(1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1), (-1, 0)])
ANGLES = np.arctan2(DIRECTIONS[:, 1], DIRECTIONS[:, 0])
UNITS = DIRECTIONS / np.hypot(*DIRECTIONS.T)[:, None]


def orientation_bins(gray):
    """Write each pixel's gradient as a sum along the two directions on either side of it."""
    g = np.stack(np.gradient(gray / 255)[::-1], axis=-1)
    g[(g[..., 1] < 0) | ((g[..., 1] == 0) & (g[..., 0] < 0))] *= -1
    angles = np.arctan2(abs(g[..., 1]), g[..., 0])
    sectors = np.minimum(np.searchsorted(ANGLES, angles, "right") - 1, 7)
    bins = np.zeros((*gray.shape, 8))
    for k in range(8):
        inside = sectors == k
        bins[inside, k], bins[inside, (k + 1) % 8] = np.linalg.solve(
            UNITS[k : k + 2].T, g[inside].T
        )
    return bins


def halved(gray):
    height, width = (side // 2 for side in gray.shape)
    return (gray[: 2 * height, : 2 * width].reshape(height, 2, width, 2).sum((1, 3)) + 2) // 4


def gradient_descriptors(gray, size, stride):
    margin = 4 * (size // 4 + 3)
    full = np.pad(gray, margin, "edge").astype(int)
    half = halved(full)
    fine, coarse = orientation_bins(full), orientation_bins(half)
    rough, rough_half = (np.abs(laplace(image)) / 4 / 255 for image in (full, half))
    slopes = np.abs(np.gradient(halved(half) / 255)).sum(axis=0)

    def describe(y, x):
        def mean(values, shrink):
            top, left, side = (y, x, size) if shrink == 1 else (y - size, x - size, 3 * size)
            return values[top // shrink :, left // shrink :][
                : side // shrink, : side // shrink
            ].mean((0, 1))

        rest = 2 * mean(rough, 1), mean(rough_half, 2), 0.4 * mean(slopes, 4), 0.004
        h = np.r_[mean(fine, 1), 0.7 * mean(coarse, 2), rest]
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


def planted_windows(count, noise, textured=False, seed=0):
    """Windows of four fixed parts, each in one of three looks. Return them, parts and looks."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:32, :32]
    parts = np.where(np.hypot(y - 16, x - 14) < 9, 3, (y + x > 22).astype(int) + (x > y + 9))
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
