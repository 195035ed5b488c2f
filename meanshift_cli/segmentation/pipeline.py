"""One page, from raster to label maps: what the command and the Python function both run."""

from dataclasses import dataclass, field, replace

from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.value_range import ValueRange, is_photo
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.segment import SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.hierarchy import Hierarchy
from meanshift_cli.segmentation.tiles import (
    Filtered,
    LabelMap,
    Regions,
    Tiling,
    filter_tiles,
    segment_tiles,
)
from meanshift_cli.segmentation.ward import grow_color_tree


@dataclass
class SegmentedPage:
    """A segmented image. `cuts` has a map for each merge level or scale, or else just one."""

    image: Raster
    params: SegmentParams
    climb: Climb
    tiling: Tiling
    leaves: Regions
    _modes: Filtered | None = None
    _tree: Hierarchy | None = None
    cuts: list[LabelMap] = field(init=False)

    def __post_init__(self) -> None:
        self.cuts = [self.cut(level) for level in self.params.levels] or [self.leaves.labels]
        if self.params.regions:
            self.cuts = [self.cut(regions=self.params.regions)]

    def tree(self) -> Hierarchy:
        """Return the hierarchy above the leaves. One by color is built at its first use."""
        self._tree = self._tree or grow_color_tree(self.leaves.graph)
        return self._tree

    def cut(self, level: float | None = None, regions: int | None = None) -> LabelMap:
        """Return the labels at a level of the tree, or where it has that many regions."""
        return self.leaves.labels.relabeled(self.tree().cut(level, regions))

    def filtered(self, workers: Workers) -> Filtered:
        """Return the modes, climbing again if they were not kept."""
        return self._modes or filter_tiles(self.image, self.climb, self.tiling, workers)


def for_image(
    params: SegmentParams, image: Raster, workers: Workers, in_stack: bool = False
) -> SegmentParams:
    """Choose which hierarchy `regions` cuts, if `params` leave that open."""
    if params.regions and not params.by:
        is_measured = in_stack or params.bands or image.position or not is_photo(image, workers)
        return replace(params, by="color" if is_measured else "objects")
    return params


def segment_page(
    image: Raster,
    value_range: ValueRange,
    params: SegmentParams,
    device: str,
    tiling: Tiling,
    workers: Workers,
) -> SegmentedPage:
    """Find the regions of `image`, and the hierarchy above them if `params` cut it."""
    spatial_radius, range_radius, min_size = params.radii()
    climb = Climb(spatial_radius, range_radius, value_range, device)
    if params.hierarchy == "objects":
        from meanshift_cli.segmentation.objects.leaves import find_leaves
        from meanshift_cli.segmentation.objects.merging import grow_tree

        leaves = find_leaves(image, climb, params, replace(tiling, keep_modes=False), workers)
        return SegmentedPage(image, params, climb, tiling, leaves.regions, _tree=grow_tree(leaves))
    for radius, size in params.attempts(min_size):
        climb = replace(climb, range_radius=radius)
        regions, modes = segment_tiles(image, climb, size, tiling, workers)
        if regions.labels.count >= (params.regions or 0):
            break
    return SegmentedPage(image, params, climb, tiling, regions, modes)
