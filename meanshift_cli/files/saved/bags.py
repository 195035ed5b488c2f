"""`bags.npz`: a vocabulary, and the bag, layout, name and path of every image."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meanshift_cli.files.saved.archive import checked, damaged, encode_saved, load_saved
from meanshift_cli.files.saved.vocabulary import check_vocabulary
from meanshift_cli.jit.arrays import Array
from meanshift_cli.params.words import LAYOUT_SIDE


@dataclass(frozen=True)
class SavedBags:
    """One row for each image. `settings` and `arrays` are those of the vocabulary."""

    names: list[str]
    paths: list[str]
    bags: Array
    layouts: Array
    settings: Mapping[str, Any]
    arrays: Mapping[str, Array]


def encode_bags(saved: SavedBags) -> bytes:
    """Return the bytes of a bags file."""
    texts = {"images": np.array(saved.names), "paths": np.array(saved.paths)}
    arrays = {**saved.arrays, **texts, "bags": saved.bags, "layouts": saved.layouts}
    return encode_saved("bags", saved.settings, arrays)


def read_bags(path: Path) -> SavedBags:
    """Return the content of a bags file."""
    settings, arrays = load_saved(path, "bags")
    check_vocabulary(settings, arrays)
    names = checked(arrays, "images", "U", (None,)).tolist()
    paths = checked(arrays, "paths", "U", (len(names),)).tolist()
    bags = checked(arrays, "bags", "f", (len(names), settings["levels"][0]))
    layouts = checked(arrays, "layouts", "B", (len(names), LAYOUT_SIDE**2))
    if bags.min() < 0 or not bags.any(axis=1).all():
        raise damaged(path, "'bags' are not distributions")
    for name in ("images", "paths", "bags", "layouts"):
        del arrays[name]
    return SavedBags(names, paths, bags, layouts, settings, arrays)
