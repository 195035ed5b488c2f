"""Regions hold one color, have no slivers, and show nothing of the blocks that made them."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from sklearn.metrics import adjusted_rand_score
from support import is_tidy, photo

from meanshift_cli import segment
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.modes import copy_modes
from meanshift_cli.segmentation.slivers import find_slivers

WHITE, NAVY, RED, GREEN = (255, 255, 255), (37, 44, 124), (220, 30, 30), (20, 160, 60)
PALETTES = {
    "colors": [WHITE, NAVY, RED, GREEN, (250, 200, 0)],
    "grays": [WHITE, (0, 0, 0), (128,) * 3, (60,) * 3, (190,) * 3],
    "on red": [RED, GREEN, (0, 0, 0), WHITE, (50, 80, 240)],
}


@pytest.fixture(params=[512, 70], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr("meanshift_cli.segmentation.tiles.BLOCK_SIDE", request.param)


def shapes():
    """Return the labels of four shapes on a ground, at four times the size of the test images."""
    canvas = Image.new("L", (1200, 1200))
    draw = ImageDraw.Draw(canvas)
    draw.ellipse((101, 90, 620, 567), 1)
    draw.polygon([(700, 100), (1150, 119), (1100, 500), (720, 640)], 2)
    draw.rectangle((0, 1002, 1200, 1200), 3)
    draw.polygon([(200, 700), (900, 740), (500, 1100)], 4)
    return np.array(canvas)


def as_jpeg(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.array(Image.open(file))


def widest_span(labels, values):
    return max(np.ptp(values[labels == label]) for label in np.unique(labels))


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("shape", ["across", "diagonal", "round"])
@pytest.mark.parametrize("signs", [[1], [1, 0, 0], [1, -1] * 3, [1] * 40], ids=len)
def test_a_ramp_is_cut_into_bands_of_one_color(shape, signs):
    rows, columns = np.indices((200, 300))
    ramps = {"across": columns, "diagonal": rows + columns, "round": np.hypot(rows - 99, columns)}
    ramp = ramps[shape] / ramps[shape].max()
    noise = np.random.default_rng(0).normal(0, 0.004, (*ramp.shape, len(signs)))
    image = 0.5 + (ramp[..., None] - 0.5) * signs + noise
    result = segment(image, value_range=(0, 1))
    assert widest_span(result.labels, ramp) < 0.2
    assert result.count < 60


@pytest.mark.parametrize("blur", [9, 10, 11, 12, 50])
def test_a_soft_edge_does_not_join_its_sides(blur):
    image = gaussian_filter(np.repeat([[10.0, 240]], 400, axis=1).repeat(60, axis=0), blur)
    assert widest_span(segment(image.astype(np.uint8)).labels, image) < 60


def test_the_seams_of_blocks_do_not_cut_a_smooth_sky(monkeypatch):
    rows, columns = np.indices((300, 400))
    sky = np.dstack([rows / 9, np.hypot(rows, columns) / 8, 200 - columns / 20])
    expected = segment(sky).labels
    monkeypatch.setattr("meanshift_cli.segmentation.tiles.BLOCK_SIDE", 50)
    assert expected.max() > 5
    assert adjusted_rand_score(segment(sky).labels.ravel(), expected.ravel()) > 0.98


def test_seams_are_no_more_often_a_border_than_other_lines(monkeypatch):
    monkeypatch.setattr("meanshift_cli.segmentation.tiles.BLOCK_SIDE", 50)
    labels = segment(photo("chelsea.jpg", (500, 400))).labels
    for side in (labels, labels.T):
        borders = (side[1:] != side[:-1]).mean(axis=1)
        assert borders[49::50].mean() < 1.3 * borders.mean()


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("palette", PALETTES)
@pytest.mark.parametrize("how", ["box", "lanczos", "linear light", "blurred", "noisy", "jpeg"])
def test_antialiased_edges_go_to_their_nearer_sides(palette, how):
    truth = shapes()
    cover = np.array([(truth == n).reshape(300, 4, 300, 4).mean((1, 3)) for n in range(5)])
    colors = np.array(PALETTES[palette], float)
    plain = np.einsum("nyx,nc->yxc", cover, colors)
    makers = {
        "box": lambda: plain,
        "lanczos": lambda: Image.fromarray(colors[truth].astype("u1")).resize((300, 300), 1),
        "linear light": lambda: np.einsum("nyx,nc->yxc", cover, colors**2.2) ** (1 / 2.2),
        "blurred": lambda: gaussian_filter(plain, (1, 1, 0)),
        "noisy": lambda: plain + np.random.default_rng(0).normal(0, 3, plain.shape),
        "jpeg": lambda: as_jpeg(plain.round().astype(np.uint8)),
    }
    labels = segment(np.clip(makers[how](), 0, 255).round().astype(np.uint8)).labels
    assert labels.max() == 5
    assert is_tidy(labels)
    if how == "box":
        shape_of_label = np.array([cover[:, labels == n].sum(1).argmax() for n in range(1, 6)])
        own_cover = np.take_along_axis(cover, shape_of_label[labels - 1][None], 0)
        assert (own_cover < 0.4).sum() < 0.02 * (own_cover < 1).sum() + 20


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("above", "line", "below", "width", "count"),
    [
        (WHITE, (146, 150, 190), NAVY, 1, 2),
        (WHITE, (146, 150, 190), NAVY, 2, 2),
        (WHITE, (146, 150, 190), NAVY, 3, 3),
        (WHITE, RED, NAVY, 1, 3),
        (WHITE, (0, 0, 0), (128,) * 3, 2, 3),
        (WHITE, (200,) * 3, WHITE, 1, 3),
    ],
)
def test_only_a_thin_blend_is_a_sliver(above, line, below, width, count):
    column = np.repeat([above, line, below], [69, width, 70 - width], axis=0).astype(np.uint8)
    image = column[:, None].repeat(200, axis=1)
    assert segment(image).count == segment(image.swapaxes(0, 1)).count == count


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("level", [96, 100, 104, 108])
def test_a_noisy_ground_is_one_region_wherever_the_lattice_falls(level):
    rows, columns = np.indices((300, 300)) % 20
    dots = np.hypot(rows - 10, columns - 10) < 5
    image = np.random.default_rng(0).normal(level + 50 * dots, 2.5)
    assert segment(image, value_range=(0, 100)).count == 1 + 15**2


@pytest.mark.usefixtures("blocks")
def test_the_graph_describes_the_labels():
    mask = np.random.default_rng(0).random((150, 200)) > 0.1
    result = segment(photo(size=(200, 150)), mask=mask)
    graph, labels = result._page.leaves.graph, result.labels.astype(int)
    assert_array_equal(graph.sizes[1:], np.bincount(labels.ravel())[1:])
    sides = [(labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])]
    pairs = np.sort(np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in sides]))
    pairs = pairs[(pairs[:, 0] > 0) & (pairs[:, 0] != pairs[:, 1])]
    expected = np.column_stack(np.unique(pairs, axis=0, return_counts=True))
    assert sorted(graph.edges.tolist()) == expected.tolist()


@pytest.mark.usefixtures("blocks")
def test_the_graph_has_the_mean_modes(monkeypatch):
    def unsharpened(modes, frame, box, *_):
        return copy_modes(modes, frame, box), slice(0, box.shape[1])

    monkeypatch.setattr("meanshift_cli.segmentation.tiles.sharpened_modes", unsharpened)
    image = gaussian_filter(photo("camera.png", (200, 150)).astype(float), 4)
    result = segment(image, value_range=(0, 200))
    sums = np.bincount(result.labels.ravel(), result.filtered.ravel())[1:]
    means = result._page.leaves.graph.means[1:, 0] * 16
    assert_allclose(means, sums / result.table["area"], atol=0.001)


@pytest.mark.parametrize("width", [1, 2])
def test_an_antialiased_outline_stays_and_has_no_fringe(width):
    fine = np.repeat([255, 0, 120], [202, 4 * width, 198 - 4 * width])
    image = fine.reshape(-1, 4).mean(axis=1).astype(np.uint8)[:, None].repeat(100, axis=1)
    assert segment(image).count == 3


@pytest.mark.usefixtures("blocks")
def test_no_neighbors_are_left_alike_once_the_slivers_have_gone():
    result = segment(photo("astronaut.jpg", (300, 300)), min_size=9)
    graph = result._page.leaves.graph.copy()
    assert graph.settle(9).max() == result.count


def test_pieces_are_made_whole_across_seams(monkeypatch):
    monkeypatch.setattr(RegionGraph, "settle", lambda graph, min_size, held=None: graph.identity())
    monkeypatch.setattr("meanshift_cli.segmentation.regions.SLIVER_ROUNDS", 0)
    mask = np.random.default_rng(0).random((60, 90)) > 0.02
    pieces = segment(photo(), mask=mask).labels
    monkeypatch.setattr("meanshift_cli.segmentation.tiles.BLOCK_SIDE", 15)
    assert_array_equal(segment(photo(), mask=mask).labels, pieces)


@pytest.mark.parametrize(("dark_border", "side"), [(90, 1), (40, 3)])
def test_a_sliver_weighs_the_colors_of_its_sides_against_their_borders(dark_border, side):
    sizes = np.array([0, 5000, 100, 5000])
    means = np.float32([[0], [0], [4.5], [10]])
    edges = np.int32([[1, 2, dark_border], [2, 3, 100]])
    assert find_slivers(RegionGraph(sizes, means, edges)).tolist() == [[2, side]]
