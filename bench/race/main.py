"""Times Runnel beside its peers, in turn, on the same graphs.

Each figure is the best of the rounds' medians, in microseconds a call. The lead is the fastest
peer's time over Runnel's. Exits with 1 if Runnel fails or gives a wrong answer.
"""

import argparse
import itertools
import math
import os
import sys
from pathlib import Path

from race import contenders, report, training, workloads
from race.prepared import prepare

_WORKLOADS = workloads.STANDARD | workloads.EXTRA | training.WORKLOADS
_GROUPS = {
    "standard": list(workloads.STANDARD),
    "extra": list(workloads.EXTRA),
    "training": list(training.WORKLOADS),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("race", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the runnel executable")
    add("names", nargs="*", default=["standard"], help=" ".join([*_GROUPS, *_WORKLOADS]))
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.7, help="of timing, for each runtime in each round")
    add("--peers", default=",".join(contenders.PEERS), help="by default %(default)s")
    add("--markdown", type=Path, metavar="FILE", help="also write the table there")
    add("--svg", type=Path, metavar="FILE", help="write a bar chart of the leads")
    args = parser.parse_args()
    args.names = [name for group in args.names for name in _GROUPS.get(group, [group])]
    args.peers = [peer for peer in args.peers.split(",") if peer]
    unknown = (set(args.names) - set(_WORKLOADS)) | (set(args.peers) - set(contenders.PEERS))
    if unknown:
        parser.error(f"no such workload or peer: {', '.join(sorted(unknown))}")
    return args


def _race(name: str, field: list[str], args: argparse.Namespace) -> report.Result:
    heat = contenders.Heat(prepare(name, _WORKLOADS[name]), args.threads, args.seconds)
    result = report.Result(name)
    if name in training.WORKLOADS:
        field = [who for who in field if who not in contenders.INFERENCE_ONLY]
    for _, who in itertools.product(range(args.rounds), field):
        if who in result.problems:
            continue
        try:
            if who == "runnel":
                micros = contenders.time_runnel(args.program.resolve(), heat)
            else:
                micros = contenders.time_peer(who, heat)
            result.micros[who] = min(micros, result.micros.get(who, math.inf))
        except contenders.Disqualified as problem:
            result.problems[who] = str(problem)
            result.micros.pop(who, None)
    return result


def main() -> int:
    args = _parse_arguments()
    field = [*args.peers, "runnel"]
    results: list[report.Result] = []
    lines: list[str] = []

    def show(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    show(report.table_head(field))
    for name in args.names:
        results.append(_race(name, field, args))
        show(report.table_row(results[-1], field))
    if problems := report.problem_list(results):
        show(problems)
    if args.markdown:
        args.markdown.write_text("\n".join(lines) + "\n")
    if args.svg:
        args.svg.write_text(report.chart(results, args.threads))
    return int(any("runnel" in result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
