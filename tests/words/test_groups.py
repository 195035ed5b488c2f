import naive_words
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from meanshift_cli.clustering.kmeans.fit import fit
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.words.groups import group_bags


@pytest.mark.parametrize(("n_images", "n_neighbors"), [(90, 5), (40, 3), (20, 1)])
def test_groups_are_fitted_to_the_averages_of_neighbors(n_images, n_neighbors):
    """Five neighbors count, or fewer when groups have under 20 images."""
    bags = np.random.default_rng(0).dirichlet(np.linspace(0.2, 3, 30), n_images)
    averaged = naive_words.averaged_with_neighbors(bags, n_neighbors, n_axes=20)
    expected = fit(choose_smoothing(averaged).apply(averaged), 3, seed=0)

    found = group_bags(bags, 3, seed=0, workers=SERIAL)
    assert_array_equal(found.labels, expected.labels)
    assert_allclose(found.divergences, expected.divergences, rtol=1e-6)
