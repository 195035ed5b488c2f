"""One page, from raster to label maps: what the command and the Python function both run."""

from dataclasses import dataclass, field, replace

from meanshift_cli.imaging.raster import Raster
from meanshift_cli.imaging.value_range import ValueRange, is_photo
from meanshift_cli.jit.workers import Workers
from meanshift_cli.params.segment import SegmentParams
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.hierarchy import Hierarchy
from meanshift_cli.segmentation.tiled_rasters import Filtered, LabelMap
from meanshift_cli.segmentation.tiles import Regions, Tiling, filter_tiles, segment_tiles
from meanshift_cli.segmentation.ward import grow_color_tree


@dataclass
class SegmentedPage:
    """A segmented image, with all that is needed to cut it again. It can be pickled.

    Attributes
    ----------
    image : Raster
    params : SegmentParams
    climb : Climb
    tiling : Tiling
    leaves : Regions
        The finest regions, which the hierarchy starts from.
    cuts : list of LabelMap
        A map for each merge level or scale, or else just one.
    """

    image: Raster
    params: SegmentParams
    climb: Climb
    tiling: Tiling
    leaves: Regions
    _modes: Filtered | None = None
    _tree: Hierarchy | None = None
    cuts: list[LabelMap] = field(init=False)

    def __post_init__(self) -> None:
        if self.params.regions:
            self.cuts = [self.cut(regions=self.params.regions)]
        elif self.params.levels:
            self.cuts = [self.cut(level) for level in self.params.levels]
        else:
            self.cuts = [self.leaves.labels]

    def tree(self) -> Hierarchy:
        """Return the hierarchy above the leaves. One by color is built at its first use."""
        if self._tree is None:
            self._tree = grow_color_tree(self.leaves.graph)
        return self._tree

    def cut(self, level: float | None = None, regions: int | None = None) -> LabelMap:
        """Return the labels at a level of the tree, or where it has that many regions."""
        label_of_leaf = self.tree().cut(level, regions)
        return self.leaves.labels.relabeled(label_of_leaf)

    def filtered(self, workers: Workers) -> Filtered:
        """Return the modes, climbing again if they were not kept."""
        return self._modes or filter_tiles(self.image, self.climb, self.tiling, workers)


def choose_hierarchy(
    params: SegmentParams, image: Raster, workers: Workers, in_stack: bool = False
) -> SegmentParams:
    """Choose which hierarchy `regions` cuts, if `params` leave that open.

    The model of objects was fitted on everyday photos, so anything else goes by color.
    """
    if not params.regions or params.by:
        return params
    is_measurement = in_stack or params.bands or image.position or not is_photo(image, workers)
    return replace(params, by="color" if is_measurement else "objects")


def segment_page(
    image: Raster,
    value_range: ValueRange,
    params: SegmentParams,
    device: str,
    tiling: Tiling,
    workers: Workers,
) -> SegmentedPage:
    """Find the regions of `image`, and the hierarchy above them if `params` cut it."""
    radii = params.radii()
    climb = Climb(radii.spatial_radius, radii.range_radius, value_range, device)
    if params.hierarchy == "objects":
        return _segment_by_objects(image, params, climb, tiling, workers)
    return _segment_by_color(image, params, climb, tiling, workers)


def _segment_by_color(
    image: Raster, params: SegmentParams, climb: Climb, tiling: Tiling, workers: Workers
) -> SegmentedPage:
    """Segment ever more finely, until there are as many regions as are asked for."""
    for range_radius, min_size in params.attempts(params.radii().min_size):
        climb = replace(climb, range_radius=range_radius)
        regions, modes = segment_tiles(image, climb, min_size, tiling, workers)
        if regions.labels.count >= (params.regions or 0):
            break
    return SegmentedPage(image, params, climb, tiling, regions, _modes=modes)


def _segment_by_objects(
    image: Raster, params: SegmentParams, climb: Climb, tiling: Tiling, workers: Workers
) -> SegmentedPage:
    # Imported here, so that other runs do not load the network.
    from meanshift_cli.segmentation.objects.leaves import find_leaves
    from meanshift_cli.segmentation.objects.merging import grow_object_tree

    leaves = find_leaves(image, climb, params, replace(tiling, keep_modes=False), workers)
    tree = grow_object_tree(leaves)
    return SegmentedPage(image, params, climb, tiling, leaves.regions, _tree=tree)
