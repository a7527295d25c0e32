"""The two parts of the sweep."""

from pathlib import Path
from typing import Callable, Iterable, NamedTuple

from sweep import graphs, registry
from sweep.case import Entry

ROUNDS = 3


class Part(NamedTuple):
    entries: Callable[[Path], Iterable[Entry]]  # For a runnel executable.
    seconds: float  # Of timing, for each runtime in each round.


PARTS = {
    "graphs": Part(lambda _: graphs.ENTRIES, seconds=0.1),
    "ops": Part(registry.entries, seconds=0.003),
}
