"""Cases with subgraphs, variables, tables and TensorFlow's own ops, and some of the converter's."""

from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers
from numpy import float32 as f32, int32 as i32, int64 as i64

from conformance.tflite.files import Operator, Subgraph, Tensor, options
from conformance.tflite.recorder import Recorder, const, fed


def _binary(name: str) -> Subgraph:
    x, y, z = (Tensor(f32, [3]) for _ in range(3))
    return Subgraph([x, y], [Operator(name, [x, y], [z], options(name.title()))], [z])


def _subgraphs(c: Recorder) -> None:
    for condition in [False, True]:
        c.op("IF", [fed([condition], bool), c.x(3), c.x(3)], f32,
             options("If", thenSubgraphIndex=1, elseSubgraphIndex=2),
             called=[_binary("ADD"), _binary("MUL")])
    c.op("STABLEHLO_COMPOSITE", [c.x(3), c.x(3)], Tensor(f32, [3]), options(
        "StableHLOComposite", name="test.sub", decompositionSubgraphIndex=1,
        compositeAttributes=list(flexbuffers.Dumps({}))), called=[_binary("SUB")])
    # The loop's second variable grows.
    i, j, goes_on = Tensor(i32, [1]), Tensor(i32, [1]), Tensor(bool, [1])
    x, y = (Tensor(f32, [1], fields=dict(shapeSignature=[-1])) for _ in range(2))
    doubling = Operator("CONCATENATION", [x, x], [y], options("Concatenation"))
    c.op("WHILE", [fed([0]), c.x(1)], [i32, f32],
         options("While", condSubgraphIndex=1, bodySubgraphIndex=2),
         called=[Subgraph([i, x], [Operator("LESS", [i, const([3])], [goes_on])], [goes_on]),
                 Subgraph([i, x], [Operator("ADD", [i, const([1])], [j], options("Add")),
                                   doubling], [j, y])])


def _state(c: Recorder) -> None:
    once = Operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    handle = Tensor("RESOURCE")
    variable = Operator("VAR_HANDLE", [], [handle],
                        options("VarHandle", container="", sharedName="v"))
    start = Subgraph([], [variable, Operator("ASSIGN_VARIABLE", [handle, const([1, 2])], [])], [])
    before, total, after = (Tensor(i32, [2]) for _ in range(3))
    update = [once, variable, Operator("READ_VARIABLE", [handle], [before]),
              Operator("ADD", [before, fed([5, 7])], [total], options("Add")),
              Operator("ASSIGN_VARIABLE", [handle, total], [])]
    c.graph(update, [before], called=[start])
    c.graph([*update, Operator("READ_VARIABLE", [handle], [after])], [after], called=[start])

    handle = Tensor("RESOURCE", [1])
    table = Operator("HASHTABLE", [], [handle],
                     options("Hashtable", tableId=3, keyDtype=5, valueDtype=4))
    fill = Operator("HASHTABLE_IMPORT",
                    [handle, const([b"a", b"bc"], object), const([4, 9], i64)], [])
    found, size = Tensor(i64), Tensor(i64)
    c.graph([once, table, Operator("HASHTABLE_SIZE", [handle], [size]),
             Operator("HASHTABLE_FIND", [handle, fed([b"bc", b"x"], object), const([-1], i64)],
                      [found])], [found, size],
            called=[Subgraph([], [table, fill], [])])
    seeds = options("Random", seed=3, seed2=4)
    for name in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]:
        # TensorFlow Lite goes on from another place in the stream, so only the shape is compared.
        c.op(name, [fed([2, 4])], f32, seeds, within=10)
    c.op("MULTINOMIAL", [fed([[0, 99, 0], [99, 0, 0]], f32), const(3)], i64, seeds)


def _audio(c: Recorder) -> None:
    c.op("AudioSpectrogram", [c.x(40, 1)], f32,
         bytes(flexbuffers.Dumps(dict(window_size=16, stride=8, magnitude_squared=True))))
    c.op("Mfcc", [c.x(1, 2, 65, low=0.1), const([16000])], f32, bytes(flexbuffers.Dumps(dict(
        upper_frequency_limit=4000, lower_frequency_limit=20, filterbank_channel_count=8,
        dct_coefficient_count=4))))


def _converter(function: Any, shape: Sequence[int | None], module: Any = None) -> Any:
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape))
    return tf.lite.TFLiteConverter.from_concrete_functions([traced], module)


def _converted(c: Recorder) -> None:
    kernel, matrix = c.x(2, 2, 2, 3).value, c.x(3, 4).value
    image = c.x(3, 3, 3, 2).value

    def network(x: Any) -> Any:
        hidden = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "VALID") + 0.5)
        return tf.reshape(tf.matmul(hidden, matrix), [tf.shape(x)[0], -1])

    c.file("any_batch", _converter(network, [None, 3, 3, 2]).convert(), [image])
    converter = _converter(network, [None, 3, 3, 2])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[image]]
    c.file("any_batch_int8", converter.convert(), [image], within=0.3)
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]
    c.file("any_batch_int16", converter.convert(), [image], within=0.002)

    converter = _converter(lambda x: tf.scan(lambda a, b: tf.math.erf(a) + b, tf.roll(x, 1, 0)),
                           [None, 2])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS,
                                           tf.lite.OpsSet.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    c.file("flex", converter.convert(), [c.x(4, 2).value], kernels="AUTO")

    module = tf.Module()
    module.total = tf.Variable(np.ones(2, f32))

    def accumulate(x: Any) -> Any:
        def step(i: Any) -> Any:
            module.total.assign_add(x)
            return [i + 1]

        tf.while_loop(lambda i: i < 3, step, [0])
        return module.total * 2

    c.file("variable_in_loop", _converter(accumulate, [2], module).convert(), [c.x(2).value])


FAMILIES = [_subgraphs, _state, _audio, _converted]
