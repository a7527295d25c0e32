"""The ops that TensorFlow runs only through its compiler, XLA."""

from itertools import product

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla
from tensorflow.compiler.xla.xla_data_pb2 import DotDimensionNumbers

from conformance.dtypes import bf16, c64, c128, f16, f32, f64, i8, i32, i64, u8


def record(c):
    for part in [_slices, _dots, _segments, _top_k]:
        part(c)


def _compiled(c, op, *feeds, **arguments):
    """Records the op alone, with the answer that it has in a compiled function."""
    def build(*inputs):
        return op(*inputs, **arguments)

    function = tf.function(build, jit_compile=True, autograph=False)
    want = [t.numpy() for t in tf.nest.flatten(function(*(tf.constant(f.value) for f in feeds)))]
    c.graph(op.__name__, build, *feeds, want=want, declared="static")


def _slices(c):
    for dtype in [f32, f16, i64, u8, bool, c128]:
        shape, index = c.shape(c.int(1, 4), 2, 4), c.pick([i32, i64])
        box = [c.int(1, size) for size in shape]
        start = c.x([len(shape)], index, -1, 3)
        c.graph("update", xla.xla_dynamic_update_slice, c.x(shape, dtype), c.x(box, dtype), start)
        c.graph("slice", lambda x, at: xla.xla_dynamic_slice(x, at, np.array(box, index)),
                c.x(shape, dtype), start, declared="static")
    for shape, box, start in [([], [], []), ([3, 2], [0, 2], [9, 9]), ([4], [2], [2**62])]:
        c.graph("update", xla.xla_dynamic_update_slice, c.x(shape), c.x(box), c.feed(start, i64))
        c.graph("slice", xla.xla_dynamic_slice, c.x(shape), c.feed(start, i64), c.feed(box, i64))
    for box, start, mention in [([3, 4], [0, 0], "[3,4]"), ([2], [0, 0], "[2]"),
                                ([1, 1], [0], "indices")]:
        c.graph("update", xla.xla_dynamic_update_slice, c.x([3, 3]), c.x(box), c.feed(start, i32),
                refused=True, mentions=[mention])
    c.graph("slice", xla.xla_dynamic_slice, c.x([3]), c.feed([0], i32), c.feed([4], i32),
            refused=True, mentions=["[4]", "[3]"])

    def decode(cache, token):
        def step(i, cache, token):
            cache = xla.xla_dynamic_update_slice(cache, token, [0, i, 0])
            return i + 1, cache, tf.cos(tf.reduce_sum(cache, 1, True))
        return tf.while_loop(lambda i, *_: i < 5, step, (0, cache, token))[1:]
    c.graph("cache", decode, c.x([2, 6, 3]), c.x([2, 1, 3]), declared="static")


def _numbers(contracted, batch=((), ())):
    numbers = DotDimensionNumbers(
        lhs_contracting_dimensions=contracted[0], rhs_contracting_dimensions=contracted[1],
        lhs_batch_dimensions=batch[0], rhs_batch_dimensions=batch[1])
    return dict(dimension_numbers=numbers.SerializeToString(), precision_config=b"")


def _dots(c):
    plain = _numbers([[1], [0]])
    for left, right, numbers in [
        ([3, 4], [4, 5], plain), ([4], [4], _numbers([[0], [0]])), ([2], [3], _numbers([[], []])),
        ([], [], _numbers([[], []])), ([3, 0], [0, 2], plain),
        ([2, 3, 4], [5, 4], _numbers([[2], [1]])),
        ([2, 3, 4], [2, 4, 5], _numbers([[2], [1]], [[0], [0]])),
        ([3, 2, 4, 1], [4, 1, 5, 2], _numbers([[2], [0]], [[3, 1], [1, 3]])),
        ([2, 3, 4], [4, 5, 2], _numbers([[2, 0], [0, 2]])),
    ]:
        _compiled(c, xla.xla_dot, c.x(left), c.x(right), **numbers)
        _compiled(c, xla.xla_dot_v2, c.x(left), rhs=c.array(right), preferred_element_type=f32,
                  **numbers)
    for dtype in [f64, f16, i32, i64, c64, c128]:
        _compiled(c, xla.xla_dot, c.x([3, 4], dtype), c.x([4, 2], dtype), **plain)
    for left, right, result in [(i8, i8, i32), (u8, i8, i32), (i32, i8, i64), (bf16, bf16, f32),
                                (f32, f32, f64), (i8, f32, f32), (f16, f32, f32)]:
        _compiled(c, xla.xla_dot_v2, c.x([3, 9], left, -99, 99), c.x([9, 2], right, -99, 99),
                  preferred_element_type=result, **plain)
    c.graph("dot", lambda a, b: xla.xla_dot(a, b, **plain), c.x([2, 3]), c.x([2, 3]),
            refused=True, mentions=["equal sizes", "[2,3]"])


def _segments(c):
    for kind, dtype in product(["Sum", "Prod", "Max", "Min"], [f32, f64, i32]):
        op = getattr(tf.raw_ops, f"Segment{kind}V2")

        def segments(data, ids):
            return op(data=data, segment_ids=ids, num_segments=6)
        _compiled(c, segments, c.x([5, 2], dtype), c.feed([0, 0, 1, 3, 3], c.pick([i32, i64])))


def _top_k(c):
    def top_k(x, **attrs):
        return tf.raw_ops.ApproxTopK(input=x, **attrs)

    def distinct(shape, dtype=f32):
        return c.feed(c.rng.permutation(np.prod(shape)).reshape(shape), dtype)

    for axis, is_max in product([-1, 0, 1], [False, True]):
        _compiled(c, top_k, distinct([4, 3, 5], c.pick([f32, f16, bf16])), k=c.int(1, 3),
                  reduction_dimension=axis, is_max_k=is_max)
    for shape, k, recall, override in [([1, 9], 2, 0.95, -1), ([1, 300], 1, 0.95, -1),
                                       ([1, 520], 3, 0.9, -1), ([1, 520], 12, 0.95, 3000),
                                       ([1, 200], 9, 0.95, -1)]:
        _compiled(c, top_k, distinct(shape), k=k, recall_target=recall, aggregate_to_topk=False,
                  reduction_input_size_override=override)
