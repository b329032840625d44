"""What the benchmarks of runs and model calls share: scratch projects, and measuring a command."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from helpers import SHARED, ProjectFolder, snapshot
from standin import StandIn

__all__ = ["BIN", "MMLU", "SHARED", "StandIn", "measure", "mmlu_project", "snapshot"]

MMLU = SHARED / "mmlu" / "test"
BIN = Path(sys.executable).parent


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the whole process tree, Prefect's temporary server included

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU s, {self.peak_gb:.2f} GB"


def mmlu_project(folder):
    if not MMLU.is_dir():
        sys.exit(f"This benchmark needs MMLU's test CSV files in {MMLU}.")
    project = ProjectFolder(Path(folder) / "project")
    project.params["sources"] = [{"path": str(MMLU)}]
    return project


def measure(*arguments, cwd, env=None):
    cpu_before, started, peak = _children_cpu(), time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(
            list(map(str, arguments)), cwd=cwd, env=os.environ | (env or {}), stdout=output, stderr=subprocess.STDOUT
        )
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
        if status:
            output.seek(0)
            sys.exit(output.read()[-4000:])
    return Measured(time.monotonic() - started, _children_cpu() - cpu_before, peak / 1e9)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
