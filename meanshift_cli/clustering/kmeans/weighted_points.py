"""The data that Lloyd's loop works on, and samples of it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from meanshift_cli.clustering.kmeans.models import Gaussian, Model
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.workers import Workers, spans

# A chunk is one thread's task. It must be large enough to be worth a call, and there must be few,
# because each returns sums for every cluster. The values are tuned.
MIN_CHUNK_ROWS = 256
MIN_CHUNK_CELLS = 2**17
MAX_CHUNKS = 64


@dataclass(frozen=True)
class WeightedPoints:
    """Rows, as the points of a model.

    Attributes
    ----------
    points : (point, column) array of float32 or float64, C-contiguous
    weights : (point,) array of float64
    model : Model
    """

    points: Array
    weights: Array
    model: Model

    @classmethod
    def from_rows(
        cls, rows: Array, weights: Array | None, model: Model, workers: Workers
    ) -> "WeightedPoints":
        """Turn rows into points. Without `weights`, each weighs 1."""
        points = _to_points(as_floats(rows), model, workers)
        if weights is None:
            return cls(points, np.ones(len(points)), model)
        return cls(points, np.ascontiguousarray(weights, float), model)

    def __len__(self) -> int:
        return len(self.points)

    def average(self, values: Array) -> float:
        """Return the weighted mean of one value for each point."""
        return float(np.average(values, weights=self.weights))

    def subset(self, indices: Array) -> "WeightedPoints":
        """Return some of the points, with their weights."""
        return WeightedPoints(self.points[indices], self.weights[indices], self.model)

    def as_float32(self) -> "WeightedPoints":
        """Return the points in single precision, in which a search is twice as fast."""
        return replace(self, points=self.points.astype(np.float32, copy=False))

    def sample(
        self, size: int, random: np.random.Generator, importance: Array | None = None
    ) -> "WeightedPoints":
        """Draw a stratified sample, weighted so that it stands for all the points.

        Parameters
        ----------
        size : int
            The number of draws. A point that is drawn again gains weight, and is not repeated.
        random : Generator
        importance : (point,) array, optional
            Each point is this many times more likely to be drawn, and weighs that much less.
        """
        odds = self.weights if importance is None else self.weights * importance
        cumulative = np.cumsum(odds)
        stratum = cumulative[-1] / size
        draws = (np.arange(size) + random.random(size)) * stratum
        drawn = np.searchsorted(cumulative[:-1], draws, side="right")

        indices, times_drawn = np.unique(drawn, return_counts=True)
        weights = times_drawn.astype(float)
        if importance is not None:
            weights /= importance[indices]
        return WeightedPoints(self.points[indices], weights, self.model)


def chunks(rows: Array) -> list[slice]:
    """Cut a table into tasks, by its shape alone so that sums keep one order."""
    n_rows, n_columns = rows.shape
    size = max(MIN_CHUNK_ROWS, MIN_CHUNK_CELLS // n_columns, math.ceil(n_rows / MAX_CHUNKS))
    return spans(n_rows, size)


def working_type(rows: Array) -> type[np.floating]:
    """Say in which type rows are clustered: float32 stays so, and all else becomes float64."""
    return np.float32 if rows.dtype == np.float32 else np.float64


def as_floats(rows: Array) -> Array:
    """Return rows as the kernels take them: C-contiguous, and in their working type."""
    return np.ascontiguousarray(rows, working_type(rows))


def _to_points(rows: Array, model: Model, workers: Workers) -> Array:
    if isinstance(model, Gaussian):  # Its rows are points already, and need no copy.
        return rows
    points = np.empty_like(rows)

    def convert(chunk: slice) -> None:
        points[chunk] = model.points(rows[chunk])

    workers.map(convert, chunks(rows))
    return points
