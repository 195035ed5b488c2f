"""The files that `segment` writes for one input.

To add a kind, name it in `params.segment.KINDS`, and give it a function and a row in `OUTPUTS`.
The function gets the pages that share a file, which is just one unless the row says otherwise.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from meanshift_cli.files.images.decoding import check_size
from meanshift_cli.files.images.writer import (
    check_label_size,
    labels_share_a_file,
    page_groups,
    write_label_pages,
    write_picture,
    write_tiff,
)
from meanshift_cli.files.tables.writer import write_csv
from meanshift_cli.imaging.color import to_bytes
from meanshift_cli.imaging.pictures import draw_filled, draw_overlay, label_colors
from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.value_range import range_for_pictures
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.limits import MAX_WHOLE_LABELS
from meanshift_cli.params.segment import SegmentFiles, SegmentParams
from meanshift_cli.runs.records import Basis
from meanshift_cli.runs.transaction import Transaction
from meanshift_cli.segmentation.measures import Measures, measure
from meanshift_cli.segmentation.pipeline import SegmentedPage
from meanshift_cli.segmentation.tiled_rasters import LabelMap

Columns = dict[str, Array]


@dataclass(frozen=True)
class PageCut:
    """One page at one merge level or scale, which is what a kind writes.

    Attributes
    ----------
    page : SegmentedPage
    labels : LabelMap
    number : int or None
        The page's number, if there are several.
    source : str
        The path of the input.
    measures : Measures or None
    """

    page: SegmentedPage
    labels: LabelMap
    number: int | None
    source: str
    measures: Measures | None

    def numbered(self, columns: Columns) -> Columns:
        """Put a `page` column before others, if there are several pages."""
        if self.number is None:
            return columns
        rows = len(next(iter(columns.values())))
        return {"page": np.full(rows, self.number)} | columns

    def measured(self) -> Measures:
        """Return the measures. Kinds that say that they need them share one set."""
        return self.measures or measure(self.page.image, self.labels)


def _write_labels(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    write_label_pages(path, [cut.labels for cut in cuts], workers)


def _write_overlay(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    (cut,) = cuts
    image = cut.page.image
    shown = range_for_pictures(image, cut.page.climb.value_range, brighten=True)
    write_picture(path, draw_overlay(image, shown, cut.labels, cut.labels.count, workers=workers))


def _write_mean(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    (cut,) = cuts
    shown = range_for_pictures(cut.page.image, cut.page.climb.value_range, brighten=False)
    means = np.vstack([shown.low, cut.measured().means])  # No-data is black.
    colors = to_bytes(means[None], shown)[0]
    write_picture(path, draw_filled(cut.labels, colors, workers))


def _write_color(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    (cut,) = cuts
    write_picture(path, draw_filled(cut.labels, label_colors(cut.labels.count), workers))


def _write_filtered(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    images = [cut.page.filtered(workers) for cut in cuts]
    has_gaps = any(image.has_gaps() for image in images)
    nodata = f"{images[0].nodata:.17g}" if has_gaps else None
    write_tiff(path, images, images[0].dtype, nodata, workers)


def _write_table(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    write_csv(path, _stacked([cut.numbered(cut.measured().columns) for cut in cuts]))


def _write_tree(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    write_csv(path, _stacked([cut.numbered(cut.page.tree().columns()) for cut in cuts]))


def _write_polygons(path: str, cuts: Sequence[PageCut], workers: Workers) -> None:
    from meanshift_cli.files.vectors.geojson import write_polygons

    label_maps = (cut.labels.whole(workers) for cut in cuts)
    tables = (cut.numbered(cut.measured().columns) for cut in cuts)
    pages = zip(label_maps, tables, strict=True)
    write_polygons(path, pages, cuts[0].page.image.position, cuts[0].source)


def _stacked(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _never(images: Sequence[Raster], files: SegmentFiles) -> bool:
    return False


def _always(images: Sequence[Raster], files: SegmentFiles) -> bool:
    return True


def _fit_a_label_stack(images: Sequence[Raster], files: SegmentFiles) -> bool:
    return labels_share_a_file(images, files.label_format)


def _have_one_type(images: Sequence[Raster], files: SegmentFiles) -> bool:
    return len({(image.shape, image.bands, image.dtype) for image in images}) == 1


def _have_one_header(images: Sequence[Raster], files: SegmentFiles) -> bool:
    return len({(image.bands, image.position is None) for image in images}) == 1


@dataclass(frozen=True)
class OutputKind:
    """One value of `--write`.

    Attributes
    ----------
    ending : str
        What follows the stem. It may name `{label_format}`.
    write : callable
        Writes the pages that share a file.
    share_a_file : callable
        Tells whether the pages of a stack go into one file. By default each has its own.
    needs_measures : bool
        Whether it calls `PageCut.measured`.
    needs_whole_labels : bool
        Whether it holds a whole label map in memory, which limits the size of the image.
    depends_on_cut : bool
        If not, one file serves every merge level or scale.
    """

    ending: str
    write: Callable[[str, Sequence[PageCut], Workers], None]
    share_a_file: Callable[[Sequence[Raster], SegmentFiles], bool] = _never
    needs_measures: bool = False
    needs_whole_labels: bool = False
    depends_on_cut: bool = True


OUTPUTS = MappingProxyType(
    {
        "labels": OutputKind(".labels.{label_format}", _write_labels, _fit_a_label_stack),
        "overlay": OutputKind(".overlay.jpg", _write_overlay),
        "mean": OutputKind(".mean.png", _write_mean, needs_measures=True),
        "color": OutputKind(".color.png", _write_color),
        "filtered": OutputKind(
            ".filtered.tif",
            _write_filtered,
            _have_one_type,
            depends_on_cut=False,
        ),
        "table": OutputKind(
            ".regions.csv",
            _write_table,
            _have_one_header,
            needs_measures=True,
        ),
        "polygons": OutputKind(
            ".regions.geojson",
            _write_polygons,
            _always,
            needs_measures=True,
            needs_whole_labels=True,
        ),
        "tree": OutputKind(".tree.csv", _write_tree, _always, depends_on_cut=False),
    }
)


def ending_of(kind: str, files: SegmentFiles) -> str:
    """Return what follows the stem in the name of a kind of file."""
    return OUTPUTS[kind].ending.format(label_format=files.label_format)


def level_name(level: float) -> str:
    """Write a merge level or a scale as its folder and the summary name it."""
    return f"{level:.12g}"


def check_limits(images: Sequence[Raster], files: SegmentFiles) -> None:
    """Refuse, before the work starts, pages that are too large for a kind that is asked for."""
    if "labels" in files.write:
        check_label_size(images, files.label_format)
    for name in files.write:
        if OUTPUTS[name].needs_whole_labels:
            for image in images:
                check_size(image.shape, MAX_WHOLE_LABELS, f" for --write {name}")


def write_outputs(
    pages: dict[int, SegmentedPage],
    source: str,
    files: SegmentFiles,
    transaction: Transaction,
    workers: Workers,
) -> None:
    """Stage and write every file of one input, whose `pages` are keyed by their numbers."""
    params = pages[min(pages)].params
    images = [page.image for page in pages.values()]
    levels = _cut_pages(pages, source, files, workers)
    writes = []
    for name in files.write:
        kind, ending = OUTPUTS[name], ending_of(name, files)
        groups = page_groups(list(pages), apart=not kind.share_a_file(images, files))
        for index, cuts in enumerate(levels if kind.depends_on_cut else levels[:1]):
            folder, basis = _place(params, index if kind.depends_on_cut else None)
            for tag, numbers in groups.items():
                file_name = folder + transaction.stem + tag + ending
                path = transaction.stage(file_name, transaction.basis | basis)
                held = [cuts[number] for number in numbers]
                writes.append(functools.partial(kind.write, path, held, workers))
    workers.map(lambda write: write(), writes)


def _cut_pages(
    pages: dict[int, SegmentedPage], source: str, files: SegmentFiles, workers: Workers
) -> list[dict[int, PageCut]]:
    """Return, for each merge level or scale, each page by its number."""
    needs_measures = any(OUTPUTS[kind].needs_measures for kind in files.write)

    def cut_page(level: int, number: int) -> PageCut:
        page = pages[number]
        labels = page.cuts[level]
        measures = measure(page.image, labels) if needs_measures else None
        return PageCut(page, labels, number if len(pages) > 1 else None, source, measures)

    def cut_level(level: int) -> dict[int, PageCut]:
        cuts = workers.map(functools.partial(cut_page, level), pages)
        return dict(zip(pages, cuts, strict=True))

    return workers.map(cut_level, range(len(pages[min(pages)].cuts)))


def _place(params: SegmentParams, level: int | None) -> tuple[str, Basis]:
    """Return a file's folder, and what the files in that folder must have in common.

    Each of several levels has a folder. Level None stands for a file that serves them all.
    The folder is part of each topic's name, so that files in different folders never disagree.
    """
    levels = params.levels
    folder = ""
    if level is not None and len(levels) > 1:
        folder = f"{'merge' if params.merge else 'scale'}-{level_name(levels[level])}/"
    is_by_objects = params.hierarchy == "objects"
    leaves = params.radii(), is_by_objects, params.regions  # What decides the finest regions.
    basis = {f"leaves in ./{folder}": repr(leaves)}
    if level is not None:
        basis[f"cut in ./{folder}"] = repr(levels[level] if levels else None)
    return folder, basis
