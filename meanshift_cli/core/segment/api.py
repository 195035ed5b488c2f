"""`segment`, for Python callers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from meanshift_cli.core import parallel
from meanshift_cli.core.scale import choose_scale
from meanshift_cli.core.segment.devices import choose_device
from meanshift_cli.core.segment.measure import measure
from meanshift_cli.core.segment.pipeline import Page, segment_page
from meanshift_cli.core.segment.tiles import Workshop, read_whole
from meanshift_cli.errors import UsageError
from meanshift_cli.params.segment import Execution, SegmentParams
from meanshift_cli.raster import Array, Selection, as_raster

KEEP_MODES = 4_000_000  # Pixels. A larger image climbs again if `filtered` is asked for.


@dataclass(frozen=True)
class Segmentation:
    """The regions of one image.

    `labels` runs from 1 to `count` in raster order, with 0 for no-data. `levels` has the labels for
    each `merge` level, of which `labels` is the first. `value_range` lists the (black, white) pair
    that was used, or one for each band.
    """

    labels: Array
    count: int
    levels: dict[float, Array]
    value_range: list[list[float]]
    _page: Page = field(repr=False)

    @functools.cached_property
    def filtered(self) -> Array:
        """Each pixel's mode, in the input's units and type."""
        with parallel.threads(None):
            values = read_whole(self._page.filtered())
        return values[..., 0] if values.shape[2] == 1 else values

    @functools.cached_property
    def table(self) -> dict[str, Array]:
        """The columns of `--write table`."""
        return measure(self._page.image, self._page.cuts[0]).columns

    @property
    def tree(self) -> dict[str, Array] | None:
        """The columns of `--write tree`, if a tree was built."""
        return self._page.tree.columns() if self._page.tree else None

    def cut(self, merge: float | None = None, regions: int | None = None) -> Array:
        """Return the labels at another level or region count, without segmenting again."""
        if self._page.tree is None:
            raise UsageError("there is no tree to cut: give segment merge, regions or tree=True")
        SegmentParams(merge=() if merge is None else (merge,), regions=regions)
        return read_whole(self._page.leaves.relabeled(self._page.tree.cut(merge, regions)))[..., 0]


def segment(
    image: Any,
    *,
    spatial_radius: float | None = None,
    range_radius: float | None = None,
    min_size: int | None = None,
    merge: float | Sequence[float] | None = None,
    regions: int | None = None,
    tree: bool = False,
    mask: Any = None,
    nodata: float | None = None,
    bands: Sequence[int] | None = None,
    value_range: Sequence[float] | None = None,
    tile: int | None = None,
    device: str = Execution.device,
    threads: int | None = None,
) -> Segmentation:
    """Split an image into connected regions by mean shift, and perhaps merge them into objects.

    `image` is (rows, columns) or (rows, columns, bands), of any real type. Three bands are RGB
    unless `bands` is given. The other parameters are the command's flags: the radii default to 8
    and `min_size` to 50, or to finer values with `merge`, `regions` or `tree`.
    """
    levels = () if merge is None else tuple(np.atleast_1d(merge).tolist())
    chosen = None if bands is None else tuple(bands)
    ends = None if value_range is None else tuple(value_range)
    params = SegmentParams(
        spatial_radius, range_radius, min_size, levels, regions, tree, nodata, chosen, ends
    )
    execution = Execution(tile, device)
    raster = Selection(as_raster(image), chosen, nodata, None if mask is None else as_raster(mask))
    with parallel.threads(threads):
        scale = choose_scale([raster], ends)
        device = choose_device(execution.device, raster.size)
        page = segment_page(
            raster, scale, params, device, Workshop(tile, raster.size <= KEEP_MODES)
        )
        maps = [read_whole(cut)[..., 0] for cut in page.cuts]
    by_level = dict(zip(levels, maps, strict=False))
    return Segmentation(maps[0], page.cuts[0].count, by_level, scale.ranges, page)
