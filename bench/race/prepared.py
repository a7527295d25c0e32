"""A workload as files: its frozen graph, its feeds and TensorFlow's answer, made once and kept."""

import hashlib
import os
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf1

from conformance import judge, recorder
from race import frozen_keras, networks, training, workloads

PEERS_FOLDER = Path(os.environ["RUNNEL_PEERS"])
SLACK = 10  # Rounding errors add up through a hundred layers.
_STEPS = 3  # Of a training workload, before the loss that is checked.


class Prepared(NamedTuple):
    case: recorder.Case
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "graph.pb"

    def arguments(self) -> list[object]:
        """For `runnel run`: the model, its feeds, and a file in the folder for its result."""
        return [self.model, *judge.run_arguments(self.case, self.folder)]


def prepare(name: str, workload: workloads.Workload) -> Prepared:
    modules = workloads, networks, training, frozen_keras, recorder
    sources = [Path(__file__), *(Path(str(module.__file__)) for module in modules)]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = PEERS_FOLDER / "workloads" / f"{name}-{digest}"
    if not (folder / "case.pickle").exists():
        _write(name, workload, folder)
    return Prepared(pickle.loads((folder / "case.pickle").read_bytes()), folder)


def write_ends(folder: Path, feeds: dict[str, Any], outputs: list[str]) -> None:
    """For the peers that Python drives. They compute all the outputs, and hand back the first."""
    (folder / "ends.pickle").write_bytes(pickle.dumps((feeds, outputs)))


def _write(name: str, workload: workloads.Workload, folder: Path) -> None:
    c = recorder.Recorder(name, seed=0)
    c.graph(name, *workload(c), slack=SLACK, declared="static", steps=_STEPS)
    if not c.cases:
        raise RuntimeError(f"TensorFlow refuses {c.dropped[0]}")
    case = c.cases[0]
    output = case.fetches[0].split(":")[0]
    graph = tf1.GraphDef.FromString(case.graph)
    needed = tf1.graph_util.extract_sub_graph(graph, [output, *case.inits])
    case.graph = b""  # It has a file of its own.
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.pb").write_bytes(needed.SerializeToString())
    write_ends(folder, case.feeds, [output])
    (folder / "case.pickle").write_bytes(pickle.dumps(case))
