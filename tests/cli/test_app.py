import inspect
import shlex
import subprocess
import sys

import pytest
from support import COMMAND, environment, halves, meanshift, process, save

from meanshift_cli import segment
from meanshift_cli.cli.app import COMMANDS

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-s", "0"], "--spatial-radius"),
        (["-r", "nan"], "--range-radius"),
        (["-m", "many"], "--min-size"),
        (["--write", "label"], "--write"),
        (["--merge", "2"], "--merge"),
        (["--merge", ".5", "-n", "3"], "not both"),
        (["--bands", "0"], "--bands"),
        (["--bands", "a"], "--bands"),
        (["--value-range", "5,1"], "--value-range"),
        (["--mask", "missing.png"], "missing.png"),
        (["-j", "0"], "--threads"),
        (["--colour"], "--colour"),
    ],
)
def test_a_bad_flag_gets_one_line_and_status_2(flags, cause):
    ran = meanshift("segment", save("a.png", halves(0, 9)), *flags)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert cause in ran.err


def test_asking_for_a_missing_gpu_is_explained():
    ran = process("segment", save("a.png", halves(0, 9)), "--device", "cuda", NUMBA_DISABLE_CUDA=1)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "NVIDIA GPU" in ran.err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_panels_and_ends_with_examples(command):
    text = meanshift(command, "--help").out
    titles = ["─ Result ─", "─ Input ─", "─ Output ─", "─ How the work is done ─"]
    assert sorted(titles, key=text.index) == titles
    assert text.strip().splitlines()[-1].strip().startswith(f"meanshift {command}")


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["segment", "a.png", "-s", "0"]])
def test_help_and_usage_errors_import_nothing_heavy(arguments):
    script = f"import sys, meanshift_cli.cli.app as app; app.run({arguments}); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert not {"numpy", "numba", "PIL"} & set(printed.split())


def test_the_shell_completes_commands_and_flags():
    for words, expected in (("meanshift seg", "segment"), ("meanshift segment --mer", "--merge")):
        variables = {"COMP_WORDS": words, "COMP_CWORD": words.count(" ")}
        ran = process(_MEANSHIFT_COMPLETE="complete_bash", **variables)
        assert ran.out == f"{expected}\n"


def test_quiet_prints_nothing_and_names_stay_text():
    assert meanshift("segment", save("a.png", halves(0, 9)), "-q") == (0, "", "")
    assert "\\x1b[31m" in meanshift("segment", "\x1b[31m.png").err


def test_completion_can_be_installed(here):
    line = shlex.join([*COMMAND, "--install-completion"]) + "; exit $?"  # bash stays the parent.
    subprocess.run(["bash", "-c", line], env=environment(HOME=here), check=True)
    assert "meanshift.sh" in (here / ".bashrc").read_text()


def test_the_cpu_is_the_default_device():
    assert "[default: cpu]" in " ".join(meanshift("segment", "--help").out.split())
    assert inspect.signature(segment).parameters["device"].default == "cpu"
