"""Times Runnel beside its peers, in turn, on the same graphs.

Each figure is the best of the rounds' medians, in microseconds a call. The lead is the fastest
peer's time over Runnel's. Exits with 1 if Runnel fails or gives a wrong answer.
"""

import argparse
import os
import sys
from pathlib import Path

from race import contenders, graphs, report
from race.contest import RUNNEL, Result, Settings


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("race", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the runnel executable")
    known = [*graphs.GROUPS, *graphs.WORKLOADS]
    add("names", nargs="*", default=["standard"], help=" ".join(known))
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.7, help="of timing, for each mode in each round")
    add("--peers", default=",".join(contenders.PEERS), help="by default %(default)s")
    add("--markdown", type=Path, metavar="FILE", help="also write the table there")
    add("--svg", type=Path, metavar="FILE", help="write a bar chart of the leads")
    args = parser.parse_args()
    args.names = [name for group in args.names for name in graphs.GROUPS.get(group, [group])]
    args.peers = [peer for peer in args.peers.split(",") if peer]
    unknown = (set(args.names) - set(graphs.WORKLOADS)) | (set(args.peers) - set(contenders.PEERS))
    if unknown:
        parser.error(f"no such workload or peer: {', '.join(sorted(unknown))}")
    return args


def main() -> int:
    args = _parse_arguments()
    settings = Settings(args.program.resolve(), args.threads, args.rounds, args.seconds)
    results: list[Result] = []
    lines: list[str] = []

    def show(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    show(report.race_head(args.peers))
    for name in args.names:
        results.append(graphs.race(name, args.peers, settings))
        show(report.race_row(results[-1], args.peers))
    if problems := report.problem_list(results):
        show(problems)
    if args.markdown:
        args.markdown.write_text("\n".join(lines) + "\n")
    if args.svg:
        args.svg.write_text(report.chart(results, args.threads))
    return int(any(RUNNEL in result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
