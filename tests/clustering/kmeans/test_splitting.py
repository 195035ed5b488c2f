import naive_kmeans as naive
import numpy as np
import pytest
from sklearn.metrics import homogeneity_score

from meanshift_cli import MeanshiftError
from meanshift_cli.clustering.kmeans.splitting import fit_by_splitting
from meanshift_cli.jit.workers import SERIAL


def split(rows, eta, model="histogram", max_steps=0):
    return fit_by_splitting(
        rows, eta, model, weights=None, seed=0, max_steps=max_steps, workers=SERIAL
    )


@pytest.mark.parametrize("model", ["histogram", "gaussian"])
@pytest.mark.parametrize("eta", [0.1, 0.4, 0.8])
def test_each_cluster_is_within_eta_before_lloyd_refines_it(model, eta):
    rows = naive.mixture(600)[0]
    start = split(rows, eta, model)
    losses = [naive.cluster_loss(rows[start.labels == j], model) for j in range(len(start.centers))]
    assert len(losses) > 1
    assert max(losses) <= eta * naive.cluster_loss(rows, model)
    assert split(rows, eta, model, 300).loss <= start.loss


def test_few_rows_split_exactly_as_one_at_a_time():
    rows = naive.mixture(19)[0]
    expected = naive.split(rows, 0.3 * naive.cluster_loss(rows, "histogram"), "histogram")
    assert split(rows, 0.3).labels.tolist() == expected.tolist()


def test_the_ends_of_eta():
    rows = np.tile(naive.mixture(5)[0], (4, 1))
    assert len(split(rows, 1).centers) == 1
    assert len(split(rows, 0).centers) == 5
    assert len(split(rows[::5], 0.5).centers) == 1


def test_many_rows_are_split_through_a_sample():
    rows, truth = naive.mixture(30_000, sharpness=500)
    found = split(rows, 0.1, max_steps=300)
    assert homogeneity_score(truth, found.labels) > 0.99
    assert len(found.centers) < 10


def test_too_many_clusters_are_refused(monkeypatch):
    monkeypatch.setattr("meanshift_cli.clustering.kmeans.splitting.MAX_SPLIT_CLUSTERS", 10)
    with pytest.raises(MeanshiftError, match="over 10 clusters"):
        split(naive.mixture(50)[0], 0)
