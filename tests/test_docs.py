"""Run what the manual shows: each page's sh, python and make blocks, in order."""

import re
import shutil
import subprocess
import sys

import pytest
from support import COMMAND, ROOT, environment

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|make)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(here):
    """Return a way to run a command beside the samples, with `meanshift` on the path."""
    for folder in ("sample_images", "docs"):
        shutil.copytree(ROOT / folder, here / folder)
    (here / "bin").mkdir()
    for name, command in (("meanshift", COMMAND), ("python", [sys.executable])):
        (here / "bin" / name).write_text(f'#!/bin/sh\nexec {" ".join(command)} "$@"\n')
        (here / "bin" / name).chmod(0o755)
    variables = environment(PATH=f"{here}/bin:{environment()['PATH']}", MAKEFLAGS="")

    def run(*command, text=None):
        done = subprocess.run(command, input=text, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{text or command}\n{done.stderr}"

    return run


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_every_example_runs(page, shell):
    runners = {"sh": ["bash", "-e"], "python": ["python", "-"], "make": ["make", "-j4", "-f", "-"]}
    for language, text in BLOCK.findall(page.read_text()):
        shell(*runners[language], text=text)


def test_every_demo_runs(shell, here):
    shutil.copy(ROOT / "Makefile", here)
    shell("make", "demos", "VENV=.", "--assume-old=./.installed")
    assert len(list(here.glob("demo-out/*/"))) == 8


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
