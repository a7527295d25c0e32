"""Reference and resource variables: reading, assigning, and writing slices."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import ANY, bf16, c64, f16, f32, f64, i8, i32, i64, u8

raw = tf.raw_ops


def record(c):
    for resource in [False, True]:
        _assignments(c, resource)
        _scatters(c, resource)
        _mistakes(c, resource)
        c.graph("CountUpTo", lambda: _variable(5, resource).count_up_to(9))
    _gathers(c)
    c.graph("first_version", _first_version, c.x([3]))
    c.graph("reshaped", _reshaped, c.x([2, 3]))
    c.graph("read_is_a_snapshot", _snapshot, c.x([3]))
    c.graph("shared_name", _shared_name, c.x([3]))
    c.graph("destroyed", _destroyed)
    c.graph("in_a_function", _in_a_function, c.x([3]))
    for v1 in [False, True]:
        c.graph("in_a_loop", _in_a_loop, c.feed(12, i32), v1=v1)


def _variable(start, resource, **options):
    return tf1.Variable(start, use_resource=resource, **options)


def _stepped(c, label, resource, start, change, *feeds, **options):
    """Records the variable's value after change(variable, *placeholders) has run twice."""

    def build(*inputs):
        variable = _variable(start, resource, name="weights")
        tf1.add_to_collection("step", tf.group(change(variable, *inputs)))
        return tf.identity(variable), tf1.is_variable_initialized(variable)

    c.graph(label, build, *feeds, steps=2, **options)


def _assignments(c, resource):
    for dtype in ANY:
        _stepped(c, "Assign", resource, c.array([2, 3], dtype), tf1.assign, c.x([2, 3], dtype))
    for change, (dtype, shape) in itertools.product(
        [tf1.assign_add, tf1.assign_sub],
        [(f32, [37]), (f32, []), (f32, [0, 2]), (f64, [3]), (f16, [3]), (bf16, [3]), (i32, [3]),
         (i64, []), (u8, [9]), (c64, [3])],
    ):
        _stepped(c, change.__name__, resource, c.array(shape, dtype), change, c.x(shape, dtype))


def _scatter(name, resource, **attrs):
    op = getattr(raw, "Resource" * resource + name)
    target = "resource" if resource and "Nd" not in name else "ref"
    return lambda v, indices, updates: op(
        **{target: v.handle if resource else v}, indices=indices, updates=updates, **attrs
    )


def _scatters(c, resource):
    for kind in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]:
        name = "Scatter" + kind
        for dtype, start, indices, updates in [
            (f32, [5, 19], [[4, 1], [1, 0]], [2, 2, 19]), (f32, [5, 2], [3, 0], []),
            (f32, [5], 2, []), (f32, [5, 2], np.zeros(0), [0, 2]), (f64, [4], [1, 1], [2]),
            (f16, [4, 2], [2], [1, 2]), (i8, [4, 3], [2, 0], [2, 3]), (i64, [4, 2], [3, 1], []),
        ]:
            feeds = c.feed(indices, c.pick([i32, i64])), c.x(updates, dtype, 1, 3)
            start = c.array(start, dtype, -30, 30)
            _stepped(c, name, resource, start, _scatter(name, resource), *feeds)
    for dtype in ANY:
        feeds = c.feed([2, 0], i32), c.x([2, 3], dtype)
        change = _scatter("ScatterUpdate", resource)
        _stepped(c, "ScatterUpdate", resource, c.array([4, 3], dtype), change, *feeds)
    for name in ["ScatterNdUpdate", "ScatterNdAdd", "ScatterNdSub"]:
        for dtype, indices, updates, policy in [
            (f32, [[2, 1], [0, 0]], [2, 5], ""), (i32, [[[1]], [[2]]], [2, 1, 2, 5], ""),
            (f64, [[2, 1, 4]], [1], ""), (f32, [[2, 7], [1, 0], [-1, 0]], [3, 5], "IGNORE"),
        ]:
            feeds = c.feed(indices, i64), c.x(updates, dtype)
            change = _scatter(name, resource, bad_indices_policy=policy)
            _stepped(c, name, resource, c.array([3, 2, 5], dtype), change, *feeds)


def _mistakes(c, resource):
    def refused(change, *feeds, mentions):
        start = c.array([4, 2])
        _stepped(c, "mistake", resource, start, change, *feeds, refused=True, mentions=mentions)

    add, add_nd = _scatter("ScatterAdd", resource), _scatter("ScatterNdAdd", resource)
    refused(tf1.assign_add, c.x([3]), mentions=["[4,2]", "[3]"])
    refused(add, c.feed([1, 4], i32), c.x([2, 2]), mentions=["indices[1] = 4", "[0, 4)"])
    refused(add, c.feed([1, 2], i32), c.x([2, 3]), mentions=["[2,2]", "[2,3]"])
    refused(add_nd, c.feed([[1, 2]], i32), c.x([1]), mentions=["[1,2]", "[4,2]"])
    c.graph(
        "uninitialised",
        lambda: tf.identity(_variable(1.0, resource, name="weights", collections=[])),
        refused=True,
        mentions=["weights", "uninitialised"],
    )


def _gathers(c):
    def gather(op, shape, dtype, indices, attrs={}, **options):
        def build(indices):
            handle = _variable(c.array(shape, dtype), True).handle
            return getattr(raw, op)(resource=handle, indices=indices, dtype=dtype, **attrs)

        c.graph(op, build, c.feed(indices, c.pick([i32, i64])), **options)

    for dtype in ANY:
        gather("ResourceGather", [5, 3], dtype, [[4, 0], [1, 4]])
        gather("ResourceGatherNd", [5, 3, 2], dtype, [[4, 0], [1, 2]])
    gather("ResourceGather", [5], f32, 3)
    gather("ResourceGather", [5, 2], f32, np.zeros([0, 3]))
    gather("ResourceGather", [2, 4, 3], f32, [[3, 0, 1], [2, 2, 0]], {"batch_dims": 1})
    gather("ResourceGather", [2, 2, 3], f32, [[2, 0], [1, 2]], {"batch_dims": 2})
    gather("ResourceGatherNd", [2, 3], f32, np.zeros([2, 0]))
    gather("ResourceGather", [5, 3], f32, [1, -1], refused=True, mentions=["indices[1] = -1"])
    gather("ResourceGatherNd", [5, 3], f32, [[1, 3]], refused=True, mentions=["[1,3]", "[5,3]"])


def _first_version(x):
    return tf.identity(raw.Assign(ref=raw.Variable(shape=[3], dtype=f32), value=x))


def _reshaped(x):
    v = _variable([1.0], True, shape=tf.TensorShape(None))
    tf1.add_to_collection(tf1.GraphKeys.TABLE_INITIALIZERS, v.assign(x, read_value=False))
    return v.read_value(), raw.VariableShape(input=v.handle, out_type=i64), v.sparse_read([1])


def _snapshot(x):
    v = _variable([1.0, 2.0, 3.0], True)
    before = v.read_value()
    with tf.control_dependencies([before]):
        change = v.assign_add(x)
    with tf.control_dependencies([change]):
        return before + 0.5, v.read_value(), raw.VariableShape(input=v.handle)


def _shared_name(x):
    def handle(container):
        return raw.VarHandleOp(dtype=f32, shape=[3], shared_name="w", container=container)

    with tf.control_dependencies([raw.AssignVariableOp(resource=handle("a"), value=x)]):
        with tf.control_dependencies([raw.DisableCopyOnRead(resource=handle("a"))]):
            value = raw.ReadVariableOp(resource=handle("a"), dtype=f32)
            return value, raw.VarIsInitializedOp(resource=handle("b"))


def _destroyed():
    v = _variable(1.0, True)
    with tf.control_dependencies([raw.DestroyResourceOp(resource=v.handle)]):
        return v.is_initialized()


def _in_a_function(x):
    v = _variable([1.0, 2.0, 3.0], True)

    @tf.function(autograph=False)
    def twice(x):
        v.assign_add(x)
        v.assign(v * 2.0)
        return v + 0.0

    return twice(x)


def _in_a_loop(n):
    v = _variable(0, True)

    def body(i):
        with tf.control_dependencies([v.assign_add(i)]):
            return i + 1

    loop = tf.while_loop(lambda i: i < n, body, (0,), parallel_iterations=1)
    with tf.control_dependencies(tf.nest.flatten(loop)):
        return v.read_value()
