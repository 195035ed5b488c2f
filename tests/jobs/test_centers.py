from pathlib import Path

import pytest
import tifffile
from support import ROOT, halves, meanshift, save

pytestmark = pytest.mark.usefixtures("here")


def test_version_1_centers_of_a_table_still_apply():
    Path("new.csv").write_text("name,a,b,c\nx,0,1,9\ny,9,1,0\n")
    meanshift("infokmeans", "new.csv", "--centers", ROOT / "tests/data/centers-table-v1.npz")
    lines = Path("meanshift-out/new.clusters.csv").read_text().splitlines()
    assert [line[:3] for line in lines[1:]] == ["x,1", "y,2"]


def test_version_1_centers_of_an_image_still_apply():
    save("new.png", halves([30, 30, 200], [200, 30, 30], shape=(60, 90)))
    meanshift("infokmeans", "new.png", "--centers", ROOT / "tests/data/centers-image-v1.npz")
    assert tifffile.imread("meanshift-out/new.clusters.tif")[30, [5, -5]].tolist() == [1, 2]
