"""An estimate of the PAC-Bayesian bound on the loss of centers on rows not yet seen.

With vectors W for rows and θ for centers such that K_i = <θ_i, W>, and θ_ij = θ_j - θ_i:

    H_i   = product over j ≠ i of Φ(√β (γ + (K_j - K_i) / |W|))
    S     = Σ |θ_i|² + Σ |θ_ij|²
    b     = g(λ² max |W|² / 2β), where g(t) = (exp(t) - 1) / t
    bound = Φ(γ√β)^(1-k) { Σ mean[H_i (K_i + λ K_i² / 2 + λ b |W|² / 2β)]
                           + (β S / 2 + k log(k G / ε)) / (n λ) }

It holds for all G triples (β, γ, λ) of a grid at once, so the best of them may be taken.
"""

import itertools
import math

import numpy as np

from meanshift_cli.clustering.kmeans._bound import soft_moments
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import SERIAL, spans

EPSILON = 0.05
BETAS = np.logspace(-1, 8, 28)
MARGINS = np.arange(1, 5.1, 0.5)  # γ√β
LAMBDAS = np.logspace(-4, 4, 49)


def risk_bound(rows: Array, centers: Array, model: str) -> float:
    """Bound the expected divergence from the nearest of `centers`, given a sample of rows."""
    (n, d), k = rows.shape, len(centers)
    unit = 1.0
    if model == "histogram":
        theta = np.column_stack([-centers, (centers * np.log(d * centers)).sum(axis=1)])
    else:  # In units of the sample's radius, about its mean, so that W is bounded.
        middle = rows.mean(axis=0, dtype=float)
        rows, centers = rows - middle, centers - middle
        unit = float(np.einsum("ij,ij->i", rows, rows).max()) or 1.0
        rows, centers = rows / math.sqrt(unit), centers / math.sqrt(unit)
        theta = np.column_stack([-centers, np.square(centers).sum(axis=1) / 2, np.ones(k)])

    def costs_and_sizes(at: slice) -> tuple[Array, Array]:
        part = rows[at].astype(float)
        ones = np.ones(len(part))
        if model == "histogram":
            w = np.column_stack([np.log(d * part), ones])
        else:
            w = np.column_stack([part, ones, np.square(part).sum(axis=1) / 2])
        return np.sort(np.maximum(w @ theta.T, 0), axis=1), np.linalg.norm(w, axis=1)

    size = np.square(theta).sum() + 2 * k * np.square(theta - theta.mean(axis=0)).sum()
    confidence = k * math.log(k * BETAS.size * MARGINS.size * LAMBDAS.size / EPSILON)

    def evaluate(parts: list[Array], beta: float, margin: float) -> float:
        first, second, squares, count, _ = np.sum(parts, axis=0)
        t = np.minimum((LAMBDAS * max(part[4] for part in parts)) ** 2 / (2 * beta), 500)
        spreading = LAMBDAS * (second + np.expm1(t) / t * squares / beta) / 2
        inside = (first + spreading) / count + (beta * size / 2 + confidence) / (n * LAMBDAS)
        return float(inside.min()) / (math.erfc(-margin / math.sqrt(2)) / 2) ** (k - 1)

    # A few rows choose β and γ. All of them then give the value.
    few = costs_and_sizes(slice(0, n, -(-n // min(256, max(8, 2**16 // k**2)))))
    grid = itertools.product(BETAS.tolist(), MARGINS.tolist())
    best = min(grid, key=lambda pair: evaluate([_moments(*few, *pair)], *pair))
    parts = SERIAL.map(lambda at: _moments(*costs_and_sizes(at), *best), spans(n, 2**16 // k + 1))
    return unit * evaluate(parts, *best)


def _moments(costs: Array, sizes: Array, beta: float, margin: float) -> Array:
    """Return the kernel's three sums, the number of rows and the largest |W|."""
    out = np.array([0, 0, 0, len(sizes), sizes.max()])
    soft_moments(costs, sizes, math.sqrt(beta), margin, out)
    return out
