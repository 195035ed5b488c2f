"""Rectangles of pixels, and the ways to cut them up."""

from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle of pixels; `bottom` and `right` are just past it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width."""
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int) -> "Box":
        """Add `margin` pixels on every side."""
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clipped(self, other: "Box") -> "Box":
        """Return the part that lies in `other`, which must overlap this box."""
        return Box(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    def within(self, other: "Box") -> tuple[slice, slice]:
        """Index this box in an array that covers `other`."""
        rows = slice(self.top - other.top, self.bottom - other.top)
        columns = slice(self.left - other.left, self.right - other.left)
        return rows, columns

    def tiles(self, height: int, width: int) -> list["Box"]:
        """Cut the box up from its own corner, in raster order. The last tiles may be smaller."""
        return [
            Box(top, left, min(top + height, self.bottom), min(left + width, self.right))
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]

    def cells(self, height: int, width: int) -> list["Box"]:
        """List the whole cells that the box touches, of a grid from (0, 0), in raster order.

        >>> Box(5, 8, 7, 12).cells(10, 10)
        [Box(top=0, left=0, bottom=10, right=10), Box(top=0, left=10, bottom=10, right=20)]
        """
        if min(self.shape) <= 0:
            return []
        first_top = self.top - self.top % height
        first_left = self.left - self.left % width
        return [
            Box(top, left, top + height, left + width)
            for top in range(first_top, self.bottom, height)
            for left in range(first_left, self.right, width)
        ]
