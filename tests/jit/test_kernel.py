import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from support import ROOT, environment, photo, process, save

from meanshift_cli import segment
from meanshift_cli.jit import lanes
from meanshift_cli.jit.kernel import kernel

SCRIPT = """
import sys, numpy as np
from meanshift_cli.segmentation._union_find import number_sets
print(number_sets(np.array([0, 0, 2], 'i4')), 'numba' in sys.modules)
"""


def start(cache, source=ROOT, script=SCRIPT):
    changes = environment(NUMBA_CACHE_DIR=cache, PYTHONPATH=source)
    command = [sys.executable, "-P", "-c", script]
    return subprocess.Popen(command, env=changes, stdout=subprocess.PIPE, text=True)


def printed(*arguments):
    return start(*arguments).communicate()[0].strip()


def test_parallel_first_runs_fill_the_cache_and_damage_is_mended(tmp_path):
    runs = [start(tmp_path) for _ in range(8)]
    assert [run.communicate()[0].split()[0] for run in runs] == ["2"] * 8
    assert printed(tmp_path) == "2 False"
    (entry,) = (tmp_path / "meanshift").iterdir()
    entry.write_bytes(entry.read_bytes()[:-40])
    assert [printed(tmp_path), printed(tmp_path)] == ["2 True", "2 False"]


def test_a_change_to_the_compiler_recompiles(tmp_path):
    shutil.copytree(ROOT / "meanshift_cli", tmp_path / "meanshift_cli")
    assert [printed(tmp_path, tmp_path), printed(tmp_path, tmp_path)] == ["2 True", "2 False"]
    with open(tmp_path / "meanshift_cli/jit/lanes.py", "a") as file:
        file.write("# changed\n")
    assert printed(tmp_path, tmp_path) == "2 True"


PARTS = """
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
STEP = 1
@helper
def twice(x):
    return 2 * x
"""
KERNEL = """
from meanshift_cli.jit.kernel import kernel
from parts import STEP, twice
@kernel
def formula(x):
    return twice(x) + STEP
"""


@pytest.mark.parametrize("kind", ["helper", "kernel"])
def test_a_change_to_a_callee_or_a_constant_in_another_file_recompiles(tmp_path, kind):
    setup = f"import sys; sys.dont_write_bytecode = True; sys.path.append({str(tmp_path)!r})"
    results = []
    for parts in (PARTS, PARTS.replace("2 * x", "3 * x"), PARTS.replace("= 1", "= 5")):
        (tmp_path / "parts.py").write_text(parts.replace("@helper", f"@{kind}"))
        results.append(printed(tmp_path, ROOT, f"{setup}{KERNEL}print(formula(10))"))
    assert results == ["21", "31", "25"]


def test_a_cache_can_be_moved(tmp_path):
    assert printed(tmp_path / "built") == "2 True"
    (tmp_path / "built").rename(tmp_path / "moved")
    assert printed(tmp_path / "moved") == "2 False"


def test_a_cache_that_cannot_be_written_is_not_needed(tmp_path):
    (tmp_path / "file").touch()
    assert printed(tmp_path / "file") == "2 True"


@pytest.mark.parametrize(
    ("changes", "size", "flags"),
    [
        ({"NUMBA_CPU_NAME": "generic"}, (300, 200), {}),
        ({"NUMBA_CPU_NAME": "generic"}, (750, 500), {"merge": 0.3}),
        ({"NUMBA_DISABLE_JIT": 1}, (24, 18), {"min-size": 9, "tile": 13}),
        ({"NUMBA_ENABLE_CUDASIM": 1}, (20, 12), {"min-size": 4, "tile": 13, "device": "cuda"}),
    ],
)
def test_labels_are_the_same_on_any_machine(here, changes, size, flags):
    image = photo(size=size)
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    ran = process("segment", save("a.png", image), *arguments, "--write=labels,filtered", **changes)
    assert ran.status == 0, ran.err
    expected = segment(image, merge=flags.get("merge"), min_size=flags.get("min-size"))
    assert expected.count > 3
    assert_array_equal(tifffile.imread("meanshift-out/a.labels.tif"), expected.labels)
    assert_array_equal(tifffile.imread("meanshift-out/a.filtered.tif"), expected.filtered)


def every_operation(numbers, floats, wide, out, scaled):
    a, b = lanes.load(numbers, 3), lanes.load(numbers, 40)
    lanes.store(out, 0, lanes.totals(numbers, 1))
    lanes.store(out, 16, lanes.add_saturating(a, b))
    lanes.store(out, 32, lanes.capped_abs(a, 9000))
    lanes.store(out, 48, lanes.where((a < b) | (a == 3), a * b - 1, (a >> 2) & (b << 1)))
    lanes.store(out, 64, lanes.narrow(lanes.load(wide, 0)) + lanes.ramp(np.int16))
    lanes.poke(out, 80, lanes.total(a))
    lanes.store_evens(out, 96, lanes.load_evens(numbers, 5))
    in_all_rows = lanes.splat(0, np.int16)
    for row in range(0, 4, lanes.wide_rows()):
        rows = lanes.load_rows(numbers, row * 21, 21) + lanes.widen(a)
        adjacent = lanes.load_wide(numbers, row * lanes.WIDTH)
        in_all_rows += lanes.fold(lanes.where(rows < adjacent, lanes.capped_abs(rows, 9000), 1))
    lanes.store(out, 128, in_all_rows)
    x = lanes.load(floats, 0)
    lanes.store(scaled, 0, lanes.rint(x / 3 + lanes.convert(a, np.float32)))
    lanes.store(scaled, 16, lanes.reinterpret(lanes.load(wide, 0) & 0xFFFFFF, np.float32))
    return lanes.lowest_bit(lanes.bits(a >= b) | 1 << 16) + lanes.bits(x > 0)


@pytest.mark.parametrize("seed", range(5))
def test_compiled_lanes_do_what_their_numpy_versions_say(seed):
    random = np.random.default_rng(seed)
    numbers = random.integers(-32768, 32768, 300, np.int16)
    numbers[3] = -32768
    inputs = numbers, random.normal(0, 99, 16).astype("f4"), random.integers(-9e4, 9e4, 16, "i4")
    results = []
    for function in (every_operation, kernel(every_operation)):
        outputs = np.zeros(144, np.int16), np.zeros(32, np.float32)
        results.append((function(*inputs, *outputs), *outputs))
    for expected, found in zip(*results, strict=True):
        assert_array_equal(found, expected)
