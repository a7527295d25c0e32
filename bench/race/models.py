"""Times loading and running each model under a folder, in Runnel and in its peers by turns.

The peer is TensorFlow Lite for a .tflite file. Any other model is loaded and run by TensorFlow, and
also run by TensorFlow Lite and OpenVINO if they can convert it. Each figure is the best of the
rounds. A lead is the fastest peer's time over Runnel's. Exits with 1 if Runnel fails or gives a
wrong answer. README.md gives the layout of a model's folder.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from conformance import judge
from race import contest, report
from race.contenders import (INFERENCE_ONLY, Command, bench_command, python_command, run_command,
                             time_converted)
from race.contest import RUNNEL, Disqualified, Mode, Result, Settings
from race.prepared import SLACK, write_ends


class Times(NamedTuple):
    load: Result
    run: Result
    converting_peers: list[str]

    def row(self) -> str:
        cells = [self.run.workload]
        for result, unit in [(self.load, 1000), (self.run, 1)]:
            others = self.converting_peers if result is self.run else []
            own = [micros for who, micros in result.micros.items() if who not in [*others, RUNNEL]]
            times = [min(own, default=None), *map(result.micros.get, [*others, RUNNEL])]
            cells += [report.figure(micros / unit) if micros else "-" for micros in times]
            cells.append(report.ratio(result.lead))
        return report.row(cells)


class Model(NamedTuple):
    folder: Path
    spec: dict[str, Any]  # Its case.json.

    @property
    def path(self) -> Path:
        return self.folder / str(self.spec["model"])

    @property
    def is_lite(self) -> bool:
        return self.path.suffix.lower() == ".tflite"

    def feed_files(self) -> dict[str, Path]:
        return {name: self.folder / f"feed_{i}.pb" for i, name in enumerate(self.spec["feeds"])}

    def arguments(self, scratch: Path) -> list[object]:
        """Those that name the model, feed it, and fetch into `scratch`."""
        words: list[object] = [self.path]
        if self.spec["signature"]:
            words += ["--signature", self.spec["signature"]]
        for name, path in self.feed_files().items():
            words += ["--feed", f"{name}={path}"]
        for i, name in enumerate(self.spec["fetches"]):
            words += ["--fetch", f"{name}={scratch}/got_{i}.pb"]
        return words

    def feeds(self) -> dict[str, Any]:
        return {name: judge.read_tensor(path) for name, path in self.feed_files().items()}

    def freeze(self, program: Path, scratch: Path) -> None:
        """Writes the files that the converting peers take, or raises Disqualified."""
        signature = ["--signature", self.spec["signature"]] if self.spec["signature"] else []
        fetches = [word for name in self.spec["fetches"] for word in ("--fetch", name)]
        Command([program, "freeze", self.path, scratch / "graph.pb", *signature, *fetches]).output()
        feeds = {f"{name.removesuffix(':0')}:0": value for name, value in self.feeds().items()}
        write_ends(scratch, feeds, [name.removesuffix(":0") for name in self.spec["fetches"]])
        Command([sys.executable, "-m", "race.peers.fixed_graph", scratch]).output()

    def check_answers(self, scratch: Path) -> None:
        """Raises Disqualified unless the last run with those arguments was right."""
        for i, name in enumerate(self.spec["fetches"]):
            got = judge.read_tensor(scratch / f"got_{i}.pb")
            want = judge.read_tensor(self.folder / f"want_{i}.pb")
            within = self.spec["within"][i] if "within" in self.spec else 0
            if problem := judge.difference(got, want, SLACK, within):
                raise Disqualified(f"{name}: {problem}")


def models_in(folders: list[Path], lite: bool) -> list[Model]:
    """Either the .tflite files, or the others."""
    specs = sorted(spec for folder in folders for spec in folder.glob("*/case.json"))
    found = [Model(spec.parent, json.loads(spec.read_text())) for spec in specs]
    return [model for model in found if model.is_lite == lite]


def head(lite: bool) -> str:
    peer = "TF Lite" if lite else "TensorFlow"
    runners = [peer, "Runnel"] if lite else [peer, "TF Lite", "OpenVINO", "Runnel"]
    return report.head(["Model", f"{peer} load, ms", "Runnel load, ms", "Lead",
                        *(f"{who} run, µs" for who in runners), "Lead"])


def race(model: Model, settings: Settings) -> Times:
    load = Result(model.folder.name)
    converting_peers = [] if model.is_lite else INFERENCE_ONLY

    def time(mode: Mode) -> float:
        if mode.runtime in converting_peers:
            if not (scratch / "ends.pickle").exists():
                model.freeze(settings.program, scratch)
            want = judge.read_tensor(model.folder / "want_0.pb")
            return time_converted(mode, scratch, settings.seconds, want, SLACK)
        if mode.runtime == RUNNEL:
            # The first answer is the one to check, since a model may keep state from call to call.
            run_command(mode, settings, arguments).output()
            model.check_answers(scratch)
        if mode.runtime == "tflite":
            figures = python_command(mode, model.path, scratch, settings.seconds).figures()
        else:
            figures = bench_command(mode, settings, arguments).figures()
        load.record(mode.runtime, figures["load_us"])
        return figures["median_us"]

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        arguments = model.arguments(scratch)
        if model.is_lite:
            write_ends(scratch, model.feeds(), model.spec["fetches"])
        peers = ["tflite"] if model.is_lite else ["tensorflow", "onednn", *converting_peers]
        run = contest.run(load.workload, peers, settings, time)
    for runtime, why in run.problems.items():
        load.disqualify(runtime, why)
    return Times(load, run, converting_peers)


def main() -> int:
    parser = argparse.ArgumentParser("race models", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the runnel executable")
    add("folder", type=Path, help="holds a folder for each model")
    add("names", nargs="*", help="only these models")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=2)
    add("--seconds", type=float, default=0.3, help="of timing, for each mode in each round")
    args = parser.parse_args()
    found = {lite: models_in([args.folder], lite) for lite in (False, True)}
    names = {model.folder.name for kind in found.values() for model in kind}
    if not names:
        parser.error(f"no folder under {args.folder} has a case.json")
    if unknown := set(args.names) - names:
        parser.error(f"no such model: {', '.join(sorted(unknown))}")

    settings = Settings(args.program.resolve(), args.threads, args.rounds, args.seconds)
    results = []
    for lite, kind in found.items():
        if chosen := [model for model in kind if model.folder.name in (args.names or names)]:
            print(head(lite))
        for model in chosen:
            times = race(model, settings)
            print(times.row(), flush=True)
            results.append(times.run)
    if problems := report.problem_list(results):
        print(problems)
    return int(any(RUNNEL in result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
