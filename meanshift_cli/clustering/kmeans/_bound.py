"""The soft assignments H of the PAC-Bayesian bound. `bound` explains the symbols."""

import math

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel

CERTAIN_Z = 8.0  # The normal distribution function Φ is 1 beyond this, to 15 digits.
NEGLIGIBLE_H = 1e-15  # The same 15 digits.


@kernel
def soft_moments(
    divergences: Array, norms: Array, root_beta: float, margin: float, sums: Array
) -> None:
    """Add up H_i K_i, H_i K_i² and H_i |W|² over the rows and the centers i.

    Parameters
    ----------
    divergences : (row, center) array
        K, sorted to rise along each row, so that both loops over centers can stop early.
    norms : (row,) array
        |W|.
    root_beta : float
        √β.
    margin : float
        γ√β.
    sums : (3,) array
        Gains the three sums.
    """
    n_rows, n_centers = divergences.shape
    for row in range(n_rows):
        norm = norms[row]
        scale = root_beta / norm
        for i in range(n_centers):
            divergence = divergences[row, i]
            h = 1.0
            for j in range(n_centers):
                z = margin + scale * (divergences[row, j] - divergence)
                if z > CERTAIN_Z or h < NEGLIGIBLE_H:
                    break
                if j != i:
                    h *= 0.5 * math.erfc(-z / math.sqrt(2.0))  # Φ(z)
            if h < NEGLIGIBLE_H:  # H only falls from here on.
                break
            sums[0] += h * divergence
            sums[1] += h * divergence * divergence
            sums[2] += h * norm * norm
