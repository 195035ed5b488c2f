"""One page, from raster to label maps: what the command and the Python function both run."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from meanshift_cli.core.scale import Scale
from meanshift_cli.core.segment.modes import Climb
from meanshift_cli.core.segment.tiles import (
    Filtered,
    LabelMap,
    Workshop,
    filter_tiles,
    segment_tiles,
)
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
    filtered: Callable[[], Filtered]
    leaves: LabelMap
    tree: "Tree | None" = None


def segment_page(
    image: Raster, scale: Scale, params: SegmentParams, device: str, workshop: Workshop
) -> Page:
    """Find the regions of `image`, and merge them if `params` ask for it."""
    spatial_radius, range_radius, min_size = params.radii()
    climb = Climb(spatial_radius, range_radius, scale, device)
    climb_again = functools.partial(filter_tiles, image, climb, workshop)
    if not params.merging:
        labels, kept = segment_tiles(image, climb, min_size, workshop)
        filtered = (lambda: kept) if workshop.keep_modes else climb_again
        return Page(image, scale, [labels], filtered, labels)
    from meanshift_cli.core.merge.leaves import find_leaves
    from meanshift_cli.core.merge.tree import grow_tree

    leaves = find_leaves(image, climb, params, replace(workshop, keep_modes=False))
    tree = grow_tree(leaves)
    cuts = [tree.cut(level) for level in params.merge] or [tree.cut(regions=params.regions)]
    maps = [leaves.labels.relabeled(cut) for cut in cuts]
    # Merging climbs only at its working size, so the filtered image is a job of its own.
    return Page(image, scale, maps, climb_again, leaves.labels, tree)
