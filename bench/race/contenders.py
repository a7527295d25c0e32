"""Timing one runtime on one workload. A time counts only with a right answer."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conformance import judge
from race.contest import RUNNEL, Disqualified, Mode, Settings
from race.prepared import PEERS_FOLDER, Prepared

TENSORFLOW = ["tensorflow", "onednn", "xla"]
INFERENCE_ONLY = ["tflite", "openvino"]
PEERS = TENSORFLOW + INFERENCE_ONLY
TENSORFLOW_PEER = PEERS_FOLDER / "tensorflow_peer"

_ENVIRONMENTS = {
    "tensorflow": {"TF_ENABLE_ONEDNN_OPTS": "0"},
    "onednn": {"TF_ENABLE_ONEDNN_OPTS": "1"},
    "xla": {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
}
_ALLOWED_SECONDS = 60  # For loading and compiling, beyond the time that is measured.


class Command(NamedTuple):
    """A process to start. Each method starts it once, and raises Disqualified if it fails."""

    words: list[object]
    environment: dict[str, str] = {}
    seconds: float = 0  # For which it is asked to time calls.

    @property
    def allowed_seconds(self) -> float:
        return self.seconds + _ALLOWED_SECONDS

    def output(self) -> str:
        try:
            result = subprocess.run(
                [str(word) for word in self.words],
                capture_output=True,
                text=True,
                errors="replace",
                env=os.environ | self.environment,
                timeout=self.allowed_seconds,
            )
        except subprocess.TimeoutExpired as error:
            raise Disqualified(f"no answer in {error.timeout:.0f} s") from None
        if result.returncode:
            message = result.stderr.strip() or f"exit {result.returncode}"
            raise Disqualified(message.splitlines()[-1])
        return result.stdout

    def figures(self) -> dict[str, float]:
        """The JSON on the last line that it prints."""
        line = self.output().splitlines()[-1]
        return {name: float(value) for name, value in json.loads(line).items()}

    def micros_to_exit(self) -> float:
        start = time.perf_counter()
        self.output()
        return 1e6 * (time.perf_counter() - start)


def run_command(mode: Mode, settings: Settings, arguments: list[object]) -> Command:
    """One call of a model, in Runnel or in TensorFlow, whose program takes the same arguments."""
    program: Path = settings.program if mode.runtime == RUNNEL else TENSORFLOW_PEER
    flags = ["--inter-op", -1] * mode.on_caller + ["--threads", mode.threads]
    return Command([program, "run", *arguments, *flags], _ENVIRONMENTS.get(mode.runtime, {}))


def bench_command(mode: Mode, settings: Settings, arguments: list[object]) -> Command:
    """The same for timed calls."""
    (program, _, *words), environment, _ = run_command(mode, settings, arguments)
    words += ["--seconds", settings.seconds, "--json"]
    return Command([program, "bench", *words], environment, settings.seconds)


def python_command(mode: Mode, model: Path, folder: Path, seconds: float) -> Command:
    """Timed calls in a peer that Python drives. The folder has the feeds, and gets the result."""
    words = [sys.executable, "-m", "race.peers.time_peer", mode.runtime, model, folder]
    return Command([*words, mode.threads, seconds], seconds=seconds)


def time_call(mode: Mode, workload: Prepared, settings: Settings) -> float:
    """The median of a call, in microseconds."""
    if mode.runtime in INFERENCE_ONLY:
        case, folder = workload
        return time_converted(mode, folder, settings.seconds, case.want[0], case.slack)
    arguments = workload.arguments()
    micros = bench_command(mode, settings, arguments).figures()["median_us"]
    # Where each call changes the answer, a first call is checked.
    if workload.case.want_again is not None:
        run_command(mode, settings, arguments).output()
    check_answer(workload)
    return micros


def check_answer(workload: Prepared) -> None:
    """Raises Disqualified unless the last run with the workload's arguments was right."""
    if problem := judge.wrong_output(workload.case, workload.folder):
        raise Disqualified(problem)


def time_converted(mode: Mode, folder: Path, seconds: float, want: Any, slack: float) -> float:
    """The median of a call in a peer that converts the folder's graph.pb."""
    model = folder / "graph.pb"
    if mode.runtime == "tflite" and not model.with_suffix(".tflite").exists():
        Command([sys.executable, "-m", "race.peers.tflite_converter", folder]).output()
    micros = python_command(mode, model, folder, seconds).figures()["median_us"]
    got = np.load(folder / "peer_result.npy")
    if got.nbytes != want.nbytes:
        raise Disqualified(f"got {got.nbytes} bytes, want {want.dtype}{list(want.shape)}")
    if problem := judge.difference(got.ravel().view(want.dtype).reshape(want.shape), want, slack):
        raise Disqualified(problem)
    return micros
