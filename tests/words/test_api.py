import inspect
import pickle

import numpy as np
import pytest
from naive_words import stripes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from meanshift_cli import MeanshiftError, bag, patches, search
from meanshift_cli.errors import UsageError
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.words import DESCRIPTORS
from meanshift_cli.words import grid, groups, levels, random_patches, random_support

GRATINGS = [stripes(number % 3, number) for number in range(30)]
RANDOM = {"support": "random", "window": 16, "windows": 20}


@pytest.mark.parametrize("describe", DESCRIPTORS)
def test_groups_recover_planted_textures(describe):
    found = bag(GRATINGS, words=24, groups=3, describe=describe)
    assert adjusted_rand_score(np.arange(30) % 3, found.groups) == 1
    assert set(found.groups) == {1, 2, 3}
    assert_allclose(found.bags.sum(axis=1), 1, rtol=1e-6)


def test_word_maps_recover_planted_textures_and_count_as_the_bag():
    image = np.hstack([stripes(0, 0, (64, 160)), stripes(1.5, 1, (64, 160))])
    found = patches([image], words=2)
    (words,) = found.maps
    assert adjusted_rand_score(np.indices(words.shape)[1].ravel() >= 160, words.ravel()) >= 0.95
    shares = np.bincount(words.ravel())[1:] / words.size
    assert_allclose(bag([image], vocabulary=found.vocabulary).bags[0], shares, rtol=1e-6)


def test_the_descriptor_follows_the_images(photos):
    gray_as_rgb = [np.dstack([image] * 3) for image in GRATINGS]
    assert bag(photos, words=4).vocabulary.words.grid.describe == "color"
    assert_array_equal(bag(gray_as_rgb, words=4).bags, bag(GRATINGS, words=4).bags)


def test_bytes_16_bits_and_floats_give_the_same_words(photos):
    found = patches(photos[:1], words=16)
    for copy in (photos[0].astype(np.uint16) * 257, photos[0] / 255):
        assert_array_equal(patches([copy], words=16).maps, found.maps)


def test_no_data_has_no_word_and_no_share():
    image = np.ma.masked_array(np.hstack(GRATINGS[:2]), False)
    vocabulary = patches([image], words=2).vocabulary
    image[:, 80:] = np.ma.masked
    (words,) = patches([image], vocabulary=vocabulary).maps
    assert words[:, :80].all() and not words[:, 80:].any()
    assert bag([image], vocabulary=vocabulary).bags.max() > 0.85


@pytest.mark.parametrize("settings", [{}, RANDOM])
def test_a_map_is_zero_at_exactly_the_pixels_without_data(settings):
    vocabulary = patches(GRATINGS[:3], words=4, **settings).vocabulary
    specks = np.random.default_rng(0).random(GRATINGS[0].shape) < 0.02
    (words,) = patches([np.ma.masked_array(GRATINGS[0], specks)], vocabulary=vocabulary).maps
    assert_array_equal(words == 0, specks)


def test_values_under_a_mask_do_not_change_the_bag():
    vocabulary = patches(GRATINGS[:3], words=16).vocabulary
    mask = np.zeros(GRATINGS[0].shape, bool)
    mask[10:30, 20:50] = True
    images = [np.ma.masked_array(np.where(mask, hidden, GRATINGS[0]), mask) for hidden in (0, 255)]
    over_black, over_white = bag(images, vocabulary=vocabulary).bags
    assert_array_equal(over_black, over_white)


@pytest.mark.parametrize("settings", [{}, RANDOM])
def test_blank_tiny_and_large_images_have_defined_bags_and_maps(settings):
    odd = [np.zeros((40, 40), np.uint8), np.eye(2), np.ones((1, 90, 3)), stripes(1, 0, (400, 500))]
    images = GRATINGS[:4] + odd
    found = bag(images, words=6, **settings)
    assert_allclose(found.bags.sum(axis=1), 1, rtol=1e-6)
    for image, words in zip(images, patches(images, vocabulary=found.vocabulary).maps, strict=True):
        assert words.shape == image.shape[:2] and words.min() >= 1 and words.max() <= 6


def test_too_many_words_are_refused_with_both_numbers():
    with pytest.raises(MeanshiftError, match="256 words from 1 distinct patches"):
        bag([np.zeros((64, 64), np.uint8)])
    assert patches([GRATINGS[0][:16, :16]], words=4).maps[0].max() == 4


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 33},
        {"levels": (16, 16)},
        {"words": 8, "levels": (16, 4)},
        {"window": 64},
        {"support": "random", "describe": "color"},
        {"support": "random", "window": 1024, "windows": 1024},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(UsageError):
        bag(GRATINGS, **settings)


def reachable(value):
    """Yield a value and everything that it holds, cached properties included."""
    yield value
    if isinstance(value, list | tuple):
        children = value
    elif isinstance(value, dict):
        children = value.values()
    else:
        children = getattr(value, "__dict__", {}).values()
    for child in children:
        yield from reachable(child)


@pytest.mark.parametrize("settings", [{}, {"describe": "pixels"}, RANDOM, RANDOM | {"window": 64}])
def test_results_own_their_data_and_hold_no_threads(settings):
    images = [np.ascontiguousarray(image[:, :64]) for image in GRATINGS[:12]]
    bags = bag(images, levels=(6, 3), groups=2, threads=2, **settings)
    word_maps = patches(images, words=6, threads=2, **settings)
    matches = search(images[4], bags, threads=2)
    for value in reachable([bags, bags.levels, word_maps, matches]):
        assert not isinstance(value, Workers)
        if isinstance(value, np.ndarray):
            assert not any(np.may_share_memory(value, image) for image in images)


@pytest.mark.parametrize("settings", [{}, RANDOM])
@pytest.mark.parametrize("used_before", [False, True])
def test_results_work_the_same_after_pickling(settings, used_before):
    images = GRATINGS[:12]
    bags = bag(images, levels=(6, 3), groups=2, **settings)
    if used_before:  # These fill the cached properties.
        search(images[0], bags)
        assert len(bags.levels) == 2
    copy = pickle.loads(pickle.dumps(bags))

    assert_array_equal(copy.groups, bags.groups)
    assert_array_equal(copy.levels[1], bags.levels[1])
    matches = pickle.loads(pickle.dumps(search(images[4], copy)))
    assert_array_equal(matches.distances, search(images[4], bags).distances)
    word_maps = pickle.loads(pickle.dumps(patches(images, vocabulary=copy.vocabulary)))
    assert_array_equal(word_maps.maps, patches(images, vocabulary=bags.vocabulary).maps)


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        (grid, "refine", {}),
        (levels, "choose_smoothing", {}),
        (levels, "fit", {}),
        (groups, "choose_smoothing", {}),
        (groups, "fit", {}),
        (random_patches, "fit", RANDOM),
        (random_support, "fit", RANDOM),
    ],
)
def test_clustering_is_given_the_threads(monkeypatch, module, name, settings):
    function = getattr(module, name)
    thread_counts = set()

    def spy(*arguments, **keywords):
        given = inspect.signature(function).bind(*arguments, **keywords).arguments
        thread_counts.add(given["workers"].count)
        return function(*arguments, **keywords)

    monkeypatch.setattr(module, name, spy)
    bag(GRATINGS[:6], levels=(6, 3), groups=2, threads=3, **settings)
    assert thread_counts == {3}


def test_random_support_shares_its_anchors_among_the_threads(monkeypatch):
    plain_map = Workers.map
    thread_counts = set()

    def spy(workers, function, items):
        if getattr(function, "__module__", None) == random_patches.__name__:
            thread_counts.add(workers.count)
        return plain_map(workers, function, items)

    monkeypatch.setattr(Workers, "map", spy)
    bags = bag(GRATINGS[:4], words=6, threads=3, **RANDOM)
    patches(GRATINGS[:1], vocabulary=bags.vocabulary, threads=3)
    search(GRATINGS[0], bags, threads=3)
    assert thread_counts == {3}
