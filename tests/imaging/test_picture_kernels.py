import numpy as np
import pytest
from numpy.testing import assert_array_equal

from meanshift_cli.imaging._pictures import draw_boundaries
from meanshift_cli.jit.lanes import WIDTH


@pytest.mark.parametrize("line", [1, 3])
def test_lines_shadows_and_missing_pixels_are_drawn_as_pixel_by_pixel(line):
    random = np.random.default_rng(0)
    labels = random.integers(4, size=(3, 4), dtype=np.uint32).repeat(9, 0).repeat(9, 1)
    picture = random.integers(256, size=(*labels.shape, 3), dtype=np.uint8)

    expected = picture.astype(int)
    for (y, x), own in np.ndenumerate(labels):
        after = [*labels[y, x : x + line + 1], *labels[y : y + line + 1, x]]
        before = [*labels[y, max(x - line, 0) : x], *labels[max(y - line, 0) : y, x]]
        if own == 0:
            expected[y, x] = 144 if (y // 8 + x // 8) % 2 else 112
        elif set(after) - {own}:
            expected[y, x] = (expected[y, x] + 3 * np.array([255, 235, 70])) // 4
        elif set(before) - {own}:
            expected[y, x] = expected[y, x] * 9 // 16

    draw_boundaries(np.pad(labels, [(line, line), (line, line + WIDTH)], "edge"), line, picture)
    assert_array_equal(picture, expected)
