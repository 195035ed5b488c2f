"""Group images by their bags."""

from meanshift_cli.core.kmeans.fit import Fit, fit
from meanshift_cli.core.kmeans.models import Array
from meanshift_cli.core.kmeans.smoothing import choose_smoothing


def group_bags(bags: Array, groups: int, seed: int) -> Fit:
    """Cluster the bags by information k-means."""
    return fit(choose_smoothing(bags).apply(bags), groups, seed=seed, what="bags")
