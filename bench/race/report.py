"""The race's results as a Markdown table, and as a bar chart of the leads."""

import math
from html import escape

from race.contest import RUNNEL, Result

_TITLES = {
    RUNNEL: "Runnel",
    "tensorflow": "TensorFlow",
    "onednn": "TF oneDNN",
    "xla": "TF XLA",
    "tflite": "TF Lite",
    "openvino": "OpenVINO",
}

# The chart's layout, in pixels.
_LABELS, _BARS, _NOTES, _TOP, _ROW, _BOTTOM = 110, 420, 150, 40, 26, 30


def race_head(peers: list[str]) -> str:
    return head(["Workload", *(f"{_TITLES[who]}, µs" for who in [*peers, RUNNEL]), "Lead"])


def race_row(result: Result, peers: list[str]) -> str:
    times = [result.micros.get(who) for who in [*peers, RUNNEL]]
    return row([result.workload, *(figure(t) if t else "-" for t in times), ratio(result.lead)])


def problem_list(results: list[Result]) -> str:
    return "".join(
        f"\n- {_TITLES[who]} on {result.workload}: {why[:120]}"
        for result in results
        for who, why in result.problems.items()
    )


def chart(results: list[Result], threads: int) -> str:
    """An SVG whose bars start at 1 on a logarithmic axis, so a loss points the other way."""
    leads = [(r.workload, r.lead, r.fastest_peer) for r in results if r.lead and r.fastest_peer]
    powers = [0.0, 1.0, *(math.log2(lead) for _, lead, _ in leads)]
    low, high = math.floor(min(powers)), math.ceil(max(powers))
    width, floor = _LABELS + _BARS + _NOTES, _TOP + _ROW * len(leads)

    def x(lead: float) -> float:
        return _LABELS + _BARS * (math.log2(lead) - low) / (high - low)

    title = f"Runnel's speed over the fastest peer's, on {threads} thread{'s' * (threads > 1)}"
    parts = [
        _rectangle(0, 0, width, floor + _BOTTOM, "#fff"),
        _text(width / 2, 22, "middle", title),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(
            _rectangle(x(tick) - 0.5, _TOP, 1, floor - _TOP, "#555" if tick == 1 else "#ddd")
        )
        parts.append(_text(x(tick), floor + 18, "middle", f"{tick:g}×"))
    for i, (workload, lead, peer) in enumerate(leads):
        top, (left, right) = _TOP + _ROW * i, sorted([x(1), x(lead)])
        parts.append(_text(_LABELS - 8, top + 17, "end", workload))
        parts.append(
            _rectangle(left, top + 4, right - left, 18, "#2a7ab0" if lead >= 1 else "#c8642c")
        )
        parts.append(_text(right + 6, top + 17, "start", f"{lead:.2f}× {_TITLES[peer]}"))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{floor + _BOTTOM}" '
        'font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def figure(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def ratio(value: float | None) -> str:
    return f"{value:.2f}" if value else "-"


def head(titles: list[str]) -> str:
    """Of a table with names in its first column and figures in the others."""
    return row(titles) + "\n|---|" + "--:|" * (len(titles) - 1)


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _rectangle(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
