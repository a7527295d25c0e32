"""The tables that need a build with CMake. Each function yields the lines of one."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from measure.job import ROOT, Job
from race.report import head, row

# It is kept, so that the sizes cost no second build.
_FOLDER = ROOT / "build" / "measure"


def cold_build(job: Job) -> Iterator[str]:
    if _FOLDER.exists():
        shutil.rmtree(_FOLDER)
    start = time.perf_counter()
    _build(job, os.environ | {"CCACHE_DISABLE": "1"})
    minutes, seconds = divmod(round(time.perf_counter() - start), 60)
    yield head(["Build", "Time"])
    yield row(["The libraries and the command", f"{minutes} min {seconds} s"])


def sizes(job: Job) -> Iterator[str]:
    _build(job, dict(os.environ), "--target", "runnel")
    yield head(["File", "MB"])
    yield row(["The command, with its symbols", _megabytes(job.settings.program)])
    with tempfile.TemporaryDirectory() as scratch:
        stripped = Path(scratch, "librunnel.so")
        subprocess.check_call(["strip", "-o", stripped, _FOLDER / "librunnel.so"])
        yield row(["The shared library, stripped", _megabytes(stripped)])


def _build(job: Job, environment: dict[str, str], *flags: str) -> None:
    """Runs the README's commands. Their errors are shown, and their progress is not."""
    configure = ["-S", str(ROOT), "-B", str(_FOLDER)]
    build = ["--build", str(_FOLDER), "-j", str(job.settings.threads), *flags]
    for arguments in (configure, build):
        subprocess.check_call(["cmake", *arguments], env=environment, stdout=subprocess.DEVNULL)


def _megabytes(file: Path) -> str:
    return f"{file.stat().st_size / 1e6:.1f}"
