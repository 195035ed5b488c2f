"""The soft assignments H of the PAC-Bayesian bound."""

import math

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel

SURE = 8.0  # The normal distribution function is 1 beyond this, to 15 digits.
NOTHING = 1e-15


@kernel
def soft_moments(costs: Array, sizes: Array, slope: float, margin: float, out: Array) -> None:
    """Add the sums of H K, H K² and H |W|² over rows and centers to `out`.

    costs: K, (row, center), rising along each row. sizes: |W|. slope: √β. margin: γ√β.
    """
    for row in range(costs.shape[0]):
        scale = slope / sizes[row]
        for i in range(costs.shape[1]):
            cost, h = costs[row, i], 1.0
            for j in range(costs.shape[1]):
                z = margin + scale * (costs[row, j] - cost)
                if z > SURE or h < NOTHING:
                    break
                if j != i:
                    h *= 0.5 * math.erfc(-z / math.sqrt(2.0))
            if h < NOTHING:  # H only falls from here on.
                break
            out[0] += h * cost
            out[1] += h * cost * cost
            out[2] += h * sizes[row] * sizes[row]
