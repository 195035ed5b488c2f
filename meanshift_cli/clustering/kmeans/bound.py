"""An estimate of the PAC-Bayesian bound on the loss of centers on rows not yet seen.

It follows Appert and Catoni (2018). Take n rows and k centers, with vectors W for rows and θ for
centers such that the divergence is K_i = <θ_i, W>, and θ_ij = θ_j - θ_i:

    H_i   = product over j ≠ i of Φ(√β (γ + (K_j - K_i) / |W|))
    S     = Σ |θ_i|² + Σ |θ_ij|²
    b     = g(λ² max |W|² / 2β), where g(t) = (exp(t) - 1) / t
    bound = Φ(γ√β)^(1-k) { Σ mean[H_i (K_i + λ K_i² / 2 + λ b |W|² / 2β)]
                           + (β S / 2 + k log(k G / ε)) / (n λ) }

It holds for all G triples (β, γ, λ) of a grid at once, so the best of them may be taken.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanshift_cli.clustering.kmeans._bound import soft_moments
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans

EPSILON = 0.05  # The bound holds with probability 1 - ε.
# The grid can be wide, since its size G enters only by its logarithm.
BETAS = tuple(np.logspace(-1, 8, 28).tolist())
MARGINS = tuple(np.linspace(1, 5, 9).tolist())  # γ√β
LAMBDAS = tuple(np.logspace(-4, 4, 49).tolist())
MAX_EXPONENT = 500  # For t in g(t), so that exp(t) stays finite. No such λ is ever the best.

# A few pilot rows choose β and γ. Each costs up to k² terms at every pair of the grid.
PILOT_TERMS = 2**16
MIN_PILOT_ROWS = 8
MAX_PILOT_ROWS = 256
DIVERGENCES_PER_TASK = 2**16


class _Moments(NamedTuple):
    """What the bound needs to know of some rows, at one β and γ."""

    sums: Array  # Of H K, H K² and H |W|², over the rows and the centers.
    n_rows: int
    max_norm: float  # max |W|


def risk_bound(rows: Array, centers: Array, model: str, workers: Workers) -> float:
    """Bound the expected divergence from the nearest of `centers`, given a sample of rows.

    Parameters
    ----------
    rows : (row, column) array
        Those that the centers were fitted to. Histograms have no zeros.
    centers : (cluster, column) array
    model : {"histogram", "gaussian"}
    workers : Workers
    """
    unit = 1.0
    if model == "gaussian":
        rows, centers, unit = _into_unit_ball(rows, centers)
    theta = _center_vectors(centers, model)
    formula = _BoundFormula(len(rows), len(centers), _complexity(theta))
    beta, margin = _choose_beta_and_margin(rows, theta, model, formula)

    def measure(chunk: slice) -> _Moments:
        divergences, norms = _divergences_and_norms(rows[chunk], theta, model)
        return _moments(divergences, norms, beta, margin)

    rows_per_task = DIVERGENCES_PER_TASK // len(centers) + 1
    parts = workers.map(measure, spans(len(rows), rows_per_task))
    moments = _Moments(
        sums=np.sum([part.sums for part in parts], axis=0),
        n_rows=len(rows),
        max_norm=max(part.max_norm for part in parts),
    )
    return unit * formula.at_best_lambda(moments, beta, margin)


@dataclass(frozen=True)
class _BoundFormula:
    """The formula at the top of this file, for n rows, k centers and their complexity S."""

    n: int
    k: int
    complexity: float

    def at_best_lambda(self, moments: _Moments, beta: float, margin: float) -> float:
        """Return the lowest bound over the grid of λ. Its means are those of `moments`."""
        lambdas = np.array(LAMBDAS)
        sum_hk, sum_hk2, sum_hw2 = moments.sums

        t = np.minimum((lambdas * moments.max_norm) ** 2 / (2 * beta), MAX_EXPONENT)
        b = np.expm1(t) / t
        second_order = lambdas * (sum_hk2 + b * sum_hw2 / beta) / 2
        empirical = (sum_hk + second_order) / moments.n_rows

        grid_size = len(BETAS) * len(MARGINS) * len(LAMBDAS)
        confidence = self.k * math.log(self.k * grid_size / EPSILON)
        penalty = (beta * self.complexity / 2 + confidence) / (self.n * lambdas)

        phi_of_margin = math.erfc(-margin / math.sqrt(2)) / 2
        return float((empirical + penalty).min()) / phi_of_margin ** (self.k - 1)


def _choose_beta_and_margin(
    rows: Array, theta: Array, model: str, formula: _BoundFormula
) -> tuple[float, float]:
    """Return the β and γ√β of the grid that give the lowest bound, judging by a few rows."""
    n_pilot_rows = int(np.clip(PILOT_TERMS // len(theta) ** 2, MIN_PILOT_ROWS, MAX_PILOT_ROWS))
    stride = math.ceil(len(rows) / n_pilot_rows)
    divergences, norms = _divergences_and_norms(rows[::stride], theta, model)

    def pilot_bound(pair: tuple[float, float]) -> float:
        beta, margin = pair
        return formula.at_best_lambda(_moments(divergences, norms, beta, margin), beta, margin)

    return min(itertools.product(BETAS, MARGINS), key=pilot_bound)


def _into_unit_ball(rows: Array, centers: Array) -> tuple[Array, Array, float]:
    """Center and scale Gaussian rows so that W is bounded. Also return the new unit of K."""
    mean = rows.mean(axis=0, dtype=float)
    rows = rows - mean
    squared_radius = float(np.einsum("ij,ij->i", rows, rows).max()) or 1.0
    radius = math.sqrt(squared_radius)
    return rows / radius, (centers - mean) / radius, squared_radius


def _center_vectors(centers: Array, model: str) -> Array:
    """Return θ: (-Q, Σ Q log(d Q)) for a histogram Q of d bins, and else (-m, |m|² / 2, 1)."""
    k, d = centers.shape
    if model == "histogram":
        return np.column_stack([-centers, (centers * np.log(d * centers)).sum(axis=1)])
    return np.column_stack([-centers, np.square(centers).sum(axis=1) / 2, np.ones(k)])


def _row_vectors(rows: Array, model: str) -> Array:
    """Return W: (log(d R), 1) for a histogram R of d bins, and else (X, 1, |X|² / 2)."""
    n, d = rows.shape
    if model == "histogram":
        return np.column_stack([np.log(d * rows), np.ones(n)])
    return np.column_stack([rows, np.ones(n), np.square(rows).sum(axis=1) / 2])


def _complexity(theta: Array) -> float:
    """Return S. Over all ordered pairs, Σ |θ_j - θ_i|² = 2k Σ |θ_i - mean θ|²."""
    pair_sum = 2 * len(theta) * np.square(theta - theta.mean(axis=0)).sum()
    return np.square(theta).sum() + pair_sum


def _divergences_and_norms(rows: Array, theta: Array, model: str) -> tuple[Array, Array]:
    """Return K as (row, center), sorted along each row, and each row's |W|."""
    w = _row_vectors(rows.astype(float), model)
    divergences = np.maximum(w @ theta.T, 0)
    divergences.sort(axis=1)
    return divergences, np.linalg.norm(w, axis=1)


def _moments(divergences: Array, norms: Array, beta: float, margin: float) -> _Moments:
    sums = np.zeros(3)
    soft_moments(divergences, norms, math.sqrt(beta), margin, sums)
    return _Moments(sums, len(norms), norms.max())
