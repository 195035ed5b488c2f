"""The files that `segment` writes for one input."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from meanshift_cli.core.bands import to_bytes
from meanshift_cli.core.parallel import spread
from meanshift_cli.core.pictures import draw_filled, draw_overlay, label_colors
from meanshift_cli.core.segment.measure import Measures, measure
from meanshift_cli.core.segment.pipeline import Page
from meanshift_cli.core.segment.tiles import read_whole
from meanshift_cli.core.value_range import range_for_pictures
from meanshift_cli.files.results import Result
from meanshift_cli.files.writers import (
    check_label_format,
    page_groups,
    write_label_pages,
    write_picture,
    write_tiff,
)
from meanshift_cli.params.segment import SegmentFiles, SegmentParams
from meanshift_cli.raster import Array

ENDINGS = {
    "overlay": ".overlay.jpg",
    "mean": ".mean.png",
    "color": ".color.png",
    "filtered": ".filtered.tif",
    "table": ".regions.csv",
    "polygons": ".regions.geojson",
    "tree": ".tree.csv",
}
PICTURES = ("overlay", "mean", "color")
MEASURED = {"mean", "table", "polygons"}
LEVEL_FREE = ("filtered", "tree")  # The same at every merge level or scale.


def endings(files: SegmentFiles) -> list[str]:
    """List what follows the stem in the name of each kind that is written."""
    return [ENDINGS.get(kind, f".labels.{files.label_format}") for kind in files.write]


def level_name(level: float) -> str:
    """Write a merge level or a scale as its folder and the summary name it."""
    return f"{level:.12g}"


@dataclass
class Writer:
    """Stages the outputs of one file's `pages`, which are keyed by page number."""

    result: Result
    files: SegmentFiles
    params: SegmentParams
    source: str
    pages: dict[int, Page]
    _measures: dict[tuple[int, int], Measures] = field(default_factory=dict)

    def tasks(self) -> list[Callable[[], None]]:
        """Name every file, and return the independent calls that write them."""
        levels, prefix = self.params.levels, "merge" if self.params.merge else "scale"
        cuts = range(max(len(levels), 1))
        if MEASURED.intersection(self.files.write):
            keys = [(number, cut) for number in self.pages for cut in cuts]
            self._measures = dict(zip(keys, spread(self._measure, keys), strict=True))
        tasks: list[Callable[[], None]] = []
        for kind, ending in zip(self.files.write, endings(self.files), strict=True):
            for cut in [0] if kind in LEVEL_FREE else cuts:
                several = len(levels) > 1 and kind not in LEVEL_FREE
                folder = f"{prefix}-{level_name(levels[cut])}/" if several else ""
                for tag, numbers in self._groups(kind).items():
                    path = self.result.stage(folder + self.result.stem + tag + ending)
                    tasks.append(functools.partial(getattr(self, f"_{kind}"), path, numbers, cut))
        return tasks

    def _groups(self, kind: str) -> dict[str, list[int]]:
        """Say which pages share a file."""
        images = [page.image for page in self.pages.values()]
        apart = kind in PICTURES
        if kind == "labels":
            apart = check_label_format(images, self.files.label_format)
        elif kind == "filtered":
            apart = len({(i.shape, i.bands, i.dtype) for i in images}) > 1
        elif kind == "table":
            apart = len({(i.bands, i.position is None) for i in images}) > 1
        return page_groups(list(self.pages), apart)

    def _measure(self, key: tuple[int, int]) -> Measures:
        page = self.pages[key[0]]
        return measure(page.image, page.cuts[key[1]])

    def _numbered(self, number: int, columns: dict[str, Array]) -> dict[str, Array]:
        rows = len(next(iter(columns.values())))
        return ({"page": np.full(rows, number)} if len(self.pages) > 1 else {}) | columns

    def _labels(self, path: str, numbers: list[int], cut: int) -> None:
        write_label_pages(path, [self.pages[number].cuts[cut] for number in numbers], spread)

    def _filtered(self, path: str, numbers: list[int], _: int) -> None:
        images = [self.pages[number].filtered() for number in numbers]
        nodata = f"{images[0].nodata:.17g}" if any(image.has_gaps() for image in images) else None
        write_tiff(path, images, images[0].dtype, nodata, spread)

    def _overlay(self, path: str, numbers: list[int], cut: int) -> None:
        page = self.pages[numbers[0]]
        labels = page.cuts[cut]
        shown = range_for_pictures(page.image, page.climb.value_range, brighten=True)
        write_picture(path, draw_overlay(page.image, shown, labels, labels.count))

    def _mean(self, path: str, numbers: list[int], cut: int) -> None:
        page, means = self.pages[numbers[0]], self._measures[numbers[0], cut].means
        shown = range_for_pictures(page.image, page.climb.value_range, brighten=False)
        colors = to_bytes(np.vstack([shown.low, means])[None], shown)[0]
        write_picture(path, draw_filled(page.cuts[cut], colors))

    def _color(self, path: str, numbers: list[int], cut: int) -> None:
        labels = self.pages[numbers[0]].cuts[cut]
        write_picture(path, draw_filled(labels, label_colors(labels.count)))

    def _table(self, path: str, numbers: list[int], cut: int) -> None:
        _write_rows(path, [self._numbered(n, self._measures[n, cut].columns) for n in numbers])

    def _tree(self, path: str, numbers: list[int], _: int) -> None:
        _write_rows(path, [self._numbered(n, self.pages[n].tree().columns()) for n in numbers])

    def _polygons(self, path: str, numbers: list[int], cut: int) -> None:
        from meanshift_cli.files.polygons import write_polygons

        tables = [self._numbered(n, self._measures[n, cut].columns) for n in numbers]
        maps = (read_whole(self.pages[n].cuts[cut])[..., 0] for n in numbers)
        position = self.pages[numbers[0]].image.position
        write_polygons(path, zip(maps, tables, strict=True), position, self.source)


def _write_rows(path: str, tables: list[dict[str, Array]]) -> None:
    from meanshift_cli.files.csv_writer import write_csv

    write_csv(path, {name: np.concatenate([table[name] for table in tables]) for name in tables[0]})
