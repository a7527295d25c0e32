"""The tables that come from the programs in bench/. Each function yields the lines of one."""

import json
import subprocess
from pathlib import Path
from typing import Any, Iterator

from measure.job import Job, Unfit, built
from race.contenders import TENSORFLOW_PEER, Command
from race.prepared import PEERS_FOLDER
from race.report import figure, head, ratio, row

GEMM = "//bench:gemm_benchmark"
BUILD = "//bench:build_benchmark"
EXECUTOR = "//bench:executor_benchmark"
SERVING = "//bench:serving_benchmark"
WAYS_IN = "//bench:ways_in_benchmark"

_PRODUCTS = [(128, 256, 1024), (49, 512, 2048), (32, 64, 64), (12544, 16, 96)]
_WAYS_IN = {
    "Chain/custom": "Running 1,000 small custom ops",
    "Chain/built_in": "Running 1,000 small built-in ops",
    "Gradients": "Building 200 dense layers and their gradients",
} | {
    f"{name}/{verb}{form}": f"{doing} {what}"
    for name, form, what in [
        ("Records", "", "10,000 records of 500 bytes"),
        ("Records", "_gzip", "them with gzip"),
        ("Checkpoint", "", "a checkpoint of 32 MB"),
        ("Graph", "", "a graph of 5,000 nodes and 4 MB"),
        ("Graph", "_text", "it as text"),
        ("Npy", "", "a `.npy` file of 32 MB"),
    ]
    for verb, doing in [("read", "Reading"), ("write", "Writing")]
}
_SERVING = [
    ("Lengths", "new_over_warm", "An encoder's call with a new length up to 512, over a warm call"),
    ("Lengths", "seen_over_warm", "Its call with a length that it has had before, likewise"),
    ("Lengths", "gained_MB", "The memory that those 512 lengths add, MB"),
    ("LongAttention", "peak_MB", "Peak memory for causal attention on 16,384 tokens, MB"),
    ("LargeModel", "peak_over_weights", "Peak memory for a SavedModel of 400 MB, over its weights"),
    ("NewWeights", "after_over_before", "A call after ten changes of weights, over one before"),
    ("SparseCalls", "share_of_a_core", "Cores used by 1,000 calls a second of about 30 µs each"),
]
_MICROS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}

Run = dict[str, Any]  # One entry of Google Benchmark's JSON report.


def fma_peak(job: Job) -> Iterator[str]:
    titles = {"FmaPeak": "The peak"}
    titles |= {f"DenseLayer/m:{m}/k:{k}/n:{n}": f"{m} x {k} x {n}" for m, k, n in _PRODUCTS}
    rates = [run["FLOP"] for run in _fastest(GEMM, list(titles), job)]
    yield head(["Rows x depth x columns", "GFLOP/s", "Share"])
    for title, rate in zip(titles.values(), rates):
        yield row([title, f"{rate / 1e9:.0f}", f"{rate / rates[0]:.0%}"])


def building(job: Job) -> Iterator[str]:
    few, many = 100_000, 1_000_000
    runs = _fastest(BUILD, [f"Build/{few}", f"Build/{many}"], job)
    ours = _micros(runs[0]) / few
    peer = Command([TENSORFLOW_PEER, "build", few])
    theirs = min(peer.figures()["ns_per_node"] for _ in range(job.settings.rounds)) / 1000
    yield head(["Nodes", "TensorFlow, µs a node", "Runnel, µs a node", "Lead"])
    yield row([f"{few:,}", figure(theirs), figure(ours), ratio(theirs / ours)])
    yield row([f"{many:,}", "-", figure(_micros(runs[1]) / many), "-"])


def planning(job: Job) -> Iterator[str]:
    sizes = [1000, 10_000, 100_000, 1_000_000]
    yield head(["Nodes", "µs a node"])
    for nodes, run in zip(sizes, _fastest(EXECUTOR, [f"Planning/{n}" for n in sizes], job)):
        yield row([f"{nodes:,}", figure(_micros(run) / nodes)])


def calling(job: Job) -> Iterator[str]:
    yield head(["What is compared", "Ratio"])
    for sizes in [64, 1200]:
        fixed, varying = _fastest(EXECUTOR, [f"BatchSizes/{sizes}/{i}" for i in (0, 1)], job)
        title = f"Time with a batch size that changes among {sizes:,} sizes, over a fixed size"
        yield row([title, ratio(_micros(varying) / _micros(fixed))])
    one, two = _fastest(EXECUTOR, [f"Callers/real_time/threads:{n}" for n in (1, 2)], job)
    gain = two["items_per_second"] / one["items_per_second"]
    yield row(["Calls a second from two threads, over one thread", ratio(gain)])


def serving(job: Job) -> Iterator[str]:
    yield head(["What is measured", "Result"])
    for name, counter, title in _SERVING:
        # A process for each, since memory that one has freed would serve the next.
        yield row([title, figure(_fastest(SERVING, [name], job)[0][counter])])


def ways_in(job: Job) -> Iterator[str]:
    shared = [name for name in _WAYS_IN if not name.startswith("Npy")]
    theirs = dict(zip(shared, _fastest(PEERS_FOLDER / "tensorflow_ways_in", shared, job)))
    yield head(["Task", "TensorFlow, µs", "Runnel, µs", "Lead"])
    for (name, title), run in zip(_WAYS_IN.items(), _fastest(WAYS_IN, list(_WAYS_IN), job)):
        ours, peer = _micros(run), _micros(theirs[name]) if name in theirs else 0
        yield row([title, figure(peer) if peer else "-", figure(ours), ratio(peer / ours)])


def _fastest(program: str | Path, names: list[str], job: Job) -> list[Run]:
    """The fastest repetition of each benchmark of a Bazel label or a file.

    A name may leave out its last parts.
    """
    report = subprocess.check_output([
        str(built(program) if isinstance(program, str) else program),
        f"--benchmark_filter=^({'|'.join(names)})(/|$)",
        f"--benchmark_repetitions={job.settings.rounds}",
        f"--benchmark_min_time={job.settings.seconds}",
        "--benchmark_enable_random_interleaving",
        "--benchmark_format=json",
    ])
    runs = json.loads(report)["benchmarks"] if report else []
    if errors := [run for run in runs if run.get("error_occurred")]:
        raise Unfit(f"{errors[0]['name']} in {program}: {errors[0]['error_message']}")
    fastest = []
    for name in names:
        repetitions = [run for run in runs if run["run_type"] == "iteration"
                       and f"{run['name']}/".startswith(f"{name}/")]
        if not repetitions:
            raise Unfit(f"{program} has no benchmark {name}")
        fastest.append(min(repetitions, key=_micros))
    return fastest


def _micros(run: Run) -> float:
    return float(run["real_time"]) * _MICROS[run["time_unit"]]
