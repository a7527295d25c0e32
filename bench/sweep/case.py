"""One entry of the sweep, and the graph that it becomes."""

import dataclasses
from typing import Any, Callable, NamedTuple

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance import recorder
from sweep.maker import Maker


class Entry(NamedTuple):
    name: str  # Its family, and more parts after slashes.
    dtype: str
    build: Callable[[Maker], Any]  # Returns the tensors that a timed call fetches.
    slack: float  # See recorder.Case.
    op: str = ""  # The one that Maker.op adds.
    elements: int = 0  # That Maker.shape shares out.


@dataclasses.dataclass
class Case:
    first_call: recorder.Case  # Fetches what is compared with TensorFlow's answer.
    timed_fetches: list[str]
    ops: set[str]
    is_stateful: bool

    @property
    def every_call_is_alike(self) -> bool:
        return not self.is_stateful and self.timed_fetches == self.first_call.fetches


def make(entry: Entry, seed: int, in_float32: bool = False) -> Case:
    """With `in_float32`, the graph computes in float32 on the same values."""
    with tf.Graph().as_default() as graph:
        m = Maker(entry.name, seed, entry.dtype, entry.op, entry.elements, in_float32)
        timed = _names(entry.build(m))
        checked = _names(m.checked) or timed
        inits = tuple(op.name for op in tf1.get_collection(tf1.GraphKeys.TABLE_INITIALIZERS))
    ends = [name.partition(":")[0] for name in [*timed, *checked, *inits]]
    needed = tf1.graph_util.extract_sub_graph(graph.as_graph_def(), ends)
    ops = [graph.get_operation_by_name(node.name) for node in needed.node]
    feeds = {t.name: m.feeds[t.name] for op in ops for t in op.outputs if t.name in m.feeds}
    slack = 1 if entry.dtype.endswith("int8") and entry.slack > 4 else entry.slack
    first_call = recorder.Case(
        entry.name, needed.SerializeToString(), feeds, checked, None, slack=slack, inits=inits)
    return Case(first_call, timed, {op.type for op in ops}, any(o.op_def.is_stateful for o in ops))


def _names(tensors: Any) -> list[str]:
    return [tf.convert_to_tensor(tensor).name for tensor in tf.nest.flatten(tensors)]
