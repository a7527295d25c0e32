"""Times loading and running each model under a folder, in Runnel and in TensorFlow by turns.

Each figure is the best of the rounds. A lead is TensorFlow's time over Runnel's. Exits with 1 if
Runnel fails or gives a wrong answer. README.md gives the layout of a model's folder.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from conformance import judge
from conformance.recorder import Case
from race.contenders import Disqualified, figures_of, output_of
from race.prepared import PEERS_FOLDER
from race.report import figure, row

_SLACK = 10  # Rounding errors add up through a hundred layers.


class Times(NamedTuple):
    load_micros: float
    run_micros: float


class Model:
    """A model's folder, and the command-line words that run it with its results in `scratch`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        spec = json.loads((folder / "case.json").read_text())
        files = [folder / f"want_{i}.pb" for i in range(len(spec["fetches"]))]
        want = [tf.make_ndarray(TensorProto.FromString(file.read_bytes())) for file in files]
        self.case = Case(folder.name, b"", {}, spec["fetches"], want, slack=_SLACK)
        self.scratch = scratch
        self.words: list[object] = [folder / spec["model"]]
        if spec["signature"]:
            self.words += ["--signature", spec["signature"]]
        for i, name in enumerate(spec["feeds"]):
            self.words += ["--feed", f"{name}={folder}/feed_{i}.pb"]

    def command(self, program: Path, verb: str, *flags: object) -> list[object]:
        return [program, verb, *self.words, *judge.run_arguments(self.case, self.scratch), *flags]

    def bench(
        self, program: Path, seconds: float, flags: list[object], environment: dict[str, str]
    ) -> dict[str, float]:
        command = self.command(program, "bench", "--json", "--seconds", seconds, *flags)
        return figures_of(command, seconds, environment)


def _time_runnel(model: Model, args: argparse.Namespace) -> list[Times]:
    flags: list[object] = ["--threads", args.threads]
    command = model.command(args.program, "run", *flags)
    start = time.perf_counter()
    output_of(command, 0, {})
    load = 1e6 * (time.perf_counter() - start)
    # The first answer is the one to check, since a model may keep state from call to call.
    if problem := judge.wrong_output(model.case, model.scratch):
        raise Disqualified(problem)
    return [Times(load, model.bench(args.program, args.seconds, flags, {})["median_us"])]


def _time_tensorflow(model: Model, args: argparse.Namespace) -> list[Times]:
    """A time for each of its modes."""
    schedulers: list[list[object]] = [["--inter-op", -1, "--threads", 1]]
    if args.threads > 1:
        schedulers += [["--threads", args.threads], ["--inter-op", -1, "--threads", args.threads]]
    times = []
    for flags, onednn in itertools.product(schedulers, "01"):
        environment = {"TF_ENABLE_ONEDNN_OPTS": onednn}
        got = model.bench(PEERS_FOLDER / "tensorflow_peer", args.seconds, flags, environment)
        times.append(Times(got["load_us"], got["median_us"]))
    return times


def _race(model: Model, args: argparse.Namespace) -> tuple[list[str], dict[str, str]]:
    """The cells of the model's row, and what went wrong for whom."""
    timers = {"TensorFlow": _time_tensorflow, "Runnel": _time_runnel}
    times: dict[str, list[Times]] = {who: [] for who in timers}
    problems: dict[str, str] = {}
    for _, who in itertools.product(range(args.rounds), timers):
        try:
            times[who] += [] if who in problems else timers[who](model, args)
        except Disqualified as problem:
            times[who], problems[who] = [], str(problem)
    cells = [model.case.name]
    for field, unit in [("load_micros", 1000), ("run_micros", 1)]:
        best = [min((getattr(t, field) for t in times[who]), default=0) for who in timers]
        cells += [figure(micros / unit) if micros else "-" for micros in best]
        cells.append(f"{best[0] / best[1]:.2f}" if all(best) else "-")
    return cells, problems


def main() -> int:
    parser = argparse.ArgumentParser("race models", description=__doc__)
    add = parser.add_argument
    add("program", type=lambda path: Path(path).resolve(), help="the runnel executable")
    add("folder", type=Path, help="holds a folder for each model")
    add("names", nargs="*", help="only these models")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=2)
    add("--seconds", type=float, default=0.3, help="of timing, for each mode in each round")
    args = parser.parse_args()
    found = sorted(spec.parent.name for spec in args.folder.glob("*/case.json"))
    if not found:
        parser.error(f"no folder under {args.folder} has a case.json")
    if unknown := set(args.names) - set(found):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")

    print(row(["Model", "TensorFlow load, ms", "Runnel load, ms", "Lead",
               "TensorFlow run, µs", "Runnel run, µs", "Lead"]))
    print("|---|" + "--:|" * 6)
    failures = []
    for name in args.names or found:
        with tempfile.TemporaryDirectory() as scratch:
            cells, problems = _race(Model(args.folder / name, Path(scratch)), args)
        print(row(cells), flush=True)
        failures += [(who, name, why) for who, why in problems.items()]
    for who, name, why in failures:
        print(f"\n- {who} on {name}: {why[:120]}")
    return int(any(who == "Runnel" for who, _, _ in failures))


if __name__ == "__main__":
    sys.exit(main())
