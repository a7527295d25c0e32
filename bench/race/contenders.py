"""Timing one runtime on one workload. A time counts only with a right answer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conformance import judge
from race.prepared import PEERS_FOLDER, Prepared

INFERENCE_ONLY = ["tflite", "openvino"]
PEERS = ["tensorflow", "onednn", "xla", *INFERENCE_ONLY]
_ALLOWED_SECONDS = 120  # For loading and compiling, beyond the time that is measured.
_MAX_MICROS_TO_TRY_ONE_THREAD = 3000


class Disqualified(Exception):
    """A runtime failed, or gave a wrong answer."""


class Heat(NamedTuple):
    workload: Prepared
    threads: int
    seconds: float


def time_runnel(program: Path, heat: Heat) -> float:
    """The median of a call, in microseconds."""
    return _bench(program, heat, [], {})


def time_peer(peer: str, heat: Heat) -> float:
    """The same for a peer, which may use one thread if it is faster that way."""
    micros = _time_peer_as_asked(peer, heat)
    if heat.threads > 1 and micros < _MAX_MICROS_TO_TRY_ONE_THREAD:
        micros = min(micros, _time_peer_as_asked(peer, heat._replace(threads=1)))
    return micros


def _time_peer_as_asked(peer: str, heat: Heat) -> float:
    if peer in INFERENCE_ONLY:
        return _time_from_python(peer, heat)
    program, on_caller = PEERS_FOLDER / "tensorflow_peer", ["--inter-op", "-1"]
    if peer == "xla":
        jit = {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"}
        return _bench(program, heat, on_caller, jit)
    # TensorFlow gets the better of its two schedulers.
    kernels = {"TF_ENABLE_ONEDNN_OPTS": "1" if peer == "onednn" else "0"}
    return min(_bench(program, heat, [], kernels), _bench(program, heat, on_caller, kernels))


def _bench(program: Path, heat: Heat, flags: list[str], environment: dict[str, str]) -> float:
    case, folder = heat.workload
    words = [heat.workload.model, *judge.run_arguments(case, folder), *flags]
    words += ["--threads", heat.threads]
    command = [program, "bench", *words, "--seconds", heat.seconds, "--json"]
    micros = _measure(command, heat, environment)
    if case.want_again is not None:  # Each call changes the answer, so a first call is checked.
        output_of([program, "run", *words], 0, environment)
    if problem := judge.wrong_output(case, folder):
        raise Disqualified(problem)
    return micros


def _time_from_python(peer: str, heat: Heat) -> float:
    case, folder = heat.workload
    command = [
        sys.executable,
        "-m",
        "race.peers.time_peer",
        peer,
        folder,
        heat.threads,
        heat.seconds,
    ]
    micros = _measure(command, heat, {})
    got = np.load(folder / "peer_result.npy").reshape(case.want[0].shape)
    if problem := judge.difference(got, case.want[0], case.slack):
        raise Disqualified(problem)
    return micros


def _measure(command: list[object], heat: Heat, environment: dict[str, str]) -> float:
    return figures_of(command, heat.seconds, environment)["median_us"]


def figures_of(
    command: list[object], seconds: float, environment: dict[str, str]
) -> dict[str, float]:
    """The JSON on the last line that `command` prints, after timing for `seconds`."""
    lines = output_of(command, seconds, environment).splitlines()
    return {name: float(value) for name, value in json.loads(lines[-1]).items()}


def output_of(command: list[object], seconds: float, environment: dict[str, str]) -> str:
    try:
        result = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | environment,
            timeout=seconds + _ALLOWED_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise Disqualified(f"no answer in {error.timeout:.0f} s") from None
    if result.returncode:
        raise Disqualified((result.stderr.strip() or f"exit {result.returncode}").splitlines()[-1])
    return result.stdout
