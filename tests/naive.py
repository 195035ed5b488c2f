"""Slow, obvious versions of mean shift on images and of the joining of regions.

`modes` are (row, column, coordinate), in radii: a row, a column, and then the bands. The numbers
are those of docs/methods.md, written out so that a change to the package's constants is noticed.
"""

from collections import Counter, defaultdict

import numpy as np


def joint_space(bands, spatial_radius, range_radius):
    """Return each pixel as a point, in radii."""
    rows, columns = np.indices(bands.shape[:2]) / spatial_radius
    return np.dstack([rows, columns, bands.astype(float) / range_radius])


def distance_to_segment(point, start, end):
    path = end - start
    share = (point - start) @ path / max(path @ path, 1e-12)
    return np.linalg.norm(start + np.clip(share, 0, 1) * path - point)


def climb(points, y, guide_path=None, grain=1e-12):
    """Return the mode that y reaches among `points`, or the end of a path that it comes near.

    Steps are rounded to multiples of `grain`, which may have a value for each coordinate.
    """
    for _ in range(100):
        in_ball = ((points - y) ** 2).sum(axis=1) < 1
        shift = points[in_ball].mean(axis=0) - y
        shift = np.rint(shift / grain) * grain
        y = y + shift
        if np.linalg.norm(shift) < 0.05:
            break
        if guide_path and distance_to_segment(y, *guide_path) < 0.15:
            return guide_path[1]
    return y


def exact_modes(grid, pixels):
    """Return the modes that some (row, column) pixels reach when each climbs all the way."""
    points = grid.reshape(-1, grid.shape[2])
    return np.array([climb(points, grid[row, column]) for row, column in pixels])


def earlier_neighbors(row, column, spacing):
    """Return the two pairs of pixels that one lies midway between, or none for an anchor."""
    if row % spacing == column % spacing == 0:
        return []
    step = 1
    while row % (2 * step) == column % (2 * step) == 0:
        step *= 2
    is_diagonal = row % (2 * step) and column % (2 * step)
    offsets = [(step, step), (step, -step)] if is_diagonal else [(0, step), (step, 0)]
    return [((row + y, column + x), (row - y, column - x)) for y, x in offsets]


def mode_from_neighbors(grid, valid, modes, pixel, spacing, grain):
    """Return one pixel's mode, given the `modes` of those before it, and how it was found."""
    present = set(map(tuple, np.argwhere(valid)))
    pairs = earlier_neighbors(*pixel, spacing)
    x = grid[pixel][2:]

    def doubt(pair):
        a, b = pair
        disagreement = ((modes[a][2:] - modes[b][2:]) ** 2).sum()
        return 4 * disagreement + max(0, (x - grid[a][2:]) @ (x - grid[b][2:]))

    sure = [pair for pair in pairs if present.issuperset(pair) and doubt(pair) < 0.5**2]
    if sure:
        a, b = min(sure, key=doubt)
        return (modes[a] + modes[b]) / 2, "interpolated"
    neighbors = [each for pair in pairs for each in pair if each in present]
    if not neighbors:
        return climb(grid[valid], grid[pixel], None, grain), "climbed"
    guide = min(neighbors, key=lambda each: ((grid[each][2:] - x) ** 2).sum())
    mode = climb(grid[valid], grid[pixel], (grid[guide], modes[guide]), grain)
    return mode, "joined" if np.array_equal(mode, modes[guide]) else "climbed"


def nearer_side(colors):
    """Return -3 or 3 if the middle one of nine colors is blended from those sides, and else 0."""
    before, middle, after = 1, 4, 7
    distances = np.linalg.norm(colors[:, None] - colors, axis=2)
    contrast = distances[before, after]
    has_flat_sides = max(distances[before, 0], distances[after, 8]) < 0.1 * contrast
    is_on_slope = min(distances[middle, 3], distances[middle, 5]) > 0.02 * contrast
    detours = (distances[before] + distances[after])[before + 1 : after]
    are_blends = (detours < 1.15 * contrast).all()
    if not (contrast > 2 and has_flat_sides and is_on_slope and are_blends):
        return 0
    return 3 if distances[middle, after] < distances[middle, before] else -3


def sharpen(modes, valid):
    """Share out blended pixels along rows, in place."""
    height, width = valid.shape
    moves = []
    for row in range(height):
        for column in range(4, width - 4):
            nine = slice(column - 4, column + 5)
            offset = nearer_side(modes[row, nine, 2:])
            if offset and valid[row, nine].all():
                moves.append((row, column, column + offset))
    for row, column, side in moves:
        first, last = sorted([column, side])
        modes[row, first : last + 1] = modes[row, side]


def adjacent_pixels(shape):
    """Yield each pixel with the one to its right, and with the one below it."""
    height, width = shape
    for row, column in np.ndindex(height, width):
        if column + 1 < width:
            yield (row, column), (row, column + 1)
        if row + 1 < height:
            yield (row, column), (row + 1, column)


def borders(labels):
    """Return the length of the border between each ordered pair of regions."""
    lengths = Counter()
    for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        for a, b in zip(first.ravel().tolist(), second.ravel().tolist(), strict=True):
            if a != b and a != 0 and b != 0:
                lengths[a, b] += 1
                lengths[b, a] += 1
    return lengths


def join(labels, a, b):
    """Give regions a and b the lower of their labels, in place."""
    labels[labels == max(a, b)] = min(a, b)


def pieces(modes, valid, spatial_radius):
    """Label what close modes connect within a lattice cell, each piece by its first pixel."""
    bands = modes[..., 2:]
    weights = np.ones(modes.shape[2])
    weights[:2] = (spatial_radius / max(spatial_radius, 8)) ** 2
    cells_per_radius = np.sqrt(max(bands.shape[2] / 3, 1)) / (25 / 32)
    cells = np.rint(bands.astype(np.float32) * np.float32(cells_per_radius))
    labels = np.arange(1, valid.size + 1).reshape(valid.shape)
    labels[~valid] = 0
    for a, b in adjacent_pixels(valid.shape):
        if valid[a] and valid[b]:
            are_close = weights @ (modes[a] - modes[b]) ** 2 < 1 / 24
            if are_close and (cells[a] == cells[b]).all():
                join(labels, labels[a], labels[b])
    return labels


def compare(labels, colors, a, b):
    """Return the distance between the means of two regions, and their harmonic size."""
    of_a, of_b = colors[labels == a], colors[labels == b]
    distance = np.linalg.norm(of_a.mean(axis=0) - of_b.mean(axis=0))
    return distance, len(of_a) * len(of_b) / (len(of_a) + len(of_b))


def settle(labels, colors, min_size):
    """Let each region join its best neighbor, in rounds, while it is small or the two are alike."""

    def may_join(a, b):
        distance, harmonic_size = compare(labels, colors, a, b)
        bound = np.clip(0.54 * (50 / harmonic_size) ** 0.25, 0.15, 0.64)
        return (labels == a).sum() < min_size or distance < bound

    while True:
        offers = defaultdict(list)
        for (a, b), length in borders(labels).items():
            if may_join(a, b):
                distance, harmonic_size = compare(labels, colors, a, b)
                offers[a].append((distance * harmonic_size / np.sqrt(length), b))
        if not offers:
            return labels

        before = labels.copy()
        for region in sorted(offers):
            _, partner = min(offers[region])
            a = labels[before == region][0]  # What the joins of this round have made of each.
            b = labels[before == partner][0]
            if a != b and may_join(a, b):
                join(labels, a, b)


def regions(modes, valid, spatial_radius, min_size):
    """Label the modes of one block, up to the removal of slivers."""
    modes = modes.copy()
    sharpen(modes, valid)
    sharpen(modes.swapaxes(0, 1), valid.T)
    labels = settle(pieces(modes, valid, spatial_radius), modes[..., 2:], min_size)
    in_use = np.unique(np.append(labels, 0))
    return np.searchsorted(in_use, labels)


def ward_cuts(labels, colors):
    """Join the cheapest pair of neighbors until one is left. Yield each cost and the labels."""
    labels = labels.copy()
    while lengths := borders(labels):
        costs = []
        for (a, b), length in lengths.items():
            distance, harmonic_size = compare(labels, colors, a, b)
            width = np.sqrt(harmonic_size)
            costs.append((distance * width * (4 * width / length) ** (1 / 8), a, b))
        cost, a, b = min(costs)
        join(labels, a, b)
        yield cost, labels.copy()


def chance(log_odds):
    return 0.5 + 0.5 * log_odds / np.sqrt(4 + log_odds**2)


def boundary_features(labels, lab, outputs, a, b):
    """Return features 0 to 10 of regions a and b. `outputs` are the network's, for each pixel."""
    last_pixel = np.array(labels.shape) - 1
    cues = []
    for first, second in adjacent_pixels(labels.shape):
        if {labels[first], labels[second]} != {a, b}:
            continue
        step = np.subtract(second, first)
        before = tuple(np.maximum(first - 2 * step, 0))
        after = tuple(np.minimum(second + 2 * step, last_pixel))
        log_odds = (outputs[first][0] + outputs[second][0]) / 2
        flanks = outputs[before][0], outputs[after][0]
        cues.append(
            [
                log_odds,
                chance(log_odds),
                chance(log_odds) ** 2,
                chance(max(log_odds, *flanks)),
                chance(2 * log_odds + 5),
                log_odds - np.mean(flanks),
                np.linalg.norm(outputs[before][1:] - outputs[after][1:]),
                np.linalg.norm(lab[first] - lab[second]) ** 0.5,
                abs(lab[before][0] - lab[after][0]) ** 0.5,
                np.linalg.norm(lab[before][1:] - lab[after][1:]) ** 0.5,
            ]
        )
    return [np.log(len(cues)), *np.mean(cues, axis=0)]


def histogram_bins(lab):
    """Return each pixel's bin in the histograms of lightness, of a, of b and of texture."""
    lightness, a, b = lab.transpose(2, 0, 1)
    padded = np.pad(lightness, 1, "edge")
    dx = padded[1:-1, 2:] - padded[1:-1, :-2]
    dy = padded[2:, 1:-1] - padded[:-2, 1:-1]
    direction = np.select([abs(dx) > 2 * abs(dy), abs(dy) > 2 * abs(dx), dx * dy > 0], [1, 2, 3])
    strength = np.digitize(abs(dx) + abs(dy), [2, 6, 16], right=True)
    bins = [
        np.clip(0.16 * lightness, 0, 15),
        8 + 7.99 * a / (abs(a) + 20),
        8 + 7.99 * b / (abs(b) + 25),
        4 * strength + direction,
    ]
    return np.array(bins, int)


def difference_features(lab, outputs, in_a, in_b):
    """Return features 11 to 20 of the regions under two masks."""
    histogram_distances = []
    for bins in histogram_bins(lab):
        p, q = (np.bincount(bins[mask], minlength=16) / mask.sum() for mask in (in_a, in_b))
        histogram_distances.append(np.sum((p - q) ** 2 / (p + q + 1e-6)) ** 0.5)

    def gap(values):
        return abs(values[in_a].mean(axis=0) - values[in_b].mean(axis=0))

    rows, columns = np.indices(in_a.shape)
    return [
        *histogram_distances,
        np.linalg.norm(gap(outputs)[1:]),
        gap(outputs)[0],
        gap(lab)[0] ** 0.5,
        np.linalg.norm(gap(lab)[1:]) ** 0.5,
        gap(rows) ** 0.5,
        gap(columns) ** 0.5,
    ]


def region_features(labels, outputs, region, neighbor):
    """Return the six features that one region of a pair has alone."""
    inside = labels == region
    lengths = borders(labels)
    frame = inside[[0, -1]].sum() + inside[:, [0, -1]].sum()
    outline = frame + sum(length for (a, _), length in lengths.items() if a == region)
    return [
        -np.log(inside.sum()),
        lengths[region, neighbor] / outline,
        (outline / inside.sum() ** 0.5) ** 0.5,
        frame / outline,
        chance(outputs[inside, 0]).mean(),
        outputs[inside].var(axis=0).sum() ** 0.5,
    ]


def pair_features(labels, lab, outputs, a, b):
    """Return all the features of two adjacent regions, in the order that the model takes them."""
    smaller, larger = sorted([a, b], key=lambda region: (labels == region).sum())
    return [
        *boundary_features(labels, lab, outputs, a, b),
        *difference_features(lab, outputs, labels == a, labels == b),
        *region_features(labels, outputs, smaller, larger),
        *region_features(labels, outputs, larger, smaller),
    ]
