"""Samples that reach into every part of a collection."""

import numpy as np


def stratified_sample(count: int, wanted: int, random: np.random.Generator) -> list[int]:
    """Cut `range(count)` into up to `wanted` even strata, and draw one number from each.

    Files are in the order of their folders, so no large folder is missed.

    Examples
    --------
    >>> numbers = stratified_sample(40, 4, np.random.default_rng(0))
    >>> [number // 10 for number in numbers]
    [0, 1, 2, 3]
    """
    n_strata = min(wanted, count)
    edges = np.linspace(0, count, n_strata + 1).astype(int)
    return random.integers(edges[:-1], edges[1:]).tolist()
