import naive_words
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.params.words import PatchesParams
from meanshift_cli.words.random_support import learn_from_windows
from meanshift_cli.words.working import WorkingImage

PARAMS = PatchesParams(support="random", parts=4, words=12)


@pytest.mark.parametrize("textured", [False, True])
def test_planted_parts_and_their_words_are_recovered(textured):
    windows, parts, looks = naive_words.planted_windows(128, 12, textured)
    words = learn_from_windows(windows, PARAMS, SERIAL)
    planted = []
    for anchor, found in zip(words.patches.anchors, words.patches.parts, strict=True):
        assert adjusted_rand_score(parts.ravel(), found.ravel()) >= 0.95
        own = looks[(windows == anchor).all(axis=(1, 2, 3)).argmax()]
        covered = [np.bincount(parts[found == part]).argmax() for part in range(4)]
        planted += [3 * part + own[part] for part in covered]
    assert adjusted_rand_score(planted, words.labels.ravel()) >= 0.95
    shown = words.word_map(WorkingImage(windows[1], None, (32, 32)), SERIAL)
    assert adjusted_rand_score(parts.ravel(), shown.ravel()) >= 0.95


def test_patch_shares_match_the_naive_ones():
    windows, _, _ = naive_words.planted_windows(21, 25)
    words = learn_from_windows(windows, PARAMS, SERIAL)
    patches = words.patches
    expected = naive_words.patch_shares(patches.anchors, patches.parts, patches.sigma, windows)
    assert_allclose(words.patch_shares(windows, SERIAL), expected, rtol=1e-9)


@pytest.fixture(scope="module")
def exact():
    windows, _, _ = naive_words.planted_windows(64, 0)
    return windows, learn_from_windows(windows, PARAMS, SERIAL)


def normalized(ratios):
    return ratios / ratios.sum(axis=tuple(range(1, ratios.ndim)), keepdims=True)


def test_pixels_are_recovered_from_patches_without_noise(exact):
    """dP(U|X) / dP(U) is proportional to dQ(T|X) / dQ(T), at the patch that holds U."""
    windows, words = exact
    patches = words.patches
    ratios = words.patch_shares(windows, SERIAL) / patches.sizes
    recovered = np.stack([ratios[:, a][:, parts] for a, parts in enumerate(patches.parts)], 1)
    posteriors = [naive_words.pixel_posteriors(a, windows, patches.sigma) for a in patches.anchors]
    assert_allclose(normalized(recovered), normalized(np.moveaxis(posteriors, 3, 0)), rtol=1e-10)


def test_patches_are_recovered_from_words_without_noise(exact):
    """dP(T|X) / dP(T) is proportional to dR(W|X) / dR(W), at the patch's word."""
    windows, words = exact
    sizes = words.patches.sizes
    ratios = words.word_shares(windows, SERIAL) / np.bincount(words.labels.ravel(), sizes.ravel())
    recovered = normalized(sizes * ratios[:, words.labels])
    assert_allclose(recovered, words.patch_shares(windows, SERIAL), rtol=1e-10)


def test_an_image_averages_the_bags_of_its_windows(exact):
    windows, words = exact
    image = WorkingImage(np.hstack(windows[:3]), None, (32, 96))
    assert_allclose(words.bag(image, SERIAL), words.word_shares(windows[:3], SERIAL).mean(axis=0))


def test_equal_windows_are_refused():
    with pytest.raises(MeanshiftError, match="all alike"):
        learn_from_windows(np.zeros((8, 4, 4, 1), np.uint8), PARAMS, SERIAL)


@pytest.fixture(scope="module")
def from_photo(photos):
    """Windows of a photo, whose patches are of very uneven sizes, and their words."""
    starts = range(0, 180, 30)
    windows = np.array([photos[0][y : y + 16, x : x + 16] for y in starts for x in starts])
    return windows, learn_from_windows(windows, PARAMS, SERIAL)


def test_sigma_is_a_share_of_the_typical_distance_between_windows(from_photo):
    windows, words = from_photo
    differences = windows[:, None].astype(float) - windows
    typical_distance = np.sqrt(np.square(differences).sum(axis=-1).mean())
    assert words.patches.sigma == pytest.approx(PARAMS.noise * typical_distance)


def test_large_patches_weigh_more_in_a_word(from_photo):
    windows, words = from_photo
    posteriors = normalized(words.patch_shares(windows, SERIAL).reshape(len(windows), -1).T)
    labels = words.labels.ravel()
    sizes = words.patches.sizes.ravel()
    assert_array_equal(naive_words.reassigned(posteriors, labels, sizes), labels)


def test_a_pixel_has_the_word_of_the_best_fitting_patch_that_holds_it(from_photo):
    windows, words = from_photo
    patches = words.patches
    shares = naive_words.patch_shares(patches.anchors, patches.parts, patches.sigma, windows)
    fits = shares[7] / patches.sizes
    found = words.word_map(WorkingImage(windows[7], None, (16, 16)), SERIAL)
    for y, x in np.ndindex(16, 16):
        holders = enumerate(patches.parts[:, y, x])
        best = max(holders, key=lambda patch: fits[patch])
        assert found[y, x] == words.labels[best] + 1


def test_a_window_that_is_mostly_no_data_is_left_out_of_the_bag(exact):
    windows, words = exact
    valid = np.ones((32, 96), bool)
    valid[:, 17:48] = False  # Just under half of the first window, and half of the second.
    image = WorkingImage(np.hstack(windows[:3]), valid, (32, 96))
    expected = words.word_shares(windows[[0, 2]], SERIAL).mean(axis=0)
    assert_allclose(words.bag(image, SERIAL), expected)
