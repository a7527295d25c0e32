"""The tables that set Runnel beside its peers. Each function yields the lines of one."""

import statistics
import tempfile
from pathlib import Path
from typing import Generator, Iterator

from measure.job import Job, Unfit
from race import contenders, graphs, models, report
from race.contest import RUNNEL, Mode, Result
from race.prepared import PEERS_FOLDER, prepare

_CHART = "leads.svg"
_PACKAGES = {"TensorFlow": "libtensorflow_cc", "OpenVINO": "libopenvino-intel-cpu-plugin"}


def version(peer: str) -> str:
    """For instance "TensorFlow 2.19.1", from the record NAME-VERSION-BUILD.json of its package."""
    record = next(PEERS_FOLDER.glob(f"*/conda-meta/{_PACKAGES[peer]}-[0-9]*.json"))
    return f"{peer} {record.name.split('-')[-2]}"


def standard(job: Job) -> Iterator[str]:
    results = yield from _group("standard", contenders.PEERS, job)
    job.page.with_name(_CHART).write_text(report.chart(results, job.settings.threads))
    yield f"\n![Runnel's lead on each workload]({_CHART})"


def extra(job: Job) -> Iterator[str]:
    yield from _group("extra", ["openvino"], job)


def networks(job: Job) -> Iterator[str]:
    yield from _group("networks", contenders.PEERS, job)


def training(job: Job) -> Iterator[str]:
    yield from _group("training", contenders.TENSORFLOW, job)


def published_models(job: Job) -> Iterator[str]:
    yield from _models(job, lite=False)


def lite_models(job: Job) -> Iterator[str]:
    yield from _models(job, lite=True)


def starting(job: Job) -> Iterator[str]:
    yield report.head(["Workload", "TensorFlow, ms", "Runnel, ms", "Lead",
                       "TensorFlow's memory, MB", "Runnel's memory, MB"])
    for name in ["tiny", "mobilenet"]:
        workload = prepare(name, graphs.WORKLOADS[name])
        millis, megabytes = [], []
        for runtime in ["tensorflow", RUNNEL]:
            mode = Mode(runtime, job.settings.threads)
            command = contenders.run_command(mode, job.settings, workload.arguments())
            megabytes.append(_peak_megabytes(command))  # This run also fills the page cache.
            contenders.check_answer(workload)
            micros = [command.micros_to_exit() for _ in range(job.settings.rounds)]
            millis.append(statistics.median(micros) / 1000)
        figures = [*millis, millis[0] / millis[1], *megabytes]
        yield report.row([name, *map(report.figure, figures)])


def _group(group: str, peers: list[str], job: Job) -> Generator[str, None, list[Result]]:
    yield report.race_head(peers)
    results = []
    for name in graphs.GROUPS[group]:
        results.append(graphs.race(name, peers, job.settings))
        _require_lead(results[-1])
        yield report.race_row(results[-1], peers)
    # Such a peer is badly installed, and leads without it would flatter Runnel.
    if absent := [peer for peer in peers if all(peer in result.problems for result in results)]:
        raise Unfit(f"{' and '.join(absent)} ran no workload")
    return results


def _models(job: Job, lite: bool) -> Iterator[str]:
    yield models.head(lite)
    for model in models.models_in(job.models, lite):
        times = models.race(model, job.settings)
        _require_lead(times.run)
        yield times.row()


def _require_lead(result: Result) -> None:
    if problems := report.problem_list([result]):
        print(problems.lstrip(), flush=True)
    if result.lead is None:
        raise Unfit(f"{result.workload} lacks a time for Runnel or for every peer")


def _peak_megabytes(command: contenders.Command) -> float:
    # A child's peak includes its parent's size at the fork, so a small program must start it.
    with tempfile.NamedTemporaryFile() as file:
        words = ["/usr/bin/time", "--format=%M", f"--output={file.name}", *command.words]
        command._replace(words=words).output()
        return int(Path(file.name).read_text()) * 1024 / 1e6
