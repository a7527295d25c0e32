"""Ops that only graphs from before TensorFlow 1.2 hold.

TensorFlow no longer builds them, but runs them in a graph that says it is old enough. So each case
is built with their successors, and then rewritten.
"""

import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.framework import op_def_registry

from conformance import recorder
from conformance.dtypes import f32, i32, i64, string

raw = tf.raw_ops
_OLD_PRODUCER = 12
_HAVE_REF_FORMS = ["Enter", "Switch", "Identity"]


def record(c):
    for suffix in ["", "V2"]:
        for label, build, feeds in _arrays(c):
            _old(c, label + suffix, build, feeds, suffix)
    _old(c, "pack", _packs, [c.x([3, 2])], "")
    _old(c, "stack", _stack, [c.x([2])], "")
    _old(c, "diagonals", _diagonals, [c.x([2, 3, 3]), c.x([2, 3])], "")


def _old(c, label, build, feeds, suffix):
    """The rewritten graph must give what the first one gave, in TensorFlow too."""
    c.graph(label, build, *feeds, v1=True, declared="static")
    case = c.cases[-1]
    graph = tf1.GraphDef.FromString(case.graph)
    graph.versions.producer = _OLD_PRODUCER
    stacks = {node.name for node in graph.node if node.op == "StackV2"}
    for node in graph.node:
        _rewrite(node, "" if stacks & set(node.input) else suffix)
    case.graph, case.shapes = graph.SerializeToString(deterministic=True), None
    case.want, case.want_again = recorder.run(case)


def _rewrite(node, suffix):
    if node.name.endswith("whole"):
        node.op = "TensorArrayPack" if "Gather" in node.op else "TensorArrayUnpack"
        del node.input[1]
    elif node.op.startswith("TensorArray"):
        node.op = node.op.removesuffix("V3") + suffix
    elif node.op.startswith("Stack"):
        node.op = node.op.removesuffix("V2")
        if node.op == "Stack":
            del node.input[0]
    elif node.op.startswith("Matrix"):
        node.op = "Batch" + node.op
    elif "T" in node.attr and node.attr["T"].type == tf.resource.as_datatype_enum:
        node.attr["T"].type = tf.string.as_datatype_enum
        if node.op in _HAVE_REF_FORMS and not suffix:
            node.op = "Ref" + node.op
    known = {attr.name for attr in op_def_registry.get(node.op).attr}
    for name in set(node.attr) - known:
        del node.attr[name]
    # An old array gives no flow, and neither does its gradient.
    for i, name in enumerate(node.input):
        if name.endswith(":1") and "TensorArray" in name.split("/")[-1] and "Concat" not in name:
            node.input[i] = "flow"


def _with_flow(build):
    def whole(*inputs):
        tf.constant(0.0, name="flow")
        return build(*inputs)
    return whole


def _arrays(c):
    def pieces(x):
        array = tf.TensorArray(x.dtype, 2, infer_shape=False, clear_after_read=False)
        array = array.split(x, tf.constant([1, 3], i64))
        results = [array.concat(), array.size(), array.read(1)]
        with tf.control_dependencies(results), tf.control_dependencies([array.close()]):
            return [tf.identity(t) for t in results]

    def picks(x, at):
        array = tf.TensorArray(x.dtype, 0, dynamic_size=True).scatter(at, x)
        return array.gather([0, 2]), array.size()

    def recurrent(x, w):
        return tf.scan(lambda state, row: tf.tanh(state * w + row), x, w)

    def trained(x, w):
        return tf.gradients(tf.nn.l2_loss(recurrent(x, w)), [x, w])

    def branch(x, first):
        array = tf.TensorArray(f32, 2).unstack(x)
        return tf.cond(first, lambda: array.read(0), lambda: -array.read(1))

    cases = [(pieces, [c.x([4, 2])]), (pieces, [c.x([4], string)]),
             (picks, [c.x([3, 2], i32), c.feed([2, 0, 1], i32)]),
             (recurrent, [c.x([5, 3]), c.x([3])]), (trained, [c.x([5, 3]), c.x([3])]),
             (branch, [c.x([2, 3]), c.feed(True)]), (branch, [c.x([2, 3]), c.feed(False)])]
    return [(build.__name__, _with_flow(build), feeds) for build, feeds in cases]


def _packs(x):
    """Outside a loop and within one, where each iteration has an array of its own."""
    def doubled(rows):
        handle, _ = raw.TensorArrayV3(size=3, dtype=f32)
        flow = raw.TensorArrayScatterV3(handle=handle, indices=[0, 1, 2], value=rows, flow_in=0.0,
                                        name="whole")
        with tf.name_scope("packing"):
            return 2 * raw.TensorArrayGatherV3(handle=handle, indices=[0, 1, 2], flow_in=flow,
                                               dtype=f32, name="whole")

    return doubled(x), tf.while_loop(
        lambda i, _: i < 2, lambda i, rows: (i + 1, tf.reshape(doubled(rows), [3, 2])), (0, x))[1]


def _stack(x):
    stack = raw.StackV2(max_size=-1, elem_type=f32)
    with tf.control_dependencies([raw.StackPushV2(handle=stack, elem=x)]):
        top = raw.StackPopV2(handle=stack, elem_type=f32)
    with tf.control_dependencies([top]), tf.control_dependencies([raw.StackCloseV2(handle=stack)]):
        return -top


def _diagonals(x, diagonal):
    return (raw.MatrixDiag(diagonal=diagonal), raw.MatrixDiagPart(input=x),
            raw.MatrixSetDiag(input=x, diagonal=diagonal),
            raw.MatrixBandPart(input=x, num_lower=i64(1), num_upper=i64(0)))
