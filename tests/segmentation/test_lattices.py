import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meanshift_cli.imaging.box import Box
from meanshift_cli.segmentation.lattices import lattices, reach

IMAGE = Box(0, 0, 45, 50)
CORNER = st.integers(0, 35)
SIDE = st.integers(1, 10)


def pixels_of(box):
    return set(itertools.product(range(box.top, box.bottom), range(box.left, box.right)))


@pytest.mark.parametrize("spacing", [1, 2, 4, 8])
@given(CORNER, CORNER, SIDE, SIDE)
def test_each_pixel_comes_once_and_after_its_neighbors(spacing, top, left, height, width):
    box = Box(top, left, top + height, left + width)
    done, in_image = set(), pixels_of(IMAGE)
    for lattice in lattices(box, IMAGE, spacing):
        pixels = set(itertools.product(lattice.rows, lattice.columns))
        assert not pixels & done
        for down, across in lattice.neighbors()[:4].tolist() if lattice.has_neighbors else []:
            assert {(row + down, column + across) for row, column in pixels} & in_image <= done
        done |= pixels
    assert pixels_of(box) <= done <= pixels_of(box.grown(reach(spacing)).clipped(IMAGE))
