"""Try a geometric ladder of bandwidths, and record how convincing the modes of each are."""

from dataclasses import dataclass

import numpy as np

from meanshift_cli.clustering.points.basins import (
    Basins,
    absorb_small,
    default_min_size,
    find_basins,
)
from meanshift_cli.clustering.points.climb import COARSE_CELL
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.workers import Workers

# These are tuned.
RATIO = 2 ** (1 / 6)  # Of each bandwidth to the one below.
SINGLE_CLUSTER_RUNGS = 3  # The ladder ends after so many rungs in a row have one cluster.
NEAR_MODES = 4  # The valleys from a mode toward this many nearest others are measured,
VALLEY_PROBES = tuple(np.linspace(0.2, 0.8, 5).tolist())  # at these shares of the way.

# These limit the time.
MAX_RUNGS = 400
MAX_MODES = 1_000  # A bandwidth that gives more is not examined.


@dataclass(frozen=True)
class Rung:
    """What one bandwidth finds.

    Attributes
    ----------
    bandwidth : float
    sizes : (cluster,) array
        Without the points of small clusters that each took in.
    depths : (cluster,) array
        Of the shallowest valley around each mode, in standard deviations of sampling noise.
    agreement : float
        The adjusted Rand index with the rung below, and 0 for the lowest rung.
    """

    bandwidth: float
    sizes: Ints
    depths: Floats
    agreement: float


@dataclass(frozen=True)
class Ladder:
    """The rungs, from the narrowest bandwidth up. Each property has a value for each rung."""

    rungs: list[Rung]
    n_points: int

    @property
    def n_clusters(self) -> Ints:
        """The number of clusters."""
        return np.array([len(rung.sizes) for rung in self.rungs])

    @property
    def agreement_below(self) -> Floats:
        """With the rung below, from 0 to 1."""
        return np.array([rung.agreement for rung in self.rungs]).clip(0)

    @property
    def agreement_above(self) -> Floats:
        """With the rung above, from 0 to 1."""
        return np.append(self.agreement_below[1:], 0)

    @property
    def stability(self) -> Floats:
        """The lesser of the two agreements."""
        return np.minimum(self.agreement_below, self.agreement_above)

    def modes_deeper_than(self, depth: float) -> tuple[Ints, Floats]:
        """Count each rung's modes of that depth, and their share of the points. One is none."""
        counts = np.zeros(len(self.rungs), np.int64)
        shares = np.zeros(len(self.rungs))
        for index, rung in enumerate(self.rungs):
            sizes = rung.sizes[rung.depths > depth]
            if len(sizes) > 1:
                counts[index] = len(sizes)
                shares[index] = sizes.sum() / self.n_points
        return counts, shares


def build_ladder(tree: KDTree, bandwidth: float, workers: Workers) -> Ladder:
    """Cluster a tree's points at ever wider bandwidths, from this one until one cluster is left."""
    n_points = len(tree.points)
    rungs: list[Rung] = []
    labels_below = None
    single_cluster_run = 0
    while single_cluster_run < SINGLE_CLUSTER_RUNGS and len(rungs) < MAX_RUNGS:
        basins = find_basins(tree, bandwidth, workers, COARSE_CELL)
        min_size = default_min_size(basins.sizes)
        sizes = basins.sizes[basins.sizes >= min_size]

        outside_largest = n_points - sizes.max()
        if outside_largest < min_size:
            single_cluster_run += 1
        else:
            single_cluster_run = 0

        if len(sizes) > MAX_MODES:
            bandwidth *= RATIO**2
            continue
        if len(sizes) > n_points / 2:  # Clusters do not even average two points.
            bandwidth *= RATIO
            continue

        basins = absorb_small(tree, basins, min_size, workers)
        depths = valley_depths(tree, basins, bandwidth, workers)
        agreement = 0.0 if labels_below is None else adjusted_rand(labels_below, basins.labels)
        rungs.append(Rung(bandwidth, sizes, depths, agreement))
        labels_below = basins.labels
        bandwidth *= RATIO
    return Ladder(rungs, n_points)


def valley_depths(tree: KDTree, basins: Basins, bandwidth: float, workers: Workers) -> Floats:
    """Measure how far the density must fall from each mode on the way to a higher one near it.

    Depths are in standard deviations of sampling noise. A mode that is higher than all around it
    gets the depth of its deepest valley.
    """
    n_modes, dims = basins.modes.shape
    if n_modes == 1:
        return np.zeros(1)
    neighbors = _nearest_others(basins.modes)
    floors = _valley_floors(tree, basins.modes, neighbors, bandwidth, workers)

    peaks = basins.heights[:, None]
    leads_higher = basins.heights[neighbors] >= peaks
    floors = np.where(leads_higher, floors, floors.min(axis=1, keepdims=True))

    # A mode is placed where its points are, so one point's weight is no evidence.
    falls = peaks - 1 - floors
    # A height is a Poisson sum of kernel weights, whose variance is 4 / (d + 4) times its mean.
    noise = np.sqrt((peaks + floors) * 4 / (dims + 4))
    return (falls / noise).min(axis=1)


def _valley_floors(
    tree: KDTree, modes: Floats, neighbors: Ints, bandwidth: float, workers: Workers
) -> Floats:
    """Return the lowest height on the straight way from each mode to each of its `neighbors`."""
    # The axes are (mode, neighbor, probe, coordinate).
    origins = modes[:, None, None, :]
    targets = modes[neighbors][:, :, None, :]
    shares_of_way = np.array(VALLEY_PROBES)[:, None]
    probes = origins + (targets - origins) * shares_of_way

    heights = tree.window_sums(probes.reshape(-1, modes.shape[1]), bandwidth, workers).heights
    return heights.reshape(probes.shape[:3]).min(axis=2)


def _nearest_others(modes: Floats) -> Ints:
    """List each mode's nearest few as (mode, rank), the first winning a tie."""
    n_modes = len(modes)
    squared_distances = np.zeros((n_modes, n_modes))
    for coordinates in modes.T:
        squared_distances += (coordinates[:, None] - coordinates) ** 2
    np.fill_diagonal(squared_distances, np.inf)

    n_nearest = min(NEAR_MODES, n_modes - 1)
    nearest = np.empty((n_modes, n_nearest), np.int64)
    for rank in range(n_nearest):
        nearest[:, rank] = squared_distances.argmin(axis=1)
        squared_distances[np.arange(n_modes), nearest[:, rank]] = np.inf
    return nearest


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Return the agreement of two labelings: 1 if they are the same, and about 0 by chance.

    This is the adjusted Rand index (Hubert and Arabie, 1985).
    """
    joint_labels = a * (b.max() + 1) + b
    in_both = _pairs_together(joint_labels)
    in_a = _pairs_together(a)
    in_b = _pairs_together(b)
    if in_both == in_a == in_b:
        return 1.0
    all_pairs = len(a) * (len(a) - 1)
    by_chance = in_a * in_b / all_pairs
    at_best = (in_a + in_b) / 2
    return (in_both - by_chance) / (at_best - by_chance)


def _pairs_together(labels: Ints) -> float:
    """Count the ordered pairs of points that share a label."""
    _, sizes = np.unique(labels, return_counts=True)
    return float(sizes @ (sizes - 1))
