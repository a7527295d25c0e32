"""The ops of a dense network, and GraphDefs as they are found in files."""

from itertools import product

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import ANY, bf16, f32, f64, i8, i16, i32, i64, string, u8, u16, u32, u64


def record(c):
    for dtype, shape in product(ANY + [bf16, i8, u16, u32, u64], [[], [0], [2, 0, 3], [3, 2]]):
        c.graph(
            "Const",
            lambda: tf.constant(c.array(shape, dtype), tf.string if dtype == string else None),
        )
    for dtype in ANY:
        c.op("Identity", input=c.x(c.shape(2), dtype))
    c.graph("splat", lambda: tf.constant(42.0, shape=[3, 4]))
    c.graph("PlaceholderWithDefault", lambda: tf1.placeholder_with_default([1.0, 2.0], [2]) * 2.0)
    c.op("IdentityN", input=[c.x([2]), c.x([3], i32), c.x([], string)])

    for shape, axis, dtype in product(
        [[3, 4, 3], [3, 4], [5, 6, 7, 8], [1, 2, 1]], [0, 1, 2, 3, -1], [i32, bool, f32]
    ):
        if axis < len(shape):
            c.op("Unpack", value=c.x(shape, dtype), num=shape[axis], axis=axis)
    for dtype in ANY:
        shape, axis = c.shape(c.int(0, 3)), c.pick([0, -1])
        c.op("Pack", values=[c.x(shape, dtype) for _ in range(c.int(1, 4))], axis=axis)
        c.op("Unpack", value=c.x([2, 3, 0], dtype), num=3, axis=1)
    c.bad("Unpack", "Unpack", value=c.x([3, 4]), num=2, axis=0)
    c.bad("Unpack", "Unpack", value=c.x([3, 4]), num=3, axis=2)
    c.bad("Pack", "[2,3]", "[3,2]", values=[c.x([2, 3]), c.x([3, 2])])

    for dtype, shape in product(
        [i32, f32, i16, i8, u8, f64, bool], [[3], [1], [2, 4], [2, 3, 2], [0]]
    ):
        c.op("MatrixDiag", diagonal=c.x(shape, dtype))
    c.bad("MatrixDiag", "MatrixDiag", diagonal=c.x([]))

    for dtype, tail, parts in product([f32, i32, string, u8], [[], [2], [2, 3]], [1, 3]):
        pieces = [p.astype(i32) for p in np.array_split(c.rng.permutation(c.int(6, 12)), parts)]
        c.op(
            "DynamicStitch",
            indices=[c.p(p) for p in pieces],
            data=[c.x([len(p), *tail], dtype) for p in pieces],
        )
    c.op(
        "DynamicStitch",
        indices=[c.p(6), c.p([4, 1]), c.p([[5, 2], [0, 3]])],
        data=[c.x([2]), c.x([2, 2]), c.x([2, 2, 2])],
    )
    c.op("DynamicStitch", indices=[c.p([0, 1, 1]), c.p([1, 2])], data=[c.x([3]), c.x([2])])
    c.op("DynamicStitch", indices=[c.p([0]), c.p([3])], data=[c.x([1]), c.x([1])])
    c.op("DynamicStitch", indices=[c.p([]), c.p([1, 0])], data=[c.x([0, 2]), c.x([2, 2])])

    def index(*shape):
        return c.x(shape, i32, 0, 7)

    for indices, data, message in [
        (
            [index(3), index(1, 5)],
            [[3], [5]],
            "data[1].shape = [5] does not start with indices[1].shape = [1,5]",
        ),
        (
            [index(3), index(5)],
            [[3], [1, 5]],
            "data[1].shape = [1,5] does not start with indices[1].shape = [5]",
        ),
        (
            [index(3), index(5)],
            [[3], [4]],
            "data[1].shape = [4] does not start with indices[1].shape = [5]",
        ),
        (
            [index(3), index(4)],
            [[3, 1], [4, 2]],
            "Need data[0].shape[1:] = data[1].shape[1:], "
            "got data[0].shape = [3,1], data[1].shape = [4,2]",
        ),
        ([c.feed([0, -1], i32)], [[2]], "-1"),
    ]:
        c.bad("DynamicStitch", message, indices=indices, data=[c.x(shape) for shape in data])

    pairs = [
        ([], []),
        ([37], []),
        ([], [5, 9]),
        ([4, 19], [19]),
        ([3, 1, 5], [1, 4, 1]),
        ([0, 3], [3]),
        ([300, 301], [300, 301]),
    ]
    for op, (a, b), dtype in product(["Add", "AddV2", "Sub", "Mul"], pairs, [f32, i32]):
        c.op(op, x=c.x(a, dtype), y=c.x(b, dtype))
    c.bad("AddV2", "[2,3]", "[4]", x=c.x([2, 3]), y=c.x([4]))
    sizes = [
        (1, 1, 1),
        (1, 300, 77),
        (77, 300, 1),
        (7, 0, 5),
        (0, 4, 5),
        (c.int(90, 200), c.int(250, 600), c.int(90, 200)),
    ]
    for (m, k, n), ta, tb in product(
        sizes + [tuple(c.shape(3, 2, 40)) for _ in range(3)], [False, True], [False, True]
    ):
        b = c.x([n, k] if tb else [k, n])
        c.op(
            "MatMul",
            a=c.x([k, m] if ta else [m, k]),
            b=c.pick([b, b.value]),
            transpose_a=ta,
            transpose_b=tb,
        )
    for dtype in [f64, i32, i64]:
        c.op("MatMul", a=c.x([9, 17], dtype), b=c.x([17, 11], dtype))
    c.bad("MatMul", "[2,3]", "[4,5]", a=c.x([2, 3]), b=c.x([4, 5]))
    for shape in [[3, 5], [2, 3, 4, 19], [0, 4]]:
        c.op("BiasAdd", value=c.x(shape), bias=c.x(shape[-1:]))
        c.op("Relu", features=c.x(shape))
        c.op("Softmax", logits=c.x(shape, f32, -100, 100))
    for shape in [[-1], [4, -1], [2, 2, 6]]:
        c.op("Reshape", tensor=c.x([2, 3, 4]), shape=c.p(shape, c.pick([i32, i64])))
    c.bad("Reshape", "24", tensor=c.x([2, 3, 4]), shape=c.feed([5, -1], i32))

    def network(x):
        for width in [64, 33, 10]:
            x = tf.nn.relu(
                tf.nn.bias_add(
                    tf.matmul(x, c.array([x.shape[1], width], f32, -0.3, 0.3)), c.array([width])
                )
            )
        return tf.nn.softmax(x)

    for batch in [1, 50]:
        c.graph("network", network, c.x([batch, 100]))
    _files(c)


def _const(name, tensor, dtype="DT_FLOAT"):
    return (
        f'node {{ name: "{name}" op: "Const" '
        f'attr {{ key: "dtype" value {{ type: {dtype} }} }} '
        f'attr {{ key: "value" value {{ tensor {{ dtype: {dtype} {tensor} }} }} }} }}'
    )


def _node(name, op, *inputs, more=""):
    edges = " ".join(f'input: "{i}"' for i in inputs)
    dtype = 'attr { key: "T" value { type: DT_FLOAT } }'
    return f'node {{ name: "{name}" op: "{op}" {edges} {dtype} {more} }}'


def _files(c):
    """GraphDefs as they are found in the wild, and broken ones."""

    def floats(*values):
        return [np.array(values, f32)]

    def vector(n):
        return f"tensor_shape {{ dim {{ size: {n} }} }}"

    two = _const("a", vector(1) + " float_val: 2")
    c.text(
        "short_const_repeats_last",
        _const("a", vector(4) + " float_val: [4, 9]"),
        ["a"],
        floats(4, 9, 9, 9),
    )
    c.text("empty_const_is_zero", _const("a", vector(3)), ["a"], floats(0, 0, 0))
    c.text("unsorted_nodes", _node("y", "Mul", "a", "a:0") + two, ["y"], floats(4))
    c.text(
        "control_edge",
        two + 'node { name: "n" op: "NoOp" }' + _node("y", "Identity", "a", "^n"),
        ["y"],
        floats(2),
    )
    c.text(
        "device_ignored",
        two + _node("y", "Relu", "a", more='device: "/job:w/device:GPU:1"'),
        ["y"],
        floats(2),
    )
    c.text(
        "private_attr",
        two + _node("y", "Relu", "a", more='attr { key: "_hint" value { i: 1 } }'),
        ["y"],
        floats(2),
    )
    c.text(
        "attr_from_newer_writer",
        two + _node("y", "Relu", "a", more='attr { key: "later" value { b: false } }'),
        ["y"],
        floats(2),
    )
    c.text(
        "unneeded_unknown_op",
        two + _node("z", "NoSuchOp", "a") + _node("y", "Relu", "a"),
        ["y"],
        floats(2),
    )
    c.text(
        "feed_replaces_a_node",
        two + _node("y", "Add", "a", "a"),
        ["y", "a"],
        floats(10) + floats(5),
        a=np.array([5], f32),
    )
    old = (
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } '
        'attr { key: "shape" value { shape { } } } }'
    )
    c.text(
        "old_empty_shape_is_unknown",
        old + _node("y", "Relu", "x"),
        ["y"],
        floats(0, 1),
        x=np.array([-1, 1], f32),
    )
    c.text("unfed", old + _node("y", "Relu", "x"), ["y"], None, ["x"])
    c.text(
        "wrong_feed_type",
        old + _node("y", "Relu", "x"),
        ["y"],
        None,
        ["float", "int32"],
        x=np.array(1, i32),
    )
    c.text(
        "all_missing_ops_named",
        two + _node("b", "OpOne", "a") + _node("y", "OpTwo", "b"),
        ["y"],
        None,
        ["OpOne", "OpTwo"],
    )
    c.text("fetch_typo", two + _node("logits", "Relu", "a"), ["logit"], None, ["logits"])
    c.text("no_such_output", two, ["a:1"], None, ["a:1"])
    c.text("missing_input", _node("y", "Relu", "nowhere"), ["y"], None, ["nowhere"])
    c.text("duplicate_name", two + _node("twin", "Relu", "a") * 2, ["twin"], None, ["twin"])
    c.text(
        "cycle",
        _node("ping", "Relu", "pong") + _node("pong", "Relu", "ping"),
        ["ping"],
        None,
        ["cycle"],
    )
    c.text("too_few_inputs", two + _node("lonely", "Add", "a"), ["lonely"], None, ["lonely"])
    c.text(
        "edge_type_mismatch",
        _const("a", "int_val: 1", "DT_INT32") + _node("y", "Relu", "a"),
        ["y"],
        None,
        ["float", "int32"],
    )
    c.text(
        "content_too_short",
        _const("stump", vector(4) + ' tensor_content: "abcd"'),
        ["stump"],
        None,
        ["stump"],
    )
    c.text(
        "absurd_size",
        _const("vast", "tensor_shape { dim { size: 4000000000000 } dim { size: 4000000000000 } }"),
        ["vast"],
        None,
        ["vast"],
    )
