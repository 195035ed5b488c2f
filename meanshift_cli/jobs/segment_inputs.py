"""Open the pages that `segment` works on, and choose their black and white."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from meanshift_cli.core.survey import SAMPLES, Survey, pooled, survey
from meanshift_cli.core.value_range import ValueRange, automatic_range, choose_range
from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images import open_pages
from meanshift_cli.files.inputs import Input
from meanshift_cli.jobs.batch import Outcome, each, workers
from meanshift_cli.params.run import Run
from meanshift_cli.params.segment import SegmentFiles, SegmentParams
from meanshift_cli.raster import Raster, Selection

SHARED_SAMPLES = 8 * SAMPLES  # Pixels drawn from all inputs together,
MIN_SAMPLES = 16  # and from each at least.
Kind = tuple[str, int, bool]  # The type, the number of bands, and whether they are sRGB.


@dataclass(frozen=True)
class Reader:
    """Opens inputs with a run's bands, no-data and mask."""

    params: SegmentParams
    files: SegmentFiles
    folder: str  # The working folder, which a cluster's workers do not share.

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[dict[int, Raster]]:
        """Open pages by number.

        With `--page`, those like it are opened too, so that it gets the range of its whole stack.
        """
        number, bands, nodata = self.files.page, self.params.bands, self.params.nodata
        with contextlib.ExitStack() as stack:
            pages = stack.enter_context(open_pages(os.path.join(self.folder, path)))
            masks: Sequence[Raster | None] = [None]
            if self.files.mask:
                masks = stack.enter_context(open_pages(os.path.join(self.folder, self.files.mask)))
            if len(masks) not in (1, len(pages)):
                counts = f"{len(masks)} pages, but the image has {len(pages)}"
                raise MeanshiftError(f"the mask has {counts}")
            if (number or 1) > len(pages):
                raise MeanshiftError(f"--page asks for page {number} of {len(pages)}")
            chosen = pages[(number or 1) - 1]
            yield {
                n: Selection(page, bands, nodata, masks[(n - 1) % len(masks)])
                for n, page in enumerate(pages, 1)
                if not number or (page.shape, _kind(page)) == (chosen.shape, _kind(chosen))
            }


def page_ranges(
    pages: dict[int, Raster], given: Sequence[float] | None, shared: dict[Kind, ValueRange]
) -> dict[int, ValueRange]:
    """Give the pages of a stack one range, as far as their types and bands agree."""
    ranges = {
        kind: shared.get(kind) or choose_range(alike, given)
        for kind, alike in _by_kind(pages).items()
    }
    return {number: ranges[_kind(image)] for number, image in pages.items()}


def shared_ranges(reader: Reader, inputs: Sequence[Input], run: Run) -> dict[Kind, ValueRange]:
    """Choose one range for all inputs whose types and bands agree. Each input counts alike."""
    paths = sorted(item.path for item in inputs if not item.error)
    samples = max(SHARED_SAMPLES // max(len(paths), 1), MIN_SAMPLES)
    draw = functools.partial(_survey_file, reader, min(samples, SAMPLES))
    by_kind: dict[Kind, list[Survey]] = {}
    with workers(run):
        for surveys in each(draw, paths, len(paths), run):
            assert not isinstance(surveys, Outcome)
            for kind, part in surveys.items():
                by_kind.setdefault(kind, []).append(part)
    return {kind: automatic_range(pooled(parts)) for kind, parts in by_kind.items()}


def _survey_file(reader: Reader, samples: int, path: str) -> dict[Kind, Survey]:
    try:
        with reader.open(path) as pages:
            return {kind: survey(alike, samples) for kind, alike in _by_kind(pages).items()}
    except (OSError, MeanshiftError):  # It is reported when its turn comes to be segmented.
        return {}


def _by_kind(pages: dict[int, Raster]) -> dict[Kind, list[Raster]]:
    groups: dict[Kind, list[Raster]] = {}
    for image in pages.values():
        groups.setdefault(_kind(image), []).append(image)
    return groups


def _kind(image: Raster) -> Kind:
    return image.dtype.name, image.bands, image.color
