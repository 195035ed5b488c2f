"""The settings of `segment`."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, Literal, NamedTuple

from meanshift_cli.errors import UsageError
from meanshift_cli.params.checks import check_choice, check_range, flag
from meanshift_cli.params.limits import MAX_RADIUS


class Radii(NamedTuple):
    """The two radii of the window, and the area of the smallest region."""

    spatial_radius: float
    range_radius: float
    min_size: int


PLAIN = Radii(8.0, 8.0, 50)
FINE = Radii(7.0, 6.0, 25)  # For the regions that the hierarchy by objects starts from.
MAX_HALVINGS = 3  # Of the range radius and minimum size, for a large --regions.
KINDS = ("labels", "overlay", "mean", "color", "filtered", "table", "polygons", "tree")
HIERARCHIES = ("objects", "color")
SHARED: Final = "shared"  # As a value range: an automatic one, for all inputs together.
VALUE_RANGE_FORM = "--value-range is LO,HI with LO below HI, such a pair for each band, or 'shared'"
LABEL_FORMATS = ("tif", "png", "npy")
DEVICES = ("cpu", "cuda", "auto")


@dataclass(frozen=True)
class SegmentParams:
    """What decides the labels. A radius or size of None stands for its default."""

    spatial_radius: float | None = None
    range_radius: float | None = None
    min_size: int | None = None
    merge: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    regions: int | None = None
    by: str | None = None
    nodata: float | None = None
    bands: tuple[int, ...] | None = None
    value_range: tuple[float, ...] | Literal["shared"] | None = None

    def __post_init__(self) -> None:
        check_range("spatial_radius", self.spatial_radius, 1, MAX_RADIUS)
        check_range("range_radius", self.range_radius, 0.01, 10_000)
        check_range("min_size", self.min_size, 0, 2**31 - 1, whole=True)
        check_range("regions", self.regions, 1, whole=True)
        check_choice("by", self.by, HIERARCHIES)
        for level in self.merge:
            check_range("merge", level, 0, 1)
        for scale in self.scale:
            check_range("scale", scale, 0)
        for band in self.bands or ():
            check_range("bands", band, 1, whole=True)
        cuts = [flag(name) for name in ("merge", "scale", "regions") if getattr(self, name)]
        if len(cuts) > 1:
            raise UsageError(f"give {cuts[0]} or {cuts[1]}, not both")
        if self.by and not self.regions and self.by != self.hierarchy:
            raise UsageError("--by goes with --regions: --merge is by objects, --scale by color")
        if self.value_range not in (None, SHARED) and not _are_pairs(self.value_range):
            raise UsageError(VALUE_RANGE_FORM)

    @property
    def levels(self) -> tuple[float, ...]:
        """The merge levels or the scales, each of which gives a label map."""
        return self.merge or self.scale

    @property
    def hierarchy(self) -> str | None:
        """Which hierarchy is cut. None if none is, or if the image has yet to decide."""
        if self.regions:
            return self.by
        return "objects" if self.merge else "color" if self.scale else None

    @property
    def given_range(self) -> tuple[float, ...] | None:
        """The blacks and whites that the user typed, if any."""
        return None if isinstance(self.value_range, str) else self.value_range

    def radii(self) -> Radii:
        """Return the radii and the minimum size that apply."""
        default = FINE if self.hierarchy == "objects" else PLAIN
        return Radii(
            float(self.spatial_radius or default.spatial_radius),
            float(self.range_radius or default.range_radius),
            default.min_size if self.min_size is None else int(self.min_size),
        )

    def attempts(self, min_size: int) -> list[tuple[float, int]]:
        """List the range radii and minimum sizes to try in turn, until `regions` are found.

        Each is half the last, starting from `min_size`, as far as the user left them open.
        """
        radius = self.radii().range_radius
        attempts = []
        for halvings in range(MAX_HALVINGS + 1):
            smaller_radius = self.range_radius or radius / 2**halvings
            smaller_size = max(min_size // 2**halvings, 1) if self.min_size is None else min_size
            if (smaller_radius, smaller_size) not in attempts:
                attempts.append((smaller_radius, smaller_size))
        return attempts

    def filled(self) -> "SegmentParams":
        """Return these settings with the defaults written out, unless the image decides them."""
        if self.regions and not self.by:
            return self
        return replace(self, **self.radii()._asdict())


def _are_pairs(ends: Any) -> bool:
    if isinstance(ends, str) or not ends or len(ends) % 2:
        return False
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return all(0 < high - low < math.inf for low, high in pairs)


@dataclass(frozen=True)
class Execution:
    """How the work is done. None of this changes the labels."""

    tile: int | None = None
    device: str = "cpu"  # Not "auto", while the CUDA path has run only in a simulator.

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
