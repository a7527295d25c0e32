"""Times entries in Runnel and in TensorFlow. A time counts only with a right answer."""

import collections
import contextlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterable, Iterator

import tensorflow as tf

from conformance import judge
from race.contenders import Command, bench_command, run_command
from race.contest import RUNNEL, Disqualified, Mode, Result, Settings
from race.resident import Resident
from sweep import case as cases
from sweep.case import Case, Entry
from sweep.report import Row

_PLAIN, _ONEDNN = "tensorflow", "onednn"
_ONEDNN_OPS = re.compile("MatMul|Einsum|Conv[23]D|Depthwise|Pool|Softmax$|FusedBatchNorm")
_NO_KERNEL = re.compile("No OpKernel was registered|No registered .* OpKernel"
                        "|list of allowed values|UNIMPLEMENTED|[Uu]nsupported (data )?type")
_REFUSALS = TypeError, ValueError, NotImplementedError, tf.errors.OpError, Disqualified
_CLEAR_LEAD = 1.1  # A lesser one gets more rounds, since a busy host may have caused it.
# Results are written with fsync, which takes longer on a disk than most cases do.
_SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def run(entries: Iterable[Entry], settings: Settings, seed: int,
        keep: Path | None = None) -> Iterator[Row]:
    """With `keep`, each entry's files are copied to a folder there."""
    with contextlib.closing(_Timer(settings, seed)) as timer:
        for entry in entries:
            with tempfile.TemporaryDirectory(dir=_SCRATCH) as folder:
                row = timer.time(entry, Path(folder))
                if keep and not row.is_skipped:
                    shutil.copytree(folder, keep / entry.name, dirs_exist_ok=True)
            yield row


class _Timer:
    def __init__(self, settings: Settings, seed: int):
        self._settings, self._seed = settings, seed
        self._residents: dict[Mode, Resident] = collections.defaultdict(Resident)

    def close(self) -> None:
        for resident in self._residents.values():
            resident.close()

    def time(self, entry: Entry, folder: Path) -> Row:
        result = Result(entry.name)
        try:
            case = cases.make(entry, self._seed)
            arguments = _write(case, folder)
            self._answer(_PLAIN, case, arguments, result)
            case.first_call.want = _take_results(case, folder)
        except _REFUSALS as error:
            result.disqualify(_PLAIN, str(error))
            return Row(result, entry.dtype, is_skipped=bool(_NO_KERNEL.search(str(error))))
        try:
            self._answer(RUNNEL, case, arguments, result)
            self._check(entry, case, folder)
            self._finish_rounds(case, arguments, result)
        except Disqualified as error:
            result.disqualify(RUNNEL, str(error))
        (folder / "case.json").write_text(json.dumps(_description(case, result)))
        return Row(result, entry.dtype)

    def _answer(self, runtime: str, case: Case, arguments: list[Any], result: Result) -> None:
        """Leaves the first call's results in their files. Where it can, it also takes a time."""
        if case.every_call_is_alike:
            self._bench(runtime, arguments, result)
        else:
            self._run(self._mode(runtime), arguments)

    def _check(self, entry: Entry, case: Case, folder: Path) -> None:
        if not judge.wrong_output(case.first_call, folder):
            return
        # TensorFlow has a second right answer. It rounds each partial sum to 16 bits, where Runnel
        # computes in float32, and some of its random numbers depend on its threads.
        twin = cases.make(entry, self._seed, in_float32=entry.dtype in ("float16", "bfloat16"))
        with tempfile.TemporaryDirectory(dir=_SCRATCH) as other:
            self._run(self._mode(_PLAIN)._replace(threads=1), _write(twin, Path(other)))
            pairs = zip(_take_results(twin, Path(other)), case.first_call.want)
        case.first_call.want = [second.astype(first.dtype) for second, first in pairs]
        if problem := judge.wrong_output(case.first_call, folder):
            raise Disqualified(problem)

    def _finish_rounds(self, case: Case, arguments: list[Any], result: Result) -> None:
        fetches = [word for name in case.timed_fetches for word in ("--fetch", f"{name}=/dev/null")]
        arguments = arguments[:arguments.index("--fetch")] + fetches
        runtimes = [_PLAIN, *[_ONEDNN] * any(map(_ONEDNN_OPS.search, case.ops)), RUNNEL]
        pending = [runtime for runtime in runtimes if runtime not in result.micros]
        for _ in range(self._settings.rounds):
            for runtime in pending:
                with contextlib.suppress(*[Disqualified] * (runtime == _ONEDNN)):
                    self._bench(runtime, arguments, result)
            pending = [str(result.fastest_peer), RUNNEL] if (result.lead or 0) < _CLEAR_LEAD else []

    def _run(self, mode: Mode, arguments: list[Any]) -> None:
        command = run_command(mode, self._settings, arguments)
        if mode.runtime == RUNNEL:
            command.output()
        else:
            self._residents[mode].figures(command)

    def _bench(self, runtime: str, arguments: list[Any], result: Result) -> None:
        mode = self._mode(runtime)
        figures = Command.figures if runtime == RUNNEL else self._residents[mode].figures
        result.record(runtime, figures(bench_command(mode, self._settings, arguments))["median_us"])

    def _mode(self, runtime: str) -> Mode:
        """With few nodes, TensorFlow is fastest when it runs them on the calling thread."""
        return Mode(runtime, self._settings.threads, on_caller=runtime != RUNNEL)


def _write(case: Case, folder: Path) -> list[Any]:
    """Writes the graph and its feeds, and returns the arguments for its first call."""
    (folder / "graph.pb").write_bytes(case.first_call.graph)
    return [folder / "graph.pb", *judge.run_arguments(case.first_call, folder)]


def _take_results(case: Case, folder: Path) -> list[Any]:
    """Reads TensorFlow's results, and moves their files out of Runnel's way."""
    return [judge.read_tensor((folder / f"got_{i}.pb").rename(folder / f"want_{i}.pb"))
            for i in range(len(case.first_call.fetches))]


def _description(case: Case, result: Result) -> dict[str, Any]:
    first = case.first_call
    return {"feeds": list(first.feeds), "inits": first.inits, "fetches": first.fetches,
            "timed_fetches": case.timed_fetches, "micros": result.micros,
            "problems": result.problems}
