import itertools

import naive_kmeans as naive
import pytest

from meanshift_cli.clustering.kmeans import bound
from meanshift_cli.clustering.kmeans.fit import fit, refine
from meanshift_cli.jit.workers import SERIAL


def test_bound_is_the_formula_at_its_best_triple(monkeypatch):
    grid = {"BETAS": [30.0, 1e3, 1e4], "MARGINS": [2.0, 3.0], "LAMBDAS": [0.3, 3.0, 30.0]}
    for name, values in grid.items():
        monkeypatch.setattr(bound, name, tuple(values))
    rows = naive.mixture(250)[0]
    centers = fit(rows, 4).centers
    expected = min(
        naive.bound(rows, centers, beta, margin / beta**0.5, lam, 18, bound.EPSILON)
        for beta, margin, lam in itertools.product(*grid.values())
    )
    assert bound.risk_bound(rows, centers, "histogram", SERIAL) == pytest.approx(expected)


@pytest.mark.parametrize("model", ["histogram", "gaussian"])
@pytest.mark.parametrize("seed", range(3))
def test_bound_is_above_the_held_out_loss_and_tightens_with_more_rows(model, seed):
    rows, ratios = naive.mixture(40_000, seed=seed)[0], []
    for count in (20, 600, 20_000):
        centers = fit(rows[:count], 4, model, restarts=2).centers
        held_out = refine(rows[20_000:], centers, model).loss
        ratios.append(bound.risk_bound(rows[:count], centers, model, SERIAL) / held_out)
    assert 1 < ratios[2] < ratios[1] < ratios[0]
    assert ratios[2] < 5


def test_gaussian_bound_follows_the_units_of_the_data():
    rows = naive.mixture(200)[0]
    plain = bound.risk_bound(rows, rows[:3], "gaussian", SERIAL)
    moved = rows * 1000 + 5e6
    assert bound.risk_bound(moved, moved[:3], "gaussian", SERIAL) == pytest.approx(plain * 1e6)
