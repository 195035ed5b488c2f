"""Saved vocabularies and bags. The version 1 files come from `IMAGES`, and must never change."""

from pathlib import Path

import numpy as np
import pytest
from naive_words import stripes
from numpy.testing import assert_allclose

from meanshift_cli import MeanshiftError, bag, search
from meanshift_cli.files.saved.archive import encode_saved, load_saved
from meanshift_cli.jobs.bag import load_bags
from meanshift_cli.jobs.words import load_vocabulary

DATA = Path(__file__).parents[2] / "data"
IMAGES = [np.dstack([stripes(n, 3 * n + c) for c in range(3)]) for n in range(4)]


@pytest.mark.parametrize("support", ["grid", "random"])
def test_version_1_files_still_give_their_bags(support):
    saved, paths = load_bags(DATA / f"bags-{support}-v1.npz")
    found = bag(IMAGES, vocabulary=load_vocabulary(DATA / f"vocabulary-{support}-v1.npz"))
    assert paths == [f"{number}.png" for number in range(4)]
    for ours, theirs in zip(found.levels, saved.levels, strict=True):
        assert_allclose(ours, theirs, atol=1e-6)
    assert search(IMAGES[2], saved).images[0] == 2


@pytest.mark.parametrize(
    ("support", "change"),
    [
        ("grid", {"size": 500}),
        ("grid", {"stride": None}),
        ("grid", {"describe": "gradient"}),
        ("grid", {"describe": "unknown"}),
        ("grid", {"levels": []}),
        ("grid", {"centers": np.zeros((6, 28))}),
        ("grid", {"level2_labels": np.arange(6)}),
        ("grid", {"bags": np.full((4, 6), np.nan)}),
        ("grid", {"bags": np.full((4, 6), -0.5)}),
        ("grid", {"bags": np.zeros((4, 6))}),
        ("grid", {"paths": np.array(["one"])}),
        ("random", {"sigma": 0}),
        ("random", {"parts": np.zeros((1, 2, 2), np.uint8)}),
        ("random", {"anchors": np.zeros((8, 8, 8, 3))}),
    ],
)
def test_wrong_content_is_reported_as_damage(tmp_path, support, change):
    settings, arrays = load_saved(DATA / f"bags-{support}-v1.npz", "bags")
    for name, value in change.items():
        entries = arrays if name in arrays else settings
        entries[name] = value
    (tmp_path / "bags.npz").write_bytes(encode_saved("bags", settings, arrays))
    with pytest.raises(MeanshiftError, match="is damaged"):
        load_bags(tmp_path / "bags.npz")


def test_one_kind_is_not_taken_for_the_other():
    with pytest.raises(MeanshiftError, match="is a vocabulary file, not a bags file"):
        load_bags(DATA / "vocabulary-grid-v1.npz")
