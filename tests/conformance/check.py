"""Holds the command against a live TensorFlow, on every case of any seed."""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance import families, judge

_JUDGES = {"values": judge.values, "shapes": judge.shapes, "files": judge.files}


def _parse_arguments():
    parser = argparse.ArgumentParser("check-conformance", description=__doc__)
    parser.add_argument("program", type=Path, help="the runnel executable")
    parser.add_argument(
        "families", nargs="*", default=families.NAMES, help=" ".join(families.NAMES)
    )
    parser.add_argument("--judge", choices=_JUDGES, default="values")
    parser.add_argument("--seed", type=int, default=0, help="gives other shapes and values")
    parser.add_argument("--only", default="", help="only the cases whose name contains this")
    parser.add_argument("--flags", default="", help='for each run, as in --flags="--threads 1"')
    return parser.parse_args()


def main():
    args = _parse_arguments()
    cases = [case for name in args.families for case in families.record(name, args.seed).cases]
    cases = [case for case in cases if args.only in case.name]
    if args.judge != "values":
        cases = [case for case in cases if case.want is not None and case.shapes is not None]
    kept = Path(tempfile.mkdtemp(prefix="runnel-conformance-"))

    def passes(case):
        folder = kept / case.name.replace("/", "-")
        folder.mkdir()
        problem = _JUDGES[args.judge](args.program.resolve(), case, folder, args.flags.split())
        if problem:
            print(f"{case.name}: {problem}")
        else:
            shutil.rmtree(folder)
        return not problem

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(passes, cases))
    if passed == len(cases):
        kept.rmdir()
    else:
        print(f"Each failed case's files and command are under {kept}")
    print(f"{passed} passed, {len(cases) - passed} failed")
    return 0 if cases and passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
