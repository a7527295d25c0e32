"""The rounds of a race on one graph: who runs when, and which time counts."""

import dataclasses
import math
from pathlib import Path
from typing import Callable, NamedTuple

RUNNEL = "runnel"
# A shared host slows a run by up to this much, so a mode that is further behind cannot win.
_FAR_SLOWER = 1.5


class Disqualified(Exception):
    """A runtime failed, or gave a wrong answer."""


class Settings(NamedTuple):
    program: Path  # The runnel executable.
    threads: int
    rounds: int
    seconds: float  # Of timing, for each mode in each round.


class Mode(NamedTuple):
    """One way to set up a runtime."""

    runtime: str
    threads: int
    on_caller: bool = False  # TensorFlow runs the nodes on the calling thread, not in its pool.


@dataclasses.dataclass
class Result:
    """Each runtime's best time on a workload, or why it has none."""

    workload: str
    micros: dict[str, float] = dataclasses.field(default_factory=dict)
    problems: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def fastest_peer(self) -> str | None:
        peers = [who for who in self.micros if who != RUNNEL]
        return min(peers, key=lambda who: self.micros[who]) if peers else None

    @property
    def lead(self) -> float | None:
        """The fastest peer's time over Runnel's: above 1, Runnel is ahead."""
        if self.fastest_peer is None or RUNNEL not in self.micros:
            return None
        return self.micros[self.fastest_peer] / self.micros[RUNNEL]

    def record(self, runtime: str, micros: float) -> None:
        self.micros[runtime] = min(micros, self.micros.get(runtime, math.inf))

    def disqualify(self, runtime: str, why: str) -> None:
        self.problems[runtime] = why
        self.micros.pop(runtime, None)


def run(
    workload: str,
    peers: list[str],
    settings: Settings,
    time: Callable[[Mode], float],
    one_thread_under_micros: float = math.inf,
) -> Result:
    """Races Runnel and `peers`. `time` gives a call's microseconds, or raises Disqualified.

    A peer is also tried on one thread, if it takes less than `one_thread_under_micros`.
    """
    result = Result(workload)
    best: dict[Mode, float] = {}

    def enter(mode: Mode) -> None:
        if mode.runtime in result.problems:
            return
        try:
            best[mode] = min(time(mode), best.get(mode, math.inf))
            result.record(mode.runtime, best[mode])
        except Disqualified as problem:
            result.disqualify(mode.runtime, str(problem))

    for peer in peers:
        modes = _modes(peer, settings.threads)
        for mode in modes:
            enter(mode)
        if settings.threads > 1 and result.micros.get(peer, math.inf) < one_thread_under_micros:
            enter(modes[-1]._replace(threads=1))
    enter(Mode(RUNNEL, settings.threads))
    for _ in range(1, settings.rounds):
        limit = _FAR_SLOWER * result.micros[result.fastest_peer] if result.fastest_peer else 0
        for mode in [mode for mode in best if mode.runtime == RUNNEL or best[mode] <= limit]:
            enter(mode)
    return result


def _modes(peer: str, threads: int) -> list[Mode]:
    """The last is the one that suits a single thread."""
    if peer in ("tensorflow", "onednn"):
        return [Mode(peer, threads), Mode(peer, threads, on_caller=True)]
    return [Mode(peer, threads, on_caller=peer == "xla")]
