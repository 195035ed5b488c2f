"""The inner loop of greedy k-means++."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, multiply_add, peek, splat, store, where


@kernel
def try_seeds(
    blocks: Array, candidates: Array, weights: Array, costs: Array, out: Array, n_candidates: int
) -> None:
    """For each candidate, find what every point would cost if that one became a seed.

    A point's cost is its weight times its squared distance to the nearest seed.

    Parameters
    ----------
    blocks : (point // 16, column, point % 16) array
        The points. The other arrays have the same type.
    candidates : (column, candidate) array
    weights : (point,) array
    costs : (point,) array
        With the seeds that there are so far.
    out : (candidate, point) array
    n_candidates : Constant
    """
    n_blocks, n_columns, _ = blocks.shape
    squared_distances = local(n_candidates, blocks.dtype)
    for block in range(n_blocks):
        for candidate in range(n_candidates):
            store(squared_distances, candidate * WIDTH, splat(0, blocks.dtype))
        for column in range(n_columns):
            x = load(blocks, (block * n_columns + column) * WIDTH)
            for candidate in range(n_candidates):
                gap = x - peek(candidates, column * n_candidates + candidate)
                so_far = load(squared_distances, candidate * WIDTH)
                store(squared_distances, candidate * WIDTH, multiply_add(gap, gap, so_far))

        weight = load(weights, block * WIDTH)
        old_cost = load(costs, block * WIDTH)
        for candidate in range(n_candidates):
            new_cost = load(squared_distances, candidate * WIDTH) * weight
            lower_cost = where(new_cost < old_cost, new_cost, old_cost)
            store(out, (candidate * n_blocks + block) * WIDTH, lower_cost)
