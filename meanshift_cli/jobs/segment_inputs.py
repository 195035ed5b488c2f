"""Open the pages that `segment` works on, and choose their black and white."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.images.reader import open_pages
from meanshift_cli.imaging.collection import Collection
from meanshift_cli.imaging.raster import PixelType, Raster
from meanshift_cli.imaging.selection import Selection
from meanshift_cli.imaging.survey import SAMPLES, Survey, pooled, survey
from meanshift_cli.imaging.value_range import ValueRange, automatic_range, choose_range
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.segment import SegmentFiles, SegmentParams
from meanshift_cli.runs.inputs import Input, absolute

SHARED_SAMPLES = 8 * SAMPLES  # Pixels drawn from all inputs together,
MIN_SAMPLES = 16  # and from each at least.


@dataclass(frozen=True)
class PageReader:
    """Opens inputs with a run's bands, no-data and mask, whose path is absolute."""

    params: SegmentParams
    files: SegmentFiles
    mask_path: str | None

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[dict[int, Raster]]:
        """Open pages by their number, from 1.

        With `--page`, those like it are opened too, so that it gets the range of its whole stack.
        """
        with contextlib.ExitStack() as cleanup:
            pages = cleanup.enter_context(open_pages(path))
            masks = self._masks(len(pages), cleanup)
            yield {
                index + 1: Selection(pages[index], self.params.bands, self.params.nodata, mask)
                for index, mask in enumerate(masks)
                if self._is_needed(index, pages)
            }

    def _masks(self, count: int, cleanup: contextlib.ExitStack) -> Sequence[Raster | None]:
        """Return the mask of each of `count` pages."""
        if not self.mask_path:
            return [None] * count
        masks = cleanup.enter_context(open_pages(self.mask_path))
        if len(masks) == 1:
            return [masks[0]] * count
        if len(masks) != count:
            raise MeanshiftError(f"the mask has {len(masks)} pages, but the image has {count}")
        return masks

    def _is_needed(self, index: int, pages: Sequence[Raster]) -> bool:
        number = self.files.page
        if not number:
            return True
        if number > len(pages):
            raise MeanshiftError(f"--page asks for page {number} of {len(pages)}")
        page, chosen = pages[index], pages[number - 1]
        return page.shape == chosen.shape and page.pixel_type == chosen.pixel_type


def page_ranges(
    pages: dict[int, Raster],
    given: Sequence[float] | None,
    shared: dict[PixelType, ValueRange],
    workers: Workers,
) -> dict[int, ValueRange]:
    """Give the pages of a stack one range, as far as their types agree."""
    ranges = {
        pixel_type: shared.get(pixel_type) or choose_range(alike, given, workers)
        for pixel_type, alike in _by_type(pages).items()
    }
    return {number: ranges[image.pixel_type] for number, image in pages.items()}


def shared_ranges(
    reader: PageReader, inputs: Sequence[Input], workers: Workers
) -> dict[PixelType, ValueRange]:
    """Choose one range for all inputs whose types agree. Each input counts alike."""
    paths = [absolute(item.path) for item in sorted(inputs) if not item.error]
    share = SHARED_SAMPLES // max(len(paths), 1)
    samples = min(max(share, MIN_SAMPLES), SAMPLES)
    read = functools.partial(_survey_file, reader, samples, workers)
    # A bad file is reported when its turn comes to be segmented.
    surveys = Collection(paths, read, workers, skip_failures=True)

    by_type: dict[PixelType, list[Survey]] = defaultdict(list)
    for _, of_file in surveys.each(_as_read, range(len(paths))):
        for pixel_type, part in of_file.items():
            by_type[pixel_type].append(part)
    return {pixel_type: automatic_range(pooled(parts)) for pixel_type, parts in by_type.items()}


def _survey_file(
    reader: PageReader, samples: int, workers: Workers, path: str
) -> dict[PixelType, Survey]:
    with reader.open(path) as pages:
        groups = _by_type(pages).items()
        return {pixel_type: survey(alike, workers, samples) for pixel_type, alike in groups}


def _as_read(_: int, surveys: dict[PixelType, Survey]) -> dict[PixelType, Survey]:
    return surveys


def _by_type(pages: dict[int, Raster]) -> dict[PixelType, list[Raster]]:
    groups = defaultdict(list)
    for image in pages.values():
        groups[image.pixel_type].append(image)
    return groups
