"""What the benchmarks share: timed calls, timed processes and tables."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SAMPLES = Path(__file__).parent.parent / "sample_images"
MEANSHIFT = [str(Path(sys.executable).with_name("meanshift"))]
# A child's peak memory counts its parent's at the fork, so a small process starts the command.
LAUNCHER = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(sys.argv[1]):])
began = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(*command, cores=0, repeats=1, **environment):
    """Run a command on `cores` cores, 0 for all. Return its best time and its peak memory."""
    line = [sys.executable, "-c", LAUNCHER, str(cores), *map(str, command)]
    runs = [subprocess.check_output(line, env=os.environ | environment) for _ in range(repeats)]
    return min(Cost(*map(float, printed.split())) for printed in runs)


def meanshift(*arguments, **options):
    """Time a command that redoes its work even if it is up to date."""
    return process(*MEANSHIFT, *arguments, "--quiet", "--force", **options)


def timed(work, repeats=1):
    """Return the best time of a call in seconds, and its result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def timed_on(cores, work):
    """Return the seconds that a call takes on so many cores, once they and the cache are warm."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-cores:])
    seconds, _ = timed(work, 2)
    os.sched_setaffinity(0, allowed)
    return seconds


def table(title, *header):
    """Start a Markdown table."""
    print(f"\n{title}\n")
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    shown = (f"{c:.3g}" if isinstance(c, float) and c < 1000 else c for c in cells)
    print("|", " | ".join(f"{c:,.0f}" if isinstance(c, float) else str(c) for c in shown), "|")
    sys.stdout.flush()


def large_photos(data, scratch):
    """Return the photos of `data/photos` from small to large, or else stand-ins made here."""
    from PIL import Image

    photos = sorted(Path(data, "photos").glob("*.jpg")) if data else []
    if not photos:
        for name, size in (("rocket.jpg", (2750, 1830)), ("coffee.jpg", (5470, 3646))):
            Image.open(SAMPLES / name).resize(size, Image.LANCZOS).save(scratch / name, quality=92)
            photos.append(scratch / name)
    return sorted(photos, key=lambda path: Image.open(path).width * Image.open(path).height)
