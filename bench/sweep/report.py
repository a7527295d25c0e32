"""The sweep's results as text: the least leads first, and a table by family and type."""

import statistics
from typing import Iterator, NamedTuple

from race.contest import RUNNEL, Result
from race.report import figure, head, ratio, row

_COLUMNS = ["float32", "float64", "float16", "bfloat16", "int32", "int64", "other integers",
            "complex64", "complex128", "bool", "string"]


class Row(NamedTuple):
    result: Result
    dtype: str
    is_skipped: bool = False  # TensorFlow lacks the op in this type.

    @property
    def family(self) -> str:
        return self.result.workload.partition("/")[0]

    @property
    def column(self) -> str:
        return self.dtype if self.dtype in _COLUMNS else "other integers"


def failures(rows: list[Row]) -> list[Result]:
    return [r.result for r in rows if r.result.problems and not r.is_skipped]


def worst_first(rows: list[Row], count: int) -> Iterator[str]:
    results = sorted((r.result for r in rows if r.result.lead), key=lambda r: r.lead or 0)[:count]
    width = max((len(result.workload) for result in results), default=0)
    yield f"{'':{width}}{'TensorFlow, µs':>16}{'Runnel, µs':>12}{'Lead':>8}"
    for result in results:
        theirs, ours = (figure(result.micros[who or ""]) for who in (result.fastest_peer, RUNNEL))
        yield f"{result.workload:{width}}{theirs:>16}{ours:>12}{ratio(result.lead):>8}"


def table(rows: list[Row]) -> Iterator[str]:
    """Each cell has the geometric mean of the leads, and the least lead in brackets."""
    rows = [r for r in rows if r.result.lead]
    columns = [column for column in _COLUMNS if any(r.column == column for r in rows)]
    yield head(["Family", "Graphs", *columns, "All types"])
    names = dict.fromkeys(r.family for r in rows)
    families = {name: [r for r in rows if r.family == name] for name in names}
    for title, own in (families | {"All families": rows}).items():
        cells = [_cell([r for r in own if r.column == column]) for column in columns]
        yield row([title, f"{len(own):,}", *cells, _cell(own)])


def _cell(rows: list[Row]) -> str:
    leads = [r.result.lead for r in rows if r.result.lead]
    return f"{ratio(statistics.geometric_mean(leads))} ({ratio(min(leads))})" if leads else "-"
