"""Measures the tables of docs/performance.md, and writes each into the page once it is measured.

Run it on an otherwise idle machine. If Runnel fails or gives a wrong answer, that table stays as it
was, the others are still measured, and the exit status is 1.
"""

import argparse
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from measure import benchmarks, compiling, machine, page, races, sweeps
from measure.job import ROOT, Job, Unfit, built
from race import models
from race.contest import Disqualified, Settings
from sweep.parts import PARTS, ROUNDS

_COMMAND = "//cli:runnel"
_TF, _OPENVINO = "TensorFlow", "OpenVINO"


class Table(NamedTuple):
    lines: Callable[[Job], Iterator[str]]
    labels: list[str]  # What Bazel must build for it.
    peers: list[str] = []  # Whose versions its caption gives.
    rounds: int = 1
    seconds: float = 0.5


# In the order of the page, whose markers have these names.
_TABLES = {
    "standard": Table(races.standard, [_COMMAND], [_TF, _OPENVINO], rounds=3),
    "extra": Table(races.extra, [_COMMAND], [_OPENVINO], rounds=2, seconds=0.7),
    "networks": Table(races.networks, [_COMMAND], [_TF, _OPENVINO], rounds=3),
    "training": Table(races.training, [_COMMAND], [_TF], rounds=2),
    "models": Table(races.published_models, [_COMMAND], [_TF, _OPENVINO], rounds=2, seconds=0.2),
    "lite_models": Table(races.lite_models, [_COMMAND], [_TF], rounds=5, seconds=0.1),
    "sweep": Table(sweeps.graphs, [_COMMAND], [_TF], ROUNDS, PARTS["graphs"].seconds),
    "ops": Table(sweeps.ops, [_COMMAND], [_TF], ROUNDS, PARTS["ops"].seconds),
    "peak": Table(benchmarks.fma_peak, [benchmarks.GEMM], rounds=25, seconds=0.03),
    "starting": Table(races.starting, [_COMMAND], [_TF], rounds=7),
    "building": Table(benchmarks.building, [benchmarks.BUILD], [_TF], rounds=2, seconds=0.2),
    "planning": Table(benchmarks.planning, [benchmarks.EXECUTOR], rounds=2, seconds=0.2),
    "calling": Table(benchmarks.calling, [benchmarks.EXECUTOR]),
    "serving": Table(benchmarks.serving, [benchmarks.SERVING]),
    "ways_in": Table(benchmarks.ways_in, [benchmarks.WAYS_IN], [_TF], rounds=3, seconds=0.1),
    "compiling": Table(compiling.cold_build, []),
    "sizes": Table(compiling.sizes, [_COMMAND]),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("measure", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", metavar="TABLE", help=f"by default all: {' '.join(_TABLES)}")
    add("--skip", nargs="+", default=[], metavar="TABLE", help="leave these tables as they are")
    add("--models", type=Path, nargs="+", default=[], metavar="FOLDER",
        help="without it, the tables of published models are left as they are")
    add("--page", type=Path, default=ROOT / "docs" / "performance.md", metavar="FILE",
        help="write into this copy of the page, with the chart beside it")
    add("--rounds", type=int, help="in place of each table's own number")
    add("--seconds", type=float, help="of timing in each round, in place of each table's own")
    args = parser.parse_args()
    if unknown := {*args.tables, *args.skip} - set(_TABLES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}; there are {', '.join(_TABLES)}")
    if any(value is not None and value <= 0 for value in (args.rounds, args.seconds)):
        parser.error("--rounds and --seconds must be above 0")
    if empty := [str(folder) for folder in args.models if not any(folder.glob("*/case.json"))]:
        parser.error(f"no folder under {' or '.join(empty)} has a case.json")
    for name, lite in [("models", False), ("lite_models", True)]:
        if not models.models_in(args.models, lite):
            if name in args.tables:
                parser.error(f"the table {name} needs --models FOLDER, with models of its kind")
            args.skip.append(name)
    args.tables = [name for name in args.tables or _TABLES if name not in args.skip]
    if not args.page.is_file():
        parser.error(f"no such page: {args.page}")
    if unmarked := [name for name in args.tables if page.names_in(args.page).count(name) != 1]:
        parser.error(f"{args.page} needs one pair of markers for: {', '.join(unmarked)}")
    return args


def _measure(table: Table, args: argparse.Namespace) -> str:
    """The table with its caption. Each line is also printed when it is ready."""
    rounds, seconds = args.rounds or table.rounds, args.seconds or table.seconds
    settings = Settings(built(_COMMAND), len(os.sched_getaffinity(0)), rounds, seconds)
    lines = []
    for line in table.lines(Job(settings, args.page, args.models)):
        print(line, flush=True)
        lines.append(line)
    peers = " and ".join(map(races.version, table.peers))
    caption = f"Measured on {machine.describe()}{f', against {peers}' if peers else ''}."
    return "\n".join([*lines, "", textwrap.fill(caption, 120, break_on_hyphens=False)])


def main() -> int:
    args = _parse_arguments()
    labels = sorted({label for name in args.tables for label in _TABLES[name].labels})
    if labels and subprocess.call(["bazel", "build", *labels], cwd=ROOT):
        return 1
    failed = []
    for name in args.tables:
        print(f"\n{name}:", flush=True)
        start = time.perf_counter()
        try:
            page.replace(args.page, name, _measure(_TABLES[name], args))
            print(f"Wrote {name} after {time.perf_counter() - start:.0f} s.", flush=True)
        except (Unfit, Disqualified, subprocess.CalledProcessError) as problem:
            print(f"{name} is left as it was: {problem}", file=sys.stderr)
            failed.append(name)
    if failed:
        print(f"\nNot measured: {' '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
