import numpy as np
import pytest

from meanshift_cli import MeanshiftError
from meanshift_cli.files.saved import archive as saved
from meanshift_cli.files.saved.archive import SavedEntries, checked_array, encode_saved, load_saved

ARRAYS = {"b": np.arange(600.0).reshape(20, 30), "a": np.array(["é", "=1"])}


def test_round_trip_and_equal_bytes(tmp_path):
    content = encode_saved("centers", {"x": 1, "y": [2]}, ARRAYS)
    reordered = {"a": ARRAYS["a"], "b": np.asfortranarray(ARRAYS["b"])}
    assert content == encode_saved("centers", {"y": [2], "x": 1}, reordered)
    (path := tmp_path / "fit.npz").write_bytes(content)
    settings, arrays = load_saved(path, "centers")
    assert settings == {"x": 1, "y": [2]}
    assert all(np.array_equal(arrays[name], ARRAYS[name]) for name in ARRAYS)
    with pytest.raises(MeanshiftError, match="damaged: it lacks 'c'"):
        arrays["c"]


def test_damaged_foreign_and_newer_are_told_apart(tmp_path, monkeypatch):
    good, path = encode_saved("centers", {}, ARRAYS), tmp_path / "fit.npz"
    np.savez(path, a=[1])
    plain = path.read_bytes()
    np.savez(path, meanshift=np.array([{}], object))
    pickled = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(saved, "VERSION", saved.VERSION + 1)
        newer = encode_saved("centers", {}, ARRAYS)
    for content, message in [
        (good[:-40], "is damaged"),
        (good[:400] + bytes(20) + good[420:], "is damaged"),
        (b"", "is damaged"),
        (pickled, "is damaged"),
        (plain, "not a centers file made by meanshift"),
        (b"a,b\n1,2\n", "not a centers file made by meanshift"),
        (encode_saved("bags", {}, ARRAYS), "a bags file, not a centers file"),
        (newer, "newer meanshift"),
    ]:
        path.write_bytes(content)
        with pytest.raises(MeanshiftError, match=message):
            load_saved(path, "centers")


def test_an_axis_of_any_length_may_not_be_empty(tmp_path):
    arrays = SavedEntries(tmp_path / "fit.npz", {"full": np.ones((2, 3)), "empty": np.ones((0, 3))})
    assert checked_array(arrays, "full", "f", (None, 3)) is arrays["full"]
    with pytest.raises(MeanshiftError, match="'empty' has the wrong shape"):
        checked_array(arrays, "empty", "f", (None, 3))
