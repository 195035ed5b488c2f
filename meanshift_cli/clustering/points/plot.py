"""Draw points, their density and their modes, and one point's climb."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanshift_cli.clustering.points.api import Modes, Trace, density
from meanshift_cli.clustering.points.kd_tree import KDTree
from meanshift_cli.imaging.pictures import label_colors
from meanshift_cli.jit.arrays import Floats
from meanshift_cli.jit.workers import Workers

MAX_DOTS = 30_000
MAX_NUMBERED = 100
GRID = 160
PATH_STYLE: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3, "linewidth": 1.2}
MODE_STYLE = {"c": "black", "marker": "X", "edgecolors": "white", "zorder": 3, "label": "mode"}
_drawing = threading.Lock()  # matplotlib's font cache is not safe to share between threads.


def draw(
    points: Floats, columns: Sequence[str], found: Modes, workers: Workers
) -> NDArray[np.uint8]:
    """Return an RGB picture. More than two columns are seen along their principal axes."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It remarks on a read-only home.
    with _drawing:
        from matplotlib import style
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        with style.context(["default", {"text.parse_math": False}]):
            figure = Figure((12 if found.trace else 8, 6.5), dpi=110, layout="constrained")
            if found.trace:
                axes, side = figure.subplots(1, 2, width_ratios=[2, 1])
                _draw_ascent(side, found.trace)
            else:
                axes = figure.subplots()
            _draw_clusters(axes, points, list(columns), found)
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _draw_clusters(axes: Any, points: Floats, columns: list[str], found: Modes) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:MAX_DOTS]
    peaks, path = found.modes, found.trace.path if found.trace else found.modes[:0]
    shade = "density"
    if len(columns) > 2:
        center = points[shown].mean(axis=0)
        spread = (points[shown] - center) / found.bandwidth
        plane = np.linalg.eigh(spread.T @ spread)[1][:, :-3:-1]
        points, peaks, path = ((part - center) @ plane for part in (points, peaks, path))
        columns, shade = ["principal axis 1", "principal axis 2"], "density of the projected points"
    tree, radius = KDTree(points), found.bandwidth

    def density_at(places: Floats) -> Floats:
        return density(tree.windows(places, radius).heights, points.shape, radius)

    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.clip(radius, (high - low).max() / 50, (high - low).max() / 8 or radius)
    dots = points[shown]
    if len(columns) == 1:
        line = np.linspace(low - margin, high + margin, 8 * GRID)
        curve = density_at(line)
        axes.fill_between(line[:, 0], curve, color="0.88", edgecolor="0.5")
        rug = np.random.default_rng(0).uniform(-0.1, -0.02, len(dots)) * curve.max()
        dots, columns = np.c_[dots, rug], [*columns, shade]
        peaks, path = (np.c_[part, density_at(part)] for part in (peaks, path))
    else:
        x, y = np.meshgrid(*np.linspace(low - margin, high + margin, GRID).T)
        field = density_at(np.c_[x.ravel(), y.ravel()]).reshape(x.shape)
        _draw_field(axes, x, y, field, shade)
        if len(path):
            angles = np.linspace(0, 2 * np.pi, 90)
            rim = path[0] + radius * np.c_[np.cos(angles), np.sin(angles)]
            axes.plot(*rim.T, "k--", linewidth=0.8, label="first window")

    colors = label_colors(len(peaks)) / 255
    size = np.clip(20_000 / len(dots), 2, 22)
    axes.scatter(*dots.T, s=size, c=colors[found.labels[shown]], edgecolors="0.2", lw=size / 70)
    if len(path):
        axes.plot(*path.T, **PATH_STYLE, label="path")
    few = len(peaks) <= MAX_NUMBERED
    axes.scatter(*peaks.T, s=70 if few else 12, **MODE_STYLE)
    for number, peak in enumerate(peaks if few else (), 1):
        axes.annotate(number, peak, (5, 5), textcoords="offset points", fontweight="bold")
    title = f"{len(peaks):,} mode{'s' * (len(peaks) != 1)} at bandwidth {radius:g}"
    axes.set(xlabel=columns[0], ylabel=columns[1], title=title)
    axes.figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _draw_field(axes: Any, x: Floats, y: Floats, field: Floats, name: str) -> None:
    top = field.max()
    if 0 < top < np.inf:
        levels = np.linspace(0, top, 11)
        grays = [str(1 - 0.045 * level) for level in range(10)]
        filled = axes.contourf(x, y, field, levels, colors=grays)
        axes.contour(x, y, field, levels[1:-1], colors="0.3", linewidths=0.3, zorder=1.5)
        axes.figure.colorbar(filled, ax=axes, label=name, format="%.2g", shrink=0.7)
    if 0.1 < np.ptp(x) / np.ptp(y) < 10:
        axes.set_aspect("equal")


def _draw_ascent(axes: Any, trace: Trace) -> None:
    axes.plot(trace.density, **PATH_STYLE)
    axes.set(xlabel="step", ylabel="density", title="Density along the path")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set_box_aspect(1)
