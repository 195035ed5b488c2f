import naive_kmeans as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from skimage import data
from sklearn.metrics.cluster import contingency_matrix

from meanshift_cli import MeanshiftError, infokmeans
from meanshift_cli.clustering.kmeans import pixels, surroundings, textures
from meanshift_cli.clustering.kmeans.smoothing import choose_smoothing
from meanshift_cli.jit.workers import SERIAL


def accuracy(truth, labels):
    table = contingency_matrix(truth.ravel(), labels.ravel())
    return table[linear_sum_assignment(-table)].sum() / truth.size


def halves(left, right, shape=(60, 80)):
    image = np.empty((*shape, 3), np.uint8)
    image[:, : shape[1] // 2], image[:, shape[1] // 2 :] = left, right
    return image


def test_textures_of_equal_brightness_come_apart():
    pictures = [
        (t - t.mean() + 128).clip(0, 255) for t in (data.brick(), data.grass(), data.gravel())
    ]
    truth = np.tile(np.arange(512) * 3 // 512, (512, 1))
    mosaic = np.choose(truth, pictures).astype(np.uint8)
    assert accuracy(truth, infokmeans([mosaic], 3).labels[0]) > 0.95


@pytest.mark.parametrize("side", [20, 200, 1100])
def test_flat_quadrants_keep_their_edges(side):
    y, x = np.mgrid[:side, :side] * 2 // side
    colors = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [220, 220, 220]], np.uint8)
    assert accuracy(2 * y + x, infokmeans(colors[2 * y + x], 4).labels) > 0.98


def test_a_number_means_the_same_in_every_image():
    red, green, gray = (200, 0, 0), (0, 200, 0), np.full((50, 50), 90, np.uint8)
    found = infokmeans([halves(red, green), halves(green, red), gray], 3)
    first, second, third = found.labels
    assert (first[0, 0], first[0, -1]) == (second[0, -1], second[0, 0])
    assert len({first[0, 0], first[0, -1], *third.ravel()}) == 3
    assert_array_equal(infokmeans(halves(green, red), centers=found).labels, second)


def test_measurements_share_one_value_range():
    noise = np.random.default_rng(0).integers(0, 50, (2, 40, 40)).astype(np.uint16)
    dim, bright = infokmeans([noise[0] + 500, noise[1] + 3500], 2).labels
    assert {*dim.ravel()} | {*bright.ravel()} == {1, 2}
    assert dim.min() == dim.max() != bright.min() == bright.max()


def test_pixels_without_data_get_zero_and_affect_nothing():
    image = np.random.default_rng(0).integers(0, 60, (60, 80, 3), np.uint8) + halves(20, 180)
    hole = np.zeros(image.shape, bool)
    hole[10:40, 20:50] = True
    dark, light = (np.ma.array(np.where(hole, v, image), mask=hole) for v in (0, 255))
    labels = infokmeans(dark, 2).labels
    assert_array_equal(labels == 0, hole[..., 0])
    assert_array_equal(labels, infokmeans(light, 2).labels)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 2), (40, 40)])
def test_a_blank_image_is_one_cluster_and_no_more(shape):
    blank = [np.full(shape, 7, np.uint8)]
    assert (infokmeans(blank, 1).labels[0] == 1).all()
    with pytest.raises(MeanshiftError, match="2 clusters from 1 distinct"):
        infokmeans(blank, 2)


def test_threads_do_not_change_labels_and_no_cluster_is_empty():
    one, three = (infokmeans(data.coffee()[::2, ::2], 20, threads=n).labels for n in (1, 3))
    assert_array_equal(one, three)
    assert np.unique(one).tolist() == list(range(1, 21))


def test_filtering_in_strips_leaves_no_seams():
    light = np.random.default_rng(0).uniform(0, 100, (150, 1024)).astype(np.float32)
    valid = light > 5
    whole = np.moveaxis(textures.filter_bank(light, valid), 0, -1)
    assert_array_equal(textures.texture_responses(light, valid, SERIAL)[valid], whole[valid])


def test_window_sums_match_slices():
    cells = np.random.default_rng(0).integers(9, size=(7, 12, 2))
    expected = [
        [cells[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5].sum(axis=(0, 1)) for x in range(12)]
        for y in range(7)
    ]
    assert_array_equal(surroundings.window_sums(cells, 9), expected)


def two_kinds_of_cells():
    """Return noisy counts in five bins, with a boundary between columns 14 and 15 of 30."""
    rates = np.repeat([[6, 4, 1, 2, 1], [1, 2, 6, 1, 4]], 15, axis=0)
    return np.random.default_rng(0).poisson(rates, (12, 30, 5)).astype(np.float32)


def test_windows_across_a_boundary_weigh_little():
    cells = two_kinds_of_cells()
    counts, weights = pixels.sample_windows(cells, 1000, np.random.default_rng(0))
    assert_array_equal(counts.reshape(cells.shape), surroundings.window_sums(cells))
    weights = weights.reshape(12, 30)
    assert_allclose(weights, naive.boundary_weights(cells), rtol=1e-4)
    assert weights[:, 14:16].max() < 0.1
    assert weights[:, :5].min() > 0.9


def test_a_pixel_weighs_the_vote_the_near_cells_and_the_near_colors():
    cells = two_kinds_of_cells()
    colors = np.random.default_rng(1).integers(3, size=(12, 30))
    color_sharing = np.array([[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0, 0.2, 0.8]], np.float32)
    smoothing = choose_smoothing(cells.reshape(-1, 5), 0.1)
    centers = np.array([[6, 4, 1, 2, 1], [1, 2, 6, 1, 4], [4, 3, 3, 2, 2]]) / 14
    counts = surroundings.CellCounts(cells, 1, colors, np.ones(colors.shape, bool))
    labels = pixels.label_pixels(counts, color_sharing, smoothing, centers, SERIAL)
    scores = naive.pixel_scores(cells, colors, color_sharing, smoothing, centers)
    assert_array_equal(labels, scores.argmax(axis=2) + 1)


def test_like_colors_share_their_counts():
    palette = np.array([[50.0, 0, 0], [58, 0, 0], [0, 90, 0]])
    texton = np.zeros((1, textures.RESPONSES))
    codebook = surroundings.Codebook(palette, texton, None)
    one_pixel = surroundings.PixelFeatures(palette[None, :1], texton[None], np.ones((1, 1), bool))
    near = np.exp(-0.5)  # The second color is one standard deviation from the pixel's.
    expected = [1 / (1 + near), near / (1 + near), 0, 1]
    assert_allclose(codebook.count(one_pixel, SERIAL).cells[0, 0], expected, atol=1e-6)


def test_texture_responses_match_plain_filters():
    light = np.random.default_rng(0).uniform(0, 100, (20, 30)).astype(np.float32)
    found = textures.texture_responses(light, np.ones(light.shape, bool), SERIAL)
    assert_allclose(found, naive.texture_responses(light.astype(float)), atol=1e-4)
