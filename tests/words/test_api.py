import io
from pathlib import Path

import numpy as np
import pytest
from naive_words import stripes
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from meanshift_cli import MeanshiftError, bag, patches, search
from meanshift_cli.errors import UsageError
from meanshift_cli.words.search import SearchIndex, layout_of

SAMPLES = Path(__file__).parents[2] / "sample_images"
GRATINGS = [stripes(number % 3, number) for number in range(30)]


@pytest.fixture(scope="module")
def photos():
    """Sixteen photos: the quarters of the four color samples."""
    found = []
    for path in sorted(SAMPLES.glob("*.jpg")):
        for half in np.array_split(np.asarray(Image.open(path)), 2):
            found += np.array_split(half, 2, axis=1)
    return found


@pytest.mark.parametrize("describe", ["gradient", "color", "pixels"])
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


@pytest.mark.parametrize("settings", [{}, {"support": "random", "window": 16, "windows": 20}])
def test_blank_tiny_and_large_images_have_defined_bags_and_maps(settings):
    odd = [np.zeros((40, 40), np.uint8), np.eye(2), np.ones((1, 90, 3)), stripes(1, 0, (400, 500))]
    images = GRATINGS[:4] + odd
    found = bag(images, words=6, **settings)
    assert_allclose(found.bags.sum(axis=1), 1, rtol=1e-6)
    for image, words in zip(images, patches(images, vocabulary=found.vocabulary).maps, strict=True):
        assert words.shape == image.shape[:2] and words.min() >= 1 and words.max() <= 6


def recompressed(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=40)
    return Image.open(buffer)


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: image,
        lambda image: image.reduce(2),
        lambda image: image.resize((image.width * 3, image.height * 3)),
        lambda image: image.crop((image.width // 10, image.height // 10, *image.size)),
        recompressed,
    ],
)
def test_search_puts_the_original_of_a_copy_first(photos, alter):
    bags = bag(photos)
    for number, photo in enumerate(photos):
        found = search(np.asarray(alter(Image.fromarray(photo))), bags, top=3)
        assert found.images[0] == number and (np.diff(found.distances) >= 0).all()


def test_search_finds_a_cropped_texture_among_its_like():
    gravel = np.asarray(Image.open(SAMPLES / "gravel.png"))
    tiles = [tile for row in np.split(gravel, 4) for tile in np.split(row, 4, axis=1)]
    bags = bag(tiles)
    assert [search(tile[12:, 12:], bags).images[0] for tile in tiles] == list(range(16))


def test_images_of_unlike_layouts_rank_by_hellinger_distance():
    random = np.random.default_rng(0)
    bags, layouts = random.dirichlet(np.ones(20), 200), random.integers(0, 256, (200, 36))
    expected = np.sqrt(np.square(np.sqrt(bags) - np.sqrt(bags[7])).sum(axis=1) / 2)
    found = SearchIndex(bags, layouts).rank(bags[7:8], layouts[7], 10)
    assert_array_equal(found.images, np.argsort(expected)[:10])
    assert_allclose(found.distances, np.sort(expected)[:10], atol=1e-6)


def test_a_layout_is_the_means_of_cells():
    gray = stripes(1, 0, (42, 66))
    assert_allclose(layout_of(gray), gray.reshape(6, 7, 6, 11).mean((1, 3)).ravel(), atol=0.5)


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
