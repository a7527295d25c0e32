"""Times Runnel beside TensorFlow on many small graphs, and prints the least leads first.

`graphs` are some 260 that stand for what people build. `ops` are thousands: every op that does real
work, in each of its types, small and large. Exits with 1 if a run fails or an answer is wrong.
"""

import argparse
import os
import re
import sys
from pathlib import Path

from race.contest import Settings
from race.report import problem_list
from sweep import parts, report, timing


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text} is no regular expression: {error}") from None


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("sweep", description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the runnel executable")
    add("parts", nargs="*", metavar="PART", help=f"by default all: {' '.join(parts.PARTS)}")
    add("--only", type=_pattern, default="", metavar="REGEX",
        help="what a name such as elementwise/Exp/float64/large must contain")
    add("--seed", type=int, default=0, help="other seeds give other sizes and values")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=parts.ROUNDS, help="at most, where Runnel is not ahead")
    add("--seconds", type=float, help="of timing in each round, in place of each part's own")
    add("--worst", type=int, default=50, metavar="N", help="how many to list, by default 50")
    add("--keep", type=Path, metavar="FOLDER", help="copy each graph there, with its feeds")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts.PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if min(args.threads, args.rounds, 1 if args.seconds is None else args.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be above 0")
    if not (args.program.is_file() and os.access(args.program, os.X_OK)):
        parser.error(f"no such program: {args.program}")
    args.program = args.program.resolve()
    args.entries = {name: [entry for entry in parts.PARTS[name].entries(args.program)
                           if args.only.search(entry.name)] for name in args.parts or parts.PARTS}
    if not any(args.entries.values()):
        parser.error(f"no name contains {args.only.pattern}")
    return args


def _sweep(part: str, args: argparse.Namespace) -> list[report.Row]:
    seconds = args.seconds or parts.PARTS[part].seconds
    settings = Settings(args.program, args.threads, args.rounds, seconds)
    rows = []
    for row in timing.run(args.entries[part], settings, args.seed, args.keep):
        rows.append(row)
        if sys.stderr.isatty():
            print(f"{part}: {len(rows)} of {len(args.entries[part])}\r", end="", file=sys.stderr)
    return rows


def main() -> int:
    args = _parse_arguments()
    has_failed = False
    for part in [part for part, entries in args.entries.items() if entries]:
        rows = _sweep(part, args)
        skipped = sum(row.is_skipped for row in rows)
        print(f"{part}: {len(rows)} graphs, of which TensorFlow lacks a kernel for {skipped}\n")
        print(*report.worst_first(rows, args.worst), "", *report.table(rows), sep="\n")
        print(problem_list(report.failures(rows)), flush=True)
        has_failed |= bool(report.failures(rows))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
