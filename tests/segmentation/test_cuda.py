"""The CUDA kernel, in numba's simulator. That is chosen at import, so it needs its own process."""

import subprocess
import sys

import pytest
from support import ROOT, environment

SCRIPT = """
import dataclasses, sys
import numpy as np
from support import photo
from test_climb import ArrayRaster, Box, Climb, choose_range, modes_of
from meanshift_cli.segmentation import climb

radius, bands = float(sys.argv[1]), int(sys.argv[2])
values = photo()[20:44, 30:60, np.arange(bands) % 3]
raster = ArrayRaster(values, np.random.default_rng(0).random((24, 30)) > 0.1, color=True)
box = Box(9, 10, 17, 21)
cpu = Climb(radius, 20, choose_range([raster]))
expected = modes_of(raster, box, cpu)

# Read so little at first that climbs leave it.
read_planes, n_reads = climb._read_planes, []
def read_too_little(raster, wanted, settings):
    n_reads.append(1)
    margin = settings.window.side * climb.HALO if len(n_reads) == 1 else 0
    return read_planes(raster, wanted.grown(min(1 - margin, 0)), settings)
climb._read_planes = read_too_little

found = modes_of(raster, box, dataclasses.replace(cpu, device="cuda"))
valid = raster.valid[box.within(raster.box)]
np.testing.assert_array_equal(found[valid], expected[valid])
assert len(n_reads) > 1
"""


@pytest.mark.parametrize(("radius", "bands"), [(6.5, 3), (3, 1), (2, 5)])
def test_a_gpu_finds_the_same_modes_with_gaps_and_a_short_halo(radius, bands):
    paths = ":".join(str(ROOT / folder) for folder in (".", "tests", "tests/segmentation"))
    changes = environment(NUMBA_ENABLE_CUDASIM=1, PYTHONPATH=paths)
    command = [sys.executable, "-c", SCRIPT, str(radius), str(bands)]
    ran = subprocess.run(command, env=changes, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
