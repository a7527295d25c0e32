"""The tables of the sweep. Each function yields the lines of one."""

from typing import Iterator

from measure.job import Job, Unfit
from race.report import problem_list
from sweep import parts, report, timing


def graphs(job: Job) -> Iterator[str]:
    return _part("graphs", job)


def ops(job: Job) -> Iterator[str]:
    return _part("ops", job)


def _part(name: str, job: Job) -> Iterator[str]:
    entries = parts.PARTS[name].entries(job.settings.program)
    rows = list(timing.run(entries, job.settings, seed=0))
    print(*report.worst_first(rows, 20), sep="\n", flush=True)
    if failures := report.failures(rows):
        raise Unfit(problem_list(failures))
    yield from report.table(rows)
