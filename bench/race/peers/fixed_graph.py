"""Makes the frozen graph.pb in the given folder one that the converting peers can take.

Its feeds become placeholders of the fed shapes, and only what the outputs need is kept.
"""

import pickle
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf1


def main(folder: Path) -> None:
    feeds, outputs = pickle.loads((folder / "ends.pickle").read_bytes())
    graph = tf1.GraphDef.FromString((folder / "graph.pb").read_bytes())
    for node in graph.node:
        if (value := feeds.get(f"{node.name}:0")) is not None:
            node.CopyFrom(tf1.NodeDef(name=node.name, op="Placeholder"))
            node.attr["dtype"].type = tf1.as_dtype(value.dtype).as_datatype_enum
            node.attr["shape"].shape.CopyFrom(tf1.TensorShape(value.shape).as_proto())
    needed = tf1.graph_util.extract_sub_graph(graph, outputs)
    (folder / "graph.pb").write_bytes(needed.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
