"""`segment`, for Python callers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from meanshift_cli.errors import UsageError
from meanshift_cli.imaging.raster import Selection, as_raster, read_whole
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import thread_pool
from meanshift_cli.params.segment import Execution, SegmentParams
from meanshift_cli.segmentation.devices import choose_device
from meanshift_cli.segmentation.measures import measure
from meanshift_cli.segmentation.pipeline import SegmentedPage, for_image, segment_page
from meanshift_cli.segmentation.tiles import Tiling

KEEP_MODES = 4_000_000  # Pixels. A larger image climbs again if `filtered` is asked for.


@dataclass(frozen=True)
class Segmentation:
    """The regions of one image.

    Attributes
    ----------
    labels : (rows, columns) array
        From 1 to `count` in raster order, with 0 for no-data.
    count : int
    levels : dict
        The labels for each `merge` level or `scale`, of which `labels` is the first.
    value_range : list
        The (black, white) pair that was used, or one for each band.
    by : {"color", "objects"}
        The hierarchy that `tree` lists and that `cut` counts `regions` in.
    """

    labels: Array
    count: int
    levels: dict[float, Array]
    value_range: list[list[float]]
    by: str
    _page: SegmentedPage = field(repr=False)

    @functools.cached_property
    def filtered(self) -> Array:
        """Each pixel's mode, in the input's units and type."""
        with thread_pool(None) as workers:
            values = read_whole(self._page.filtered(workers), workers)
        return values[..., 0] if values.shape[2] == 1 else values

    @functools.cached_property
    def table(self) -> dict[str, Array]:
        """The columns of `--write table`."""
        return measure(self._page.image, self._page.cuts[0]).columns

    @functools.cached_property
    def tree(self) -> dict[str, Array]:
        """The columns of `--write tree`."""
        return self._page.tree().columns()

    def cut(
        self,
        merge: float | None = None,
        regions: int | None = None,
        *,
        scale: float | None = None,
        by: str | None = None,
    ) -> Array:
        """Return the labels at another merge level, scale or number of regions.

        A cut of this result's hierarchy is immediate. The first cut of the other one segments the
        image again, because the two start from different regions. If `segment` had to halve the
        range radius to reach its `regions`, a scale is in terms of that radius.

        Parameters
        ----------
        merge, regions, scale : optional
            One of them, as for `segment`. With none, the finest regions are returned.
        by : {"color", "objects"}, optional
            The hierarchy for `regions`. Default: this result's.

        Examples
        --------
        >>> stripes = np.repeat([[0, 200, 250]], 20, axis=1).repeat(20, axis=0)
        >>> segment(stripes).cut(regions=2)[0, ::20].tolist()
        [1, 2, 2]
        """
        by = by or (self.by if regions else None)
        wanted = SegmentParams(merge=_numbers(merge), scale=_numbers(scale), regions=regions, by=by)
        if len(wanted.levels) > 1:
            raise UsageError("cut takes one level or scale")
        with thread_pool(None) as workers:
            page = self._page if wanted.hierarchy in (None, self.by) else self._other_page
            return read_whole(page.cut(max(wanted.levels, default=0), regions), workers)[..., 0]

    @functools.cached_property
    def _other_page(self) -> SegmentedPage:
        page, merge = self._page, (0.0,) if self.by == "color" else ()
        params = replace(page.params, merge=merge, scale=(), regions=None, by=None)
        tiling = Tiling(page.tiling.tile)
        with thread_pool(None) as workers:
            return segment_page(
                page.image, page.climb.value_range, params, page.climb.device, tiling, workers
            )


def segment(
    image: Any,
    *,
    spatial_radius: float | None = None,
    range_radius: float | None = None,
    min_size: int | None = None,
    merge: float | Sequence[float] | None = None,
    scale: float | Sequence[float] | None = None,
    regions: int | None = None,
    by: str | None = None,
    tree: bool = False,
    mask: Any = None,
    nodata: float | None = None,
    bands: Sequence[int] | None = None,
    value_range: Any = None,
    tile: int | None = None,
    device: str = Execution.device,
    threads: int | None = None,
) -> Segmentation:
    """Split an image into connected regions by mean shift, and perhaps join those further.

    Parameters
    ----------
    image : (rows, columns) or (rows, columns, bands) array
        Of any real type. Three bands are RGB unless `bands` is given.
    spatial_radius, range_radius : float, optional
        In pixels, and where black to white is 100. Default 8 and 8, or 7 and 6 by objects.
    min_size : int, optional
        The smallest region in pixels. Default 50, or 25 by objects.
    merge : float or sequence of float, optional
        Join regions into objects, up to a level from 0 to 1.
    scale : float or sequence of float, optional
        Join regions by color, keeping details that are this many pixels wide and differ by one
        range radius.
    regions : int, optional
        Join until this many are left.
    by : {"objects", "color"}, optional
        How `regions` joins. Default: by objects in a photo, and by color in other data.
    tree : bool
        Build the hierarchy now, and not at its first use. The labels are the same.
    mask : (rows, columns) array, optional
        Pixels where this is zero get label 0, as do NaN and masked values.
    nodata : float, optional
        So do pixels that have this value in all bands.
    bands : sequence of int, optional
        The bands to use, counted from 1.
    value_range : (black, white) or one such pair for each band, optional
        Default: chosen from the image.
    tile, device, threads : optional
        How the work is done. None of them changes the labels.

    Returns
    -------
    Segmentation

    Raises
    ------
    MeanshiftError
        If the image or a setting cannot be used.

    Examples
    --------
    >>> stripes = np.repeat([[0, 200, 250]], 20, axis=1).repeat(20, axis=0)
    >>> segment(stripes).count, segment(stripes, scale=50).count
    (3, 2)
    """
    params = SegmentParams(
        spatial_radius,
        range_radius,
        min_size,
        merge=_numbers(merge),
        scale=_numbers(scale),
        regions=regions,
        by=by,
        nodata=nodata,
        bands=None if bands is None else tuple(bands),
        value_range=_ends(value_range),
    )
    execution = Execution(tile, device)
    marks = None if mask is None else as_raster(mask)
    raster = Selection(as_raster(image), params.bands, nodata, marks)
    with thread_pool(threads) as workers:
        params, chosen = (
            for_image(params, raster, workers),
            choose_range([raster], params.given_range, workers),
        )
        device = choose_device(execution.device, raster.size, workers.count)
        tiling = Tiling(tile, keep_modes=raster.size <= KEEP_MODES)
        page = segment_page(raster, chosen, params, device, tiling, workers)
        maps = [read_whole(cut, workers)[..., 0] for cut in page.cuts]
    if tree:
        page.tree()
    levels = dict(zip(params.levels, maps, strict=False))
    by = params.hierarchy or "color"
    return Segmentation(maps[0], page.cuts[0].count, levels, chosen.pairs, by, page)


def _numbers(given: Any) -> tuple[float, ...]:
    return () if given is None else tuple(np.ravel(given).tolist())


def _ends(value_range: Any) -> Any:
    is_numbers = value_range is not None and not isinstance(value_range, str)
    return _numbers(value_range) if is_numbers else value_range
