"""From modes to pieces: connected pixels whose modes are close and in one cell of a lattice.

Close modes alone would let any smooth ramp chain black to white. The lattice in color bounds how
far a piece can drift, and `RegionGraph.settle` heals the cuts that it makes.
"""

import math

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import unrolled
from meanshift_cli.jit.lanes import WIDTH
from meanshift_cli.segmentation._edges import EDGE_COLUMNS
from meanshift_cli.segmentation._pieces import label_runs, list_borders, sum_pieces
from meanshift_cli.segmentation._union_find import number_sets
from meanshift_cli.segmentation.climb import Climb
from meanshift_cli.segmentation.graph import RegionGraph
from meanshift_cli.segmentation.modes import UNIT, count_bands
from meanshift_cli.segmentation.window import weight_of_position

# Positions count as if the spatial radius were at least this, or a flat area would fall apart.
LEAST_RADIUS = 8.0
# A lattice cell's side, in radii. At the default radius, black, mid-gray and white are each in the
# middle of a cell.
CELL = 25 / 32
CELL_BANDS = 3  # With more bands than this the side shrinks, so that the diagonal stays.


def find_pieces(modes: Array, climb: Climb) -> tuple[Array, RegionGraph]:
    """Return the (row, column) labels of the pieces, as wide as `modes`, and their graph."""
    bands = count_bands(modes)
    labels, piece_of_run, n_pieces = find_runs(modes, climb)
    sums = np.zeros((n_pieces, bands + 1), np.int64)
    sizes = np.empty(n_pieces, np.int64)
    means = np.empty((n_pieces, bands), np.float32)
    sum_pieces(modes, piece_of_run, labels, sums, sizes, means, unrolled(bands))

    # A stretch ends with a vector, or at either end of a run in its row or in the one below.
    most_stretches = min(labels.size // WIDTH + 4 * len(piece_of_run), labels.size)
    edges = np.empty((2 * most_stretches, EDGE_COLUMNS), np.int32)
    n_edges = list_borders(labels, edges)
    graph = RegionGraph(sizes, means, edges[:n_edges])
    graph.contract(graph.identity())  # Adds up the stretches of each border.
    return labels, graph


def find_runs(modes: Array, climb: Climb) -> tuple[Array, Array, int]:
    """Return the (row, column) labels of runs, each run's piece, and the number of pieces."""
    height, _, stride = modes.shape
    bands = count_bands(modes)
    cells_per_step = math.sqrt(max(bands / CELL_BANDS, 1)) / (CELL * UNIT)
    radius = max(climb.spatial_radius, LEAST_RADIUS)
    position_weight = weight_of_position(radius, climb.steps_per_pixel)
    runs = np.empty((height, stride), np.int32)
    parents = np.empty(runs.size, np.int32)
    n_runs = label_runs(
        modes,
        climb.steps_per_pixel,
        position_weight,
        cells_per_step,
        runs,
        parents,
        unrolled(bands),
    )
    piece_of_run = parents[:n_runs]
    n_pieces = number_sets(piece_of_run)
    return runs, piece_of_run, n_pieces
