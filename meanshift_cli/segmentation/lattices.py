"""The order in which pixels get their modes: a coarse lattice first, and then its gaps.

With a spacing of 4, the stages are

    0 4 2 4 0      Stage 0 are the anchors. A pixel of any other stage lies midway between two
    4 3 4 3 4      pairs of earlier ones: on its diagonals in the odd stages, and along its row
    2 4 1 4 2      and its column in the even ones.
    4 3 4 3 4
    0 4 2 4 0

The lattices are fixed to the image's corner, so a pixel's stage does not depend on any tile.
"""

from typing import NamedTuple

import numpy as np

from meanshift_cli.imaging.box import Box
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import spans


class Lattice(NamedTuple):
    """Pixels that do not depend on each other.

    Attributes
    ----------
    rows, columns : range
        With the same step, which is a power of two, and at least 2.
    down, across : int
        From a pixel to one of its four earlier neighbors. Both are 0 for anchors.
    """

    rows: range
    columns: range
    down: int
    across: int

    @property
    def has_neighbors(self) -> bool:
        """Whether these are any but the anchors."""
        return bool(self.down or self.across)

    @property
    def size(self) -> int:
        """The number of pixels."""
        return len(self.rows) * len(self.columns)

    @property
    def bounds(self) -> tuple[int, int, int, int, int]:
        """The first and end row, the first and end column, and the step, as kernels take them."""
        rows, columns = self.rows, self.columns
        return rows.start, rows.stop, columns.start, columns.stop, rows.step

    def parts(self, pixels: int) -> list["Lattice"]:
        """Cut the lattice into bands of rows, of about so many pixels."""
        n_rows = max(1, pixels // len(self.columns))
        return [self._replace(rows=self.rows[span]) for span in spans(len(self.rows), n_rows)]

    def neighbors(self) -> Array:
        """Return a (down, across) row for each neighbor, opposite ones in turn, and for none."""
        down, across = self.down, self.across
        pairs = (down, across), (-down, -across), (across, -down), (-across, down)
        return np.array([*pairs, (0, 0)])

    def within(self, frame: Box) -> "Lattice":
        """Count rows and columns from the corner of `frame`."""
        rows, columns = self.rows, self.columns
        return self._replace(
            rows=range(rows.start - frame.top, rows.stop - frame.top, rows.step),
            columns=range(columns.start - frame.left, columns.stop - frame.left, columns.step),
        )


def reach(spacing: int) -> int:
    """Return how far away the anchors can be that a pixel depends on, through all stages."""
    return 2 * (spacing - 1)


def lattices(box: Box, image: Box, spacing: int) -> list[Lattice]:
    """List, in order, the pixels of `box` and all others of `image` that those depend on.

    Examples
    --------
    >>> box = Box(0, 0, 5, 5)
    >>> [(list(each.rows), list(each.columns)) for each in lattices(box, box, spacing=2)]
    [([0, 2, 4], [0, 2, 4]), ([1, 3], [1, 3]), ([0, 2, 4], [1, 3]), ([1, 3], [0, 2, 4])]
    """

    def lattice(margin: int, step: int, first: tuple[int, int], to: tuple[int, int]) -> Lattice:
        top, left, bottom, right = box.grown(margin).clipped(image)
        rows = range(top + (first[0] - top) % step, bottom, step)
        columns = range(left + (first[1] - left) % step, right, step)
        return Lattice(rows, columns, *to)

    if spacing == 1:  # All are anchors, but the pixels of a lattice must not be side by side.
        found = [lattice(0, 2, first, to=(0, 0)) for first in ((0, 0), (0, 1), (1, 0), (1, 1))]
    else:
        found = [lattice(reach(spacing), spacing, first=(0, 0), to=(0, 0))]
    step = spacing
    while step > 1:
        half = step // 2
        margin = reach(half)
        found.append(lattice(margin + half, step, first=(half, half), to=(half, half)))
        found.append(lattice(margin, step, first=(0, half), to=(0, half)))
        found.append(lattice(margin, step, first=(half, 0), to=(0, half)))
        step = half
    return [each for each in found if each.rows and each.columns]
