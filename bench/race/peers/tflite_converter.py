"""Writes graph.tflite beside the graph.pb in the given folder of a workload."""

import pickle
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf1


def main(folder: Path) -> None:
    feeds, outputs = pickle.loads((folder / "ends.pickle").read_bytes())
    inputs = [name.split(":")[0] for name in feeds]
    graph = str(folder / "graph.pb")
    converter = tf1.lite.TFLiteConverter.from_frozen_graph(graph, inputs, outputs)
    (folder / "graph.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
