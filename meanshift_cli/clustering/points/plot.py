"""Draw points, their density and their modes, and one point's climb.

Sizes, grays and limits here were chosen by eye.
"""

import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.clustering.points.climb import density
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.clustering.points.results import Modes, Trace
from meanshift_cli.imaging.pictures import label_colors
from meanshift_cli.jit.arrays import Floats, Ints
from meanshift_cli.jit.workers import Workers

FIGURE_INCHES = (8, 6.5)
TRACE_FIGURE_INCHES = (12, 6.5)
DOTS_PER_INCH = 110
MARGIN_DIVISORS = (50, 8)  # The margin is a bandwidth, but from 1/50 to 1/8 of the extent.
MAX_ASPECT = 10  # A longer plot is stretched, rather than given one scale on both axes.

GRID_SIDE = 160  # The density is found at this many places each way,
CURVE_PLACES = 8 * GRID_SIDE  # or at this many along a single column.
DENSITY_BANDS = 10
GRAY_PER_BAND = 0.045
RUG_HEIGHTS = (-0.1, -0.02)  # Where a single column's dots lie, as shares of the highest density.
RIM_PLACES = 90

MAX_DOTS = 30_000
TOTAL_DOT_AREA = 20_000  # Areas are in square points, as matplotlib takes them.
MIN_DOT_AREA = 2
MAX_DOT_AREA = 22
DOT_AREA_PER_OUTLINE = 70  # A dot of this area would have an outline one point wide.
MAX_NUMBERED_MODES = 100
NUMBERED_MODE_AREA = 70
CROWDED_MODE_AREA = 12

PATH_STYLE: Mapping[str, Any] = MappingProxyType(
    {"color": "black", "marker": "o", "markersize": 3, "linewidth": 1.2}
)
MODE_STYLE: Mapping[str, Any] = MappingProxyType(
    {"c": "black", "marker": "X", "edgecolors": "white", "zorder": 3}
)

_MATPLOTLIB_LOCK = threading.Lock()  # Its font cache is not safe to share between threads.


@dataclass(frozen=True)
class _PlotData:
    """What is drawn, as (place, axis) arrays in the plot's own coordinates."""

    dots: Floats  # The points that are shown.
    modes: Floats
    path: Floats  # Empty without a trace.
    axis_names: list[str]
    density_name: str = "density"


class _DensityField:
    """The density of points that have one or two axes, and the part of it to show."""

    def __init__(self, points: Floats, bandwidth: float, workers: Workers) -> None:
        self._tree = KDTree(points)
        self._bandwidth = bandwidth
        self._workers = workers

        low = points.min(axis=0)
        high = points.max(axis=0)
        extent = (high - low).max()
        narrowest, widest = (extent / divisor for divisor in MARGIN_DIVISORS)
        margin = np.clip(bandwidth, narrowest, widest or bandwidth)
        self._low = low - margin
        self._high = high + margin

    def across(self, n_places: int) -> Floats:
        """Return evenly spaced coordinates along each axis, as (place, axis)."""
        return np.linspace(self._low, self._high, n_places)

    def at(self, places: Floats) -> Floats:
        """Return the density at (place, axis) places."""
        heights = self._tree.window_sums(places, self._bandwidth, self._workers).heights
        return density(heights, self._tree.points.shape, self._bandwidth)


def draw(
    points: Floats, columns: Sequence[str], found: Modes, workers: Workers
) -> NDArray[np.uint8]:
    """Return an RGB picture. More than two columns are seen along their principal axes.

    Parameters
    ----------
    points : (row, column) array
    columns : sequence of str
        Their headings.
    found : Modes
        The clusters of those points. If it has a trace, a second panel shows that climb's density.
    workers : Workers
    """
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It remarks on a read-only home.
    with _MATPLOTLIB_LOCK:
        from matplotlib import style
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        # Neither a user's own style nor a dollar sign in a heading may change the picture.
        with style.context(["default", {"text.parse_math": False}]):
            inches = TRACE_FIGURE_INCHES if found.trace else FIGURE_INCHES
            figure = Figure(inches, dpi=DOTS_PER_INCH, layout="constrained")
            if found.trace:
                axes, ascent_axes = figure.subplots(1, 2, width_ratios=[2, 1])
                _draw_ascent(ascent_axes, found.trace)
            else:
                axes = figure.subplots()
            _draw_clusters(axes, points, list(columns), found, workers)

            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _draw_clusters(
    axes: Any, points: Floats, columns: list[str], found: Modes, workers: Workers
) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:MAX_DOTS]
    path = found.trace.path if found.trace else np.empty((0, len(columns)))
    data = _PlotData(points[shown], found.modes, path, columns)
    if len(columns) > 2:
        points, data = _on_principal_axes(points, shown, data, found.bandwidth)

    field = _DensityField(points, found.bandwidth, workers)
    if len(columns) == 1:
        data = _draw_density_curve(axes, field, data)
    else:
        _draw_density_contours(axes, field, data.density_name)
        if found.trace:
            _draw_window(axes, data.path[0], found.bandwidth)

    _draw_dots(axes, data.dots, found.labels[shown], len(found.modes))
    if found.trace:
        axes.plot(data.path[:, 0], data.path[:, 1], **PATH_STYLE, label="path")
    _draw_modes(axes, data.modes)

    noun = "mode" if len(found.modes) == 1 else "modes"
    title = f"{len(found.modes):,} {noun} at bandwidth {found.bandwidth:g}"
    axes.set(xlabel=data.axis_names[0], ylabel=data.axis_names[1], title=title)
    axes.figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _on_principal_axes(
    points: Floats, shown: Ints, data: _PlotData, bandwidth: float
) -> tuple[Floats, _PlotData]:
    """Project all the points, and all that is drawn, on the plane in which the dots spread most."""
    center = data.dots.mean(axis=0)
    offsets = (data.dots - center) / bandwidth  # In bandwidths, so that products cannot overflow.
    _, directions = np.linalg.eigh(offsets.T @ offsets)  # By rising variance.
    plane = directions[:, ::-1][:, :2]

    def project(places: Floats) -> Floats:
        return (places - center) @ plane

    points = project(points)
    return points, _PlotData(
        dots=points[shown],
        modes=project(data.modes),
        path=project(data.path),
        axis_names=["principal axis 1", "principal axis 2"],
        density_name="density of the projected points",
    )


def _draw_density_curve(axes: Any, field: _DensityField, data: _PlotData) -> _PlotData:
    """Draw a single column's density. Return the data with a second axis: on or under the curve."""
    places = field.across(CURVE_PLACES)
    curve = field.at(places)
    axes.fill_between(places[:, 0], curve, color="0.88", edgecolor="0.5")

    lowest, highest = RUG_HEIGHTS
    rug = np.random.default_rng(0).uniform(lowest, highest, len(data.dots)) * curve.max()
    return replace(
        data,
        dots=np.column_stack([data.dots, rug]),
        modes=np.column_stack([data.modes, field.at(data.modes)]),
        path=np.column_stack([data.path, field.at(data.path)]),
        axis_names=[data.axis_names[0], data.density_name],
    )


def _draw_density_contours(axes: Any, field: _DensityField, name: str) -> None:
    coordinates = field.across(GRID_SIDE)
    x, y = np.meshgrid(coordinates[:, 0], coordinates[:, 1])
    values = field.at(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)

    highest = values.max()
    if 0 < highest < np.inf:
        levels = np.linspace(0, highest, DENSITY_BANDS + 1)
        grays = [str(1 - GRAY_PER_BAND * band) for band in range(DENSITY_BANDS)]
        bands = axes.contourf(x, y, values, levels, colors=grays)
        axes.contour(x, y, values, levels[1:-1], colors="0.3", linewidths=0.3, zorder=1.5)
        axes.figure.colorbar(bands, ax=axes, label=name, format="%.2g", shrink=0.7)
    if 1 / MAX_ASPECT < np.ptp(x) / np.ptp(y) < MAX_ASPECT:
        axes.set_aspect("equal")


def _draw_window(axes: Any, center: Floats, bandwidth: float) -> None:
    angles = np.linspace(0, 2 * np.pi, RIM_PLACES)
    x = center[0] + bandwidth * np.cos(angles)
    y = center[1] + bandwidth * np.sin(angles)
    axes.plot(x, y, "k--", linewidth=0.8, label="first window")


def _draw_dots(axes: Any, dots: Floats, labels: Ints, n_clusters: int) -> None:
    colors = label_colors(n_clusters) / 255
    area = np.clip(TOTAL_DOT_AREA / len(dots), MIN_DOT_AREA, MAX_DOT_AREA)
    outline = area / DOT_AREA_PER_OUTLINE
    axes.scatter(dots[:, 0], dots[:, 1], s=area, c=colors[labels], edgecolors="0.2", lw=outline)


def _draw_modes(axes: Any, modes: Floats) -> None:
    are_numbered = len(modes) <= MAX_NUMBERED_MODES
    area = NUMBERED_MODE_AREA if are_numbered else CROWDED_MODE_AREA
    axes.scatter(modes[:, 0], modes[:, 1], s=area, **MODE_STYLE, label="mode")
    if are_numbered:
        for number, mode in enumerate(modes, start=1):
            axes.annotate(number, mode, (5, 5), textcoords="offset points", fontweight="bold")


def _draw_ascent(axes: Any, trace: Trace) -> None:
    axes.plot(trace.density, **PATH_STYLE)
    axes.set(xlabel="step", ylabel="density", title="Density along the path")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set_box_aspect(1)
