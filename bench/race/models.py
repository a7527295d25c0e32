"""Times loading and running each model under a folder, in Runnel and in TensorFlow by turns.

Each figure is the best of the rounds. A lead is TensorFlow's time over Runnel's. Exits with 1 if
Runnel fails or gives a wrong answer. README.md gives the layout of a model's folder.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from conformance import judge
from conformance.recorder import Case
from race import contest, report
from race.contenders import bench_command, run_command
from race.contest import RUNNEL, Disqualified, Mode, Result, Settings
from race.prepared import SLACK

HEAD = report.head(["Model", "TensorFlow load, ms", "Runnel load, ms", "Lead",
                    "TensorFlow run, µs", "Runnel run, µs", "Lead"])


class Times(NamedTuple):
    load: Result
    run: Result

    def row(self) -> str:
        cells = [self.run.workload]
        for result, unit in [(self.load, 1000), (self.run, 1)]:
            times = [result.micros.get(who or "") for who in (result.fastest_peer, RUNNEL)]
            cells += [report.figure(micros / unit) if micros else "-" for micros in times]
            cells.append(report.ratio(result.lead))
        return report.row(cells)


def names_in(folder: Path) -> list[str]:
    return sorted(spec.parent.name for spec in folder.glob("*/case.json"))


def race(folder: Path, settings: Settings) -> Times:
    case, words = _read(folder)
    load = Result(folder.name)

    def time(mode: Mode) -> float:
        arguments = [*words, *judge.run_arguments(case, Path(scratch))]
        if mode.runtime == RUNNEL:
            load.record(RUNNEL, run_command(mode, settings, arguments).micros_to_exit())
            # The first answer is the one to check, since a model may keep state from call to call.
            if problem := judge.wrong_output(case, Path(scratch)):
                raise Disqualified(problem)
        figures = bench_command(mode, settings, arguments).figures()
        if mode.runtime != RUNNEL:
            load.record(mode.runtime, figures["load_us"])
        return figures["median_us"]

    with tempfile.TemporaryDirectory() as scratch:
        run = contest.run(folder.name, ["tensorflow", "onednn"], settings, time)
    for runtime, why in run.problems.items():
        load.disqualify(runtime, why)
    return Times(load, run)


def _read(folder: Path) -> tuple[Case, list[object]]:
    """The model's right answers, and the arguments that name it and feed it."""
    spec = json.loads((folder / "case.json").read_text())
    want = [judge.read_tensor(folder / f"want_{i}.pb") for i in range(len(spec["fetches"]))]
    words: list[object] = [folder / spec["model"]]
    if spec["signature"]:
        words += ["--signature", spec["signature"]]
    for i, name in enumerate(spec["feeds"]):
        words += ["--feed", f"{name}={folder}/feed_{i}.pb"]
    return Case(folder.name, b"", {}, spec["fetches"], want, slack=SLACK), words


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
    found = names_in(args.folder)
    if not found:
        parser.error(f"no folder under {args.folder} has a case.json")
    if unknown := set(args.names) - set(found):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")

    settings = Settings(args.program.resolve(), args.threads, args.rounds, args.seconds)
    print(HEAD)
    results = []
    for name in args.names or found:
        times = race(args.folder / name, settings)
        print(times.row(), flush=True)
        results.append(times.run)
    if problems := report.problem_list(results):
        print(problems)
    return int(any(RUNNEL in result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
