import io

import naive_words
import numpy as np
import pytest
from naive_words import stripes
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from meanshift_cli import bag, search
from meanshift_cli.words.search import SearchIndex, layout_of


def recompressed(image):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=40)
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


def test_search_finds_a_cropped_texture_among_its_like(gravel):
    tiles = [tile for row in np.split(gravel, 4) for tile in np.split(row, 4, axis=1)]
    bags = bag(tiles)
    assert [search(tile[12:, 12:], bags).images[0] for tile in tiles] == list(range(16))


def test_images_of_unlike_layouts_rank_by_hellinger_distance():
    random = np.random.default_rng(0)
    bags = random.dirichlet(np.ones(20), 200)
    layouts = random.integers(0, 256, (200, 36))
    expected = np.sqrt(np.square(np.sqrt(bags) - np.sqrt(bags[7])).sum(axis=1) / 2)
    found = SearchIndex(bags, layouts).rank(bags[7:8], layouts[7], 10)
    assert_array_equal(found.images, np.argsort(expected)[:10])
    assert_allclose(found.distances, np.sort(expected)[:10], atol=1e-6)


def test_a_layout_is_the_means_of_cells():
    gray = stripes(1, 0, (42, 66))
    assert_allclose(layout_of(gray), gray.reshape(6, 7, 6, 11).mean((1, 3)).ravel(), atol=0.5)


def test_distances_shrink_as_layouts_come_to_agree():
    random = np.random.default_rng(1)
    bags = random.dirichlet(np.ones(20), 50)
    query_bags = random.dirichlet(np.ones(20), 3)
    query_layout = random.integers(0, 256, 36)
    noise = random.normal(size=(50, 36)) * np.linspace(0, 100, 50)[:, None]
    layouts = np.clip(query_layout + noise, 0, 255).astype(np.uint8)

    expected = naive_words.search_distances(bags, layouts, query_bags, query_layout)
    found = SearchIndex(bags, layouts).rank(query_bags, query_layout, top=50)
    assert_array_equal(found.images, np.argsort(expected))
    assert_allclose(found.distances, np.sort(expected), rtol=1e-3)


def test_a_copy_with_other_words_is_found_by_its_layout_in_a_large_index():
    random = np.random.default_rng(2)
    bags = random.dirichlet(np.ones(20), 1000)
    layouts = random.integers(0, 256, (1000, 36))
    query_bag = random.dirichlet(np.ones(20))
    least_like = np.argmin(np.sqrt(bags) @ np.sqrt(query_bag))
    found = SearchIndex(bags, layouts).rank(query_bag[None], layouts[least_like], top=1)
    assert found.images.tolist() == [least_like]
