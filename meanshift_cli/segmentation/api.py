"""`segment`, for Python callers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from meanshift_cli.errors import UsageError
from meanshift_cli.imaging.copies import own_copy
from meanshift_cli.imaging.raster import read_whole
from meanshift_cli.imaging.selection import Selection
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import thread_pool
from meanshift_cli.params.segment import Execution, SegmentParams
from meanshift_cli.segmentation.devices import choose_device
from meanshift_cli.segmentation.measures import measure
from meanshift_cli.segmentation.pipeline import SegmentedPage, choose_hierarchy, segment_page
from meanshift_cli.segmentation.tiles import Tiling

KEEP_MODES = 12_000_000  # Pixels times bands. A larger image climbs again for `filtered`.


@dataclass(frozen=True)
class Segmentation:
    """The regions of one image.

    It keeps its own copy of the image, from which `table`, `filtered` and `cut` are made when they
    are first asked for. It can be pickled.

    Attributes
    ----------
    labels : (rows, columns) array
        From 1 to `count` in raster order, with 0 for no-data.
    count : int
        The number of regions.
    levels : dict
        The labels for each `merge` level or `scale`, of which `labels` is the first.
    value_range : list
        The (black, white) pair that was used, or one for each band.
    by : {"color", "objects"}
        The hierarchy that `tree` lists and that `cut` counts `regions` in.

    Examples
    --------
    >>> stripes = np.repeat([[0, 200, 250]], 20, axis=1).repeat(20, axis=0)
    >>> result = segment(stripes)
    >>> result.labels[0, ::20].tolist()
    [1, 2, 3]
    >>> result.table["mean_1"].tolist()
    [0.0, 200.0, 250.0]
    >>> result.filtered[0, ::20].tolist()
    [0, 200, 250]
    >>> result.tree["parent"].tolist()
    [5, 4, 4, 5, 0]
    """

    labels: Array
    count: int
    levels: dict[float, Array]
    value_range: list[list[float]]
    by: str
    _page: SegmentedPage = field(repr=False)
    _threads: int | None = field(repr=False)

    @functools.cached_property
    def filtered(self) -> Array:
        """Each pixel's mode: an array of the image's shape, type and units."""
        with thread_pool(self._threads) as workers:
            values = read_whole(self._page.filtered(workers), workers)
        return values[..., 0] if values.shape[2] == 1 else values

    @functools.cached_property
    def table(self) -> dict[str, Array]:
        """The columns of `--write table` by their headings, with a row for each region."""
        return measure(self._page.image, self._page.cuts[0]).columns

    @functools.cached_property
    def tree(self) -> dict[str, Array]:
        """The columns `node`, `parent`, `level` and `area`, with a row for each node."""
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

        Returns
        -------
        (rows, columns) array

        Examples
        --------
        >>> stripes = np.repeat([[0, 200, 250]], 20, axis=1).repeat(20, axis=0)
        >>> segment(stripes).cut(regions=2)[0, ::20].tolist()
        [1, 2, 2]
        """
        if regions and not by:
            by = self.by
        wanted = SegmentParams(merge=_numbers(merge), scale=_numbers(scale), regions=regions, by=by)
        if len(wanted.levels) > 1:
            raise UsageError("cut takes one level or scale")
        page = self._page if wanted.hierarchy in (None, self.by) else self._other_page
        level = wanted.levels[0] if wanted.levels else 0
        with thread_pool(self._threads) as workers:
            return page.cut(level, regions).whole(workers)

    @functools.cached_property
    def _other_page(self) -> SegmentedPage:
        """The image, segmented for the hierarchy that this result does not have."""
        page = self._page
        merge = (0.0,) if self.by == "color" else ()
        params = replace(page.params, merge=merge, scale=(), regions=None, by=None)
        value_range, device = page.climb.value_range, page.climb.device
        tiling = Tiling(page.tiling.tile)
        with thread_pool(self._threads) as workers:
            return segment_page(page.image, value_range, params, device, tiling, workers)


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
        Of any real type. Three bands are RGB unless `bands` is given. It is copied, and if it is
        over 512 MB, to a temporary file. A read-only memory map is not, so its file must stay as
        it is while the result is in use.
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
    with thread_pool(threads) as workers:
        own_mask = None if mask is None else own_copy(mask, workers)
        raster = Selection(own_copy(image, workers), params.bands, nodata, own_mask)
        params = choose_hierarchy(params, raster, workers)
        chosen_range = choose_range([raster], params.given_range, workers)
        device = choose_device(execution.device, raster.size, workers.count)
        tiling = Tiling(tile, keep_modes=raster.size * raster.bands <= KEEP_MODES)
        page = segment_page(raster, chosen_range, params, device, tiling, workers)
        label_maps = [cut.whole(workers) for cut in page.cuts]
    if tree:
        page.tree()
    return Segmentation(
        labels=label_maps[0],
        count=page.cuts[0].count,
        levels=dict(zip(params.levels, label_maps, strict=False)),
        value_range=chosen_range.pairs,
        by=params.hierarchy or "color",
        _page=page,
        _threads=threads,
    )


def _numbers(given: Any) -> tuple[float, ...]:
    return () if given is None else tuple(np.ravel(given).tolist())


def _ends(value_range: Any) -> Any:
    is_numbers = value_range is not None and not isinstance(value_range, str)
    return _numbers(value_range) if is_numbers else value_range
