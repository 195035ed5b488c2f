"""The settings of `segment`."""

import math
from dataclasses import dataclass, replace

from meanshift_cli.errors import UsageError
from meanshift_cli.params import check_choice, check_range
from meanshift_cli.params.limits import MAX_RADIUS

PLAIN = (8.0, 8.0, 50)  # Spatial radius, range radius and minimum size,
FINE = (7.0, 6.0, 25)  # and the same for the regions that merging starts from.
KINDS = ("labels", "overlay", "mean", "color", "filtered", "table", "polygons", "tree")
LABEL_FORMATS = ("tif", "png", "npy")
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class SegmentParams:
    """What decides the labels. A radius or size of None stands for its default."""

    spatial_radius: float | None = None
    range_radius: float | None = None
    min_size: int | None = None
    merge: tuple[float, ...] = ()
    regions: int | None = None
    tree: bool = False
    nodata: float | None = None
    bands: tuple[int, ...] | None = None
    value_range: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_range("spatial_radius", self.spatial_radius, 1, MAX_RADIUS)
        check_range("range_radius", self.range_radius, 0.01, 10_000)
        check_range("min_size", self.min_size, 0, 2**31 - 1, whole=True)
        check_range("regions", self.regions, 1, whole=True)
        for level in self.merge:
            check_range("merge", level, 0, 1)
        for band in self.bands or ():
            check_range("bands", band, 1, whole=True)
        if self.merge and self.regions:
            raise UsageError("give --merge or --regions, not both")
        ends = self.value_range
        if ends is not None and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
            raise UsageError("--value-range must be LO,HI with LO below HI")

    @property
    def merging(self) -> bool:
        return bool(self.merge or self.regions or self.tree)

    def radii(self) -> tuple[float, float, int]:
        """Return the spatial radius, range radius and minimum size that apply."""
        spatial, tonal, size = FINE if self.merging else PLAIN
        size = size if self.min_size is None else int(self.min_size)
        return float(self.spatial_radius or spatial), float(self.range_radius or tonal), size

    def filled(self) -> "SegmentParams":
        """Return these settings with the defaults written out."""
        spatial, tonal, size = self.radii()
        return replace(self, spatial_radius=spatial, range_radius=tonal, min_size=size)


@dataclass(frozen=True)
class Execution:
    """How the work is done. None of this changes the labels."""

    tile: int | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("tile", self.tile, 1, 16384, whole=True)
        check_choice("device", self.device, DEVICES)


@dataclass(frozen=True)
class SegmentFiles:
    """What is read from each file, and what is written."""

    write: tuple[str, ...] = ("labels", "overlay")
    label_format: str = "tif"
    page: int | None = None
    mask: str | None = None

    def __post_init__(self) -> None:
        for kind in self.write:
            check_choice("write", kind, (*KINDS, "all"))
        check_choice("label_format", self.label_format, LABEL_FORMATS)
        check_range("page", self.page, 1, whole=True)
