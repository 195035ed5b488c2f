import os
import socket
import subprocess
import sys
from pathlib import Path

from meanshift_cli.runs.scratch import scratch_folder


def test_only_the_leftovers_of_ended_runs_on_this_host_are_cleared(here):
    """On a shared disk, a process number says nothing about a run on another host."""
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        ended.wait()
    host, root = socket.gethostname(), Path("o/.meanshift/.scratch")
    kept = {f"other-{host}-{ended.pid}-00", f"{host}-{os.getpid()}-00", "notes"}
    for name in (*kept, f"{host}-{ended.pid}-00"):
        (root / name).mkdir(parents=True)
    with scratch_folder("o"):
        pass
    assert set(os.listdir(root)) == kept
