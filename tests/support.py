"""Small images, and ways to run the command."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from skimage.measure import label

from meanshift_cli.cli.app import run

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "meanshift_cli"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def statuses(self):
        return [item["status"] for item in self.objects]


def meanshift(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    lines = [line for line in err.getvalue().splitlines(True) if not line.startswith("Compiling")]
    return Ran(status, out.getvalue(), "".join(lines))


def environment(**changes):
    return os.environ | {"PYTHONPATH": str(ROOT)} | {k: str(v) for k, v in changes.items()}


def process(*arguments, **changes):
    """Run the command in a process of its own, with some environment variables changed."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(**changes), capture_output=True, text=True, timeout=300
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def photo(name="coffee.jpg", size=(90, 60)):
    return np.array(Image.open(ROOT / "sample_images" / name).resize(size, Image.LANCZOS))


def halves(left, right, dtype=np.uint8, shape=(20, 30)):
    image = np.empty((*shape, *np.shape(left)), dtype)
    image[:, : shape[1] // 2], image[:, shape[1] // 2 :] = left, right
    return image


def save(path, array, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def is_tidy(labels):
    """Tell whether labels are 4-connected and numbered from 1 in raster order."""
    return np.array_equal(label(labels, connectivity=1), labels)
