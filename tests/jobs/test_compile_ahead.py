import subprocess
import sys

import pytest
from support import environment, meanshift, photo, process, save

from meanshift_cli.jobs import compile_ahead


def kernels_in(cache):
    return {path.name for path in (cache / "meanshift").iterdir()}


def test_the_second_process_compiles_what_a_run_needs_after_the_climb(here):
    command = [sys.executable, "-m", compile_ahead.__name__, "3"]
    subprocess.run(command, env=environment(NUMBA_CACHE_DIR=here), check=True)
    ahead = kernels_in(here)
    assert process("segment", save("a.png", photo()), "-j", 1, NUMBA_CACHE_DIR=here).status == 0
    left_to_the_run = {name.partition("-")[0] for name in kernels_in(here) - ahead}
    assert left_to_the_run == {"to_lab", "interpolate", "climb", "sharpen"}


@pytest.mark.parametrize(("is_compiled", "n_processes"), [(True, 0), (False, 1)])
def test_it_starts_only_in_a_first_run_and_ends_with_the_block(
    is_compiled, n_processes, monkeypatch
):
    start, started = subprocess.Popen, []

    def start_a_sleeper(_, **options):
        started.append(start([sys.executable, "-c", "import time; time.sleep(99)"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start_a_sleeper)
    monkeypatch.setattr(compile_ahead, "is_compiled", lambda *_: is_compiled)
    with pytest.raises(ValueError), compile_ahead.compiling_ahead(3):
        raise ValueError
    assert [child.wait(30) != 0 for child in started] == [True] * n_processes


def test_a_run_does_not_need_it(here, monkeypatch):
    monkeypatch.setattr(compile_ahead, "is_compiled", lambda *_: False)
    monkeypatch.setattr(sys, "executable", str(here / "missing"))
    assert meanshift("segment", save("a.png", photo()), "-j", 2).status == 0
