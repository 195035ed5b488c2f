"""Work is handed to the caller's threads, and `modes` tells the caller how far it has come."""

import contextlib

import naive_kmeans
import naive_points
import numpy as np
import pytest
from support import photo

from meanshift_cli import infokmeans, modes
from meanshift_cli.clustering.kmeans.images import collect_pages, fit_images, label_pages
from meanshift_cli.clustering.points.api import find_modes
from meanshift_cli.clustering.points.plot import draw
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.jit.progress import Progress
from meanshift_cli.jit.workers import Workers, thread_pool
from meanshift_cli.params.infokmeans import InfokmeansParams
from meanshift_cli.params.modes import ModesParams


@pytest.fixture
def shared_out(monkeypatch):
    """Collect the functions that ran as several tasks. Fail if any such work had no pool."""
    functions = set()
    without_pool = set()
    real_map = Workers.map

    def noting_map(workers, function, items):
        items = list(items)
        if len(items) > 1:
            name = function.__qualname__.partition(".<locals>")[0]
            (functions if workers.pool else without_pool).add(name)
        return real_map(workers, function, items)

    monkeypatch.setattr(Workers, "map", noting_map)
    yield functions
    assert not without_pool


class Counter(Progress):
    def __init__(self):
        self.amounts = []

    def advance(self, amount):
        self.amounts.append(amount)


def test_a_large_fit_shares_out_every_pass_over_the_rows(shared_out):
    rows = naive_kmeans.mixture(30_000)[0]
    infokmeans(rows, 4, restarts=2, bound=True, threads=2)
    assert shared_out >= {
        "choose_smoothing",
        "Smoothing.apply",
        "_to_points",
        "initial_means",
        "nearest",
        "divergences",
        "_assign_and_add_up",
        "risk_bound",
    }


def test_splitting_and_given_centers_use_the_pool(shared_out):
    rows = naive_kmeans.mixture(18_000, sharpness=500)[0]
    found = infokmeans(rows, eta=0.5, threads=2)
    assert shared_out >= {"divergences", "_assign_and_add_up"}
    shared_out.clear()
    infokmeans(rows, centers=found, threads=2)
    assert shared_out >= {"Smoothing.apply", "nearest", "divergences"}


def test_a_lone_image_is_fitted_and_labeled_on_the_pool(shared_out):
    pages = [as_raster(photo(size=(400, 300)))]
    with thread_pool(2) as workers:
        images = collect_pages([pages], contextlib.nullcontext, workers)
        found = fit_images(images, InfokmeansParams(3, restarts=1))
        assert shared_out >= {"texture_responses", "nearest", "_assign_and_add_up"}
        shared_out.clear()
        label_pages(pages, found.fit, {}, workers)
        assert shared_out >= {"texture_responses", "nearest", "Smoothing.apply"}


@pytest.mark.parametrize("bandwidth", [None, 2.0])
def test_modes_climbs_on_the_pool(shared_out, bandwidth):
    points, _ = naive_points.blobs([11_000, 10_000], 2)
    modes(points, bandwidth=bandwidth, threads=2)
    assert "KDTree.window_sums" in shared_out


def test_a_plot_finds_its_density_on_the_pool(shared_out):
    points, _ = naive_points.blobs([30, 20], 2)
    found = modes(points)
    with thread_pool(2) as workers:
        draw(points, ["x", "y"], found, workers)
    assert "KDTree.window_sums" in shared_out


@pytest.mark.parametrize("bandwidth", [None, 2.0])
def test_modes_reports_about_one_unit_of_progress_in_small_steps(bandwidth):
    points, _ = naive_points.blobs([3000, 2000], 2)
    counter = Counter()
    find_modes(points, ModesParams(bandwidth), Workers(progress=counter))
    assert 0.5 < np.sum(counter.amounts) < 2
    assert max(counter.amounts) < 0.1
