import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanshift_cli import bag
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.words.working import WorkingImage


@pytest.fixture(scope="module")
def image(gravel):
    """It is small enough that every patch is in the sample."""
    return gravel[:128, :128]


def test_the_most_frequent_word_is_first(image):
    (shares,) = bag([image], words=8).bags
    assert shares.tolist() == sorted(shares, reverse=True)


def test_the_examples_of_a_word_are_its_nearest_patches(image):
    words = bag([image], words=4, describe="pixels").vocabulary.words
    images = Collection([WorkingImage(image, None, image.shape)], lambda read: read, SERIAL)
    descriptors = words.grid.descriptors(image).reshape(-1, 1, 64)
    distances = np.linalg.norm(descriptors - words.centers, axis=2)

    for word, examples in enumerate(words.examples(images, seed=0)):
        of_word = distances[distances.argmin(axis=1) == word, word]
        shown = np.array([words.grid.descriptors(patch).ravel() for patch in examples])
        shown_distances = np.linalg.norm(shown - words.centers[word], axis=1)
        assert_allclose(shown_distances, np.sort(of_word)[:9], rtol=1e-5)
