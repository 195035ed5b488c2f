"""Information k-means as Appert and Catoni (2018) write it: slow, and with every matrix held."""

import numpy as np
from scipy.ndimage import convolve, shift
from scipy.stats import norm


def divergence(centers, rows, model):
    """Return K(center, row), one line per row."""
    if model == "gaussian":
        return ((rows[:, None] - centers) ** 2).sum(axis=2) / 2
    return (centers * np.log(centers / rows[:, None])).sum(axis=2)


def geometric_mean(rows, weights):
    """Return the center Q and its normalizing constant Z."""
    product = np.prod(rows ** (weights / weights.sum())[:, None], axis=0)
    return product / product.sum(), product.sum()


def center(rows, weights, model):
    if model == "gaussian":
        return np.average(rows, axis=0, weights=weights)
    return geometric_mean(rows, weights)[0]


def lloyd(rows, weights, centers, model, steps):
    for _ in range(steps):
        labels = divergence(centers, rows, model).argmin(axis=1)
        members = [labels == j for j in range(len(centers))]
        centers = np.array([center(rows[at], weights[at], model) for at in members])
    return divergence(centers, rows, model).argmin(axis=1), centers


def divergences_from_own_center(rows, model):
    own_center = center(rows, np.ones(len(rows)), model)
    return divergence(own_center[None], rows, model)


def cluster_loss(rows, model):
    return divergences_from_own_center(rows, model).mean()


def split(rows, eta, model):
    """Shed the worst row, one at a time, until the cluster's loss is at most `eta`."""
    labels = np.zeros(len(rows), int)
    label = 0
    while (labels == label).any():
        while cluster_loss(rows[labels == label], model) > eta:
            members = np.flatnonzero(labels == label)
            worst = divergences_from_own_center(rows[members], model).argmax()
            labels[members[worst]] = label + 1
        label += 1
    return labels


def bound(rows, centers, beta, gamma, lam, grid_size, epsilon):
    """The bound for histograms at one triple (β, γ, λ)."""
    n, d = rows.shape
    k = len(centers)
    w = np.column_stack([np.log(d * rows), np.ones(n)])
    theta = np.array([[*-q, q @ np.log(d * q)] for q in centers])
    size = np.linalg.norm(w, axis=1)
    costs = divergence(centers, rows, "histogram")
    t = lam**2 * size.max() ** 2 / (2 * beta)
    b = np.expm1(min(t, 500)) / t
    total = 0
    s = 0
    for i in range(k):
        pairs = np.delete(theta, i, axis=0) - theta[i]
        h = norm.cdf(beta**0.5 * (gamma + w @ pairs.T / size[:, None])).prod(axis=1)
        cost = costs[:, i]
        total += np.mean(h * (cost + lam * cost**2 / 2 + lam * b * size**2 / (2 * beta)))
        s += theta[i] @ theta[i] + (pairs**2).sum()
    total += (beta * s / 2 + k * np.log(k * grid_size / epsilon)) / (n * lam)
    return total / norm.cdf(gamma * beta**0.5) ** (k - 1)


def mixture(count, bins=8, clusters=4, seed=0, sharpness=40):
    """Return distributions scattered about a few others, and which one each came from."""
    random = np.random.default_rng(seed)
    truth = random.integers(clusters, size=count)
    rows = random.gamma(1 + sharpness * random.dirichlet(np.ones(bins), clusters)[truth])
    return rows / rows.sum(axis=1, keepdims=True), truth


def around(grid, y, x, reach):
    """Return the square of a grid within `reach` of (y, x), as far as the grid goes."""
    return grid[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]


def shares_around(cells, y, x, reach):
    counts = around(cells, y, x, reach).sum(axis=(0, 1))
    return counts / counts.sum()


def boundary_weights(cells):
    """Return the weight of each cell's window in the fit."""
    height, width, _ = cells.shape

    def roots(y, x):
        return np.sqrt(shares_around(cells, np.clip(y, 0, height - 1), np.clip(x, 0, width - 1), 4))

    change = np.zeros((height, width))
    for y, x in np.ndindex(height, width):
        change[y, x] += ((roots(y - 4, x) - roots(y + 4, x)) ** 2).sum()
        change[y, x] += ((roots(y, x - 4) - roots(y, x + 4)) ** 2).sum()
    return 1 / (1 + (change / max(np.median(change), 0.05)) ** 2)


def pixel_scores(cells, colors, color_sharing, smoothing, centers):
    """Return each cluster's score as (row, column, cluster), where a cell is a single pixel."""
    window_labels = np.zeros(colors.shape, int)
    for y, x in np.ndindex(colors.shape):
        shares = shares_around(cells, y, x, 4)
        smoothed = (1 - smoothing.amount) * shares + smoothing.amount * smoothing.mean
        window_labels[y, x] = divergence(centers, smoothed[None], "histogram").argmin()

    scores = np.full((*colors.shape, len(centers)), -np.inf)
    for y, x, cluster in np.ndindex(scores.shape):
        votes = (around(window_labels, y, x, 4) == cluster).sum()
        if votes:
            logs = np.log(centers[cluster])
            of_cells = shares_around(cells, y, x, 1) @ logs
            of_colors = color_sharing[around(colors, y, x, 1)] @ logs[: len(color_sharing)]
            scores[y, x, cluster] = np.log(votes) + 4 * of_cells + of_colors.sum() / 9
    return scores


def texture_responses(image):
    """Return (row, column, 15) responses. Beyond the image's edge, its last pixel repeats."""
    planes = []
    for step in (1, 2, 4):
        for down, across in [(1, 0), (0, 1), (1, 1), (1, -1)]:
            offset = step * np.array([down, across])
            ends = [shift(image, side * offset, order=0, mode="nearest") for side in (1, -1)]
            planes.append(np.abs(ends[0] - ends[1]))
        taps = np.zeros(2 * step + 1)
        taps[::step] = 0.25, 0.5, 0.25
        blurred = convolve(image, np.outer(taps, taps), mode="nearest")
        planes.append(4 * (image - blurred))
        image = blurred
    responses = np.dstack(planes)
    contrast = np.sqrt((responses**2).mean(axis=2, keepdims=True))
    return responses / contrast * np.log(1 + contrast / 3)
