"""One page, from raster to label maps: what the command and the Python function both run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from meanshift_cli.core.scale import Scale
from meanshift_cli.core.segment.modes import Climb
from meanshift_cli.core.segment.tiles import Filtered, LabelMap, Workshop, segment_tiles
from meanshift_cli.params.segment import SegmentParams
from meanshift_cli.raster import Raster

if TYPE_CHECKING:
    from meanshift_cli.core.merge.tree import Tree


@dataclass(frozen=True)
class Page:
    """A segmented image. `cuts` has a map for each merge level, or else just one."""

    image: Raster
    scale: Scale
    cuts: list[LabelMap]
    filtered: Filtered
    leaves: LabelMap
    tree: "Tree | None" = None


def segment_page(
    image: Raster, scale: Scale, params: SegmentParams, device: str, workshop: Workshop
) -> Page:
    """Find the regions of `image`, and merge them if `params` ask for it."""
    spatial_radius, range_radius, min_size = params.radii()
    climb = Climb(spatial_radius, range_radius, scale, device)
    if not params.merging:
        labels, filtered = segment_tiles(image, climb, min_size, workshop)
        return Page(image, scale, [labels], filtered, labels)
    from meanshift_cli.core.merge.build import build_tree, fine_size

    if params.min_size is None:
        min_size = fine_size(image.size, min_size)
    labels, filtered = segment_tiles(image, climb, min_size, workshop)
    leaves, tree = build_tree(image, scale, labels, params.regions)
    cuts = [tree.cut(level=level) for level in params.merge] or [tree.cut(regions=params.regions)]
    return Page(image, scale, [leaves.relabeled(cut) for cut in cuts], filtered, leaves, tree)
