"""Branches and loops in both of TensorFlow's forms, calls, and the ops that report values."""

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.eager import context
from tensorflow.python.framework import function

from conformance.dtypes import bf16, f16, f32, f64, i8, i32, string, u64

raw = tf.raw_ops


def record(c):
    for v1 in [True, False]:
        _branches(c, v1)
        _loops(c, v1)
        _gradients(c, v1)
    _effects(c)
    _switches(c)
    _calls(c)
    _reports(c)
    _unlisted_effects(c)
    _anonymous_variables(c)


def _times(count, step, value, shape=None):
    """Applies step(i, value) `count` times."""
    invariants = None if shape is None else (tf.TensorShape([]), tf.TensorShape(shape))
    return tf.while_loop(
        lambda i, v: i < count, lambda i, v: (i + 1, step(i, v)), (0, value), invariants)[1]


def _branches(c, v1):
    def two_results(flag, x):
        return tf.cond(flag, lambda: (x * 2.0, tf.constant(1)), lambda: (tf.exp(x), tf.size(x)))

    def nested(flag, x):
        return tf.cond(flag, lambda: tf.cond(x[0, 0] > 0, lambda: x + 1.0, lambda: -x), lambda: x)

    def loop_inside(flag, x):
        return tf.cond(flag, lambda: _times(4, lambda i, v: v * 0.5, x), lambda: x)

    def untaken_failure(flag, x):
        return tf.cond(flag | True, lambda: x, lambda: tf.gather(x, [tf.size(x), 0]))

    def other_shapes(flag, x):
        return tf.cond(flag, lambda: x[:1], lambda: tf.concat([x, x], 0))

    for flag in [True, False]:
        for build in [two_results, nested, loop_inside, untaken_failure, other_shapes]:
            c.graph(f"cond_{build.__name__}", build, c.feed(flag), c.x([2, 3]), v1=v1)
    for index in [0, 2, 7, -1]:
        c.graph("switch_case", lambda i, x: tf.switch_case(
            i, [lambda: x, lambda: x * 2.0, lambda: x - 5.0], lambda: -x),
            c.feed(index, i32), c.x([3]), v1=v1)


def _loops(c, v1):
    def plain(n, x):
        return _times(n, lambda i, v: tf.sin(v) + x, x)

    def nested(n, x):
        return _times(n, lambda i, v: _times(i, lambda j, w: w * 0.9 + x, v), x)

    def cond_inside(n, x):
        return _times(n, lambda i, v: tf.cond(i % 3 > 0, lambda: v + 1.0, lambda: v * 0.5), x)

    def growing(n, x):
        return _times(n, lambda i, v: tf.concat([v, x], 0), x, [None])

    def filling_an_array(n, x):
        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
        rows = _times(n, lambda i, a: a.write(i, x * tf.cast(i, f32)), rows)
        return rows.stack(), rows.size()

    for count in [0, 1, 11]:
        for build in [plain, nested, cond_inside, growing, filling_an_array]:
            c.graph(f"loop_{build.__name__}", build, c.feed(count, i32), c.x([3]), v1=v1)
    c.graph("map_fn", lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x),
            c.x([5, 3]), v1=v1)
    c.graph("scan", lambda x: tf.scan(lambda a, row: tf.tanh(a + row), x), c.x([6, 2, 3]), v1=v1)
    c.graph("failure_in_loop", lambda x: _times(9, lambda i, s: s + tf.reshape(x[i], []), 0.0),
            c.x([3]), v1=v1, refused=True, mentions=["StridedSlice"])


def _gradients(c, v1):
    """TensorFlow's gradients bring stacks, gradient arrays, optionals and lists of lists."""
    def cond(x):
        return tf.cond(x[0, 0] > 0, lambda: tf.sin(x * x), lambda: tf.exp(x) * x)

    def loop(x):
        return _times(4, lambda i, v: tf.sin(v * x), x)

    def nested(x):
        return _times(3, lambda i, v: _times(i, lambda j, w: tf.sin(w * x), v) * v, x)

    def cond_in_loop(x):
        return _times(3, lambda i, v: tf.cond(i > 0, lambda: tf.sin(v * x), lambda: v * v), x)

    def scan(x):
        return tf.scan(lambda a, row: tf.sin(a * row + row), x)

    for forward in [cond, loop, nested, cond_in_loop, scan]:
        c.graph(f"gradient_{forward.__name__}", lambda x, f=forward: tf.gradients(f(x), x),
                c.x([3, 2], f32, -1, 1), v1=v1, slack=3)


def _effects(c):
    def counted(build):
        def graph(selector):
            count = tf1.Variable(1.0, use_resource=True)
            result = build(selector, lambda amount: count.assign_add(amount).read_value())
            with tf.control_dependencies([result]):
                return result, count.read_value()
        return graph

    for flag in [True, False]:
        c.graph("If", counted(lambda p, add: tf.cond(p, lambda: add(2.0), lambda: add(-7.0))),
                c.feed(flag))
    c.graph("Case", counted(lambda i, add: tf.switch_case(
        i, [lambda: add(2.0), lambda: add(3.0), lambda: add(4.0)])), c.feed(1, i32))
    c.graph("While", counted(lambda n, add: _times(n, lambda i, v: v + add(2.0), 0.0)),
            c.feed(3, i32))
    c.graph("StatefulPartitionedCall",
            counted(lambda x, add: tf.function(add, autograph=False)(x)), c.x([]))


def _unlisted_effects(c):
    """Functions with an empty control_ret, and a write that their results do not need."""
    def defun(step, x):
        @function.Defun(tf.float32)
        def named(x):
            return step(x)
        return named(x)

    def wrapped(step, x):
        return tf1.wrap_function(step, [tf.TensorSpec([], tf.float32)])(x)

    def whole(build):
        def without_the_attr(step, x):
            result = build(step, x)
            for op in result.graph.get_operations():
                if op.type in ["If", "Case", "While"]:
                    op._clear_attr("_lower_using_switch_merge")
            return result
        return without_the_attr

    forms = {
        "If": lambda step, x: tf.cond(x > 0, lambda: step(x), lambda: x),
        "Case": lambda step, x: tf.switch_case(tf.cast(x, tf.int32), [lambda: x, lambda: step(x)]),
        "While": lambda step, x: tf.while_loop(lambda v: v < 3, lambda v: [step(v)], [x])[0],
    }
    forms.update({f"whole_{name}": whole(build) for name, build in forms.items()})
    for name, build in {**forms, "Defun": defun, "wrap_function": wrapped}.items():
        def graph(x, build=build):
            count = tf1.Variable(1.0, use_resource=True)
            result = build(lambda v: (count.assign_add(100.0), v + 1)[1], x)
            with tf.control_dependencies([result]):
                return result, count.read_value()
        c.graph(f"unlisted_{name}", graph, c.feed(1, f32), declared="static")


def _anonymous_variables(c):
    def was_initialized(x):
        handle = raw.VarHandleOp(dtype=tf.float32, shape=[], shared_name=context.anonymous_name())
        before = raw.VarIsInitializedOp(resource=handle)
        with tf.control_dependencies([before]):
            write = raw.AssignVariableOp(resource=handle, value=x)
        with tf.control_dependencies([write]):
            value = raw.ReadVariableOp(resource=handle, dtype=tf.float32)
            return value + tf.cast(before, tf.float32)

    c.graph("anonymous", was_initialized, c.feed(2, f32), declared="static")
    for v1 in [True, False]:
        c.graph("anonymous_in_loop", lambda n: _times(n, lambda i, v: was_initialized(v * 2), 1.0),
                c.feed(3, i32), declared="static", v1=v1)


def _switches(c):
    def merged(flag, x):
        no, yes = raw.Switch(data=x, pred=flag)
        return raw.Merge(inputs=[no + 1.0, yes * 2.0])

    def triggered(flag, x):
        with tf.control_dependencies([tf.identity(raw.Switch(data=x, pred=flag)[1])]):
            trigger = raw.ControlTrigger()
        with tf.control_dependencies([trigger]):
            return x * 2.0

    def by_reference(flag, x):
        variable = raw.RefIdentity(input=tf1.Variable([1.0, 2.0], use_resource=False)._ref())
        no, yes = raw.RefSwitch(data=variable, pred=flag)
        sides = [raw.AssignAdd(ref=no, value=x), raw.AssignSub(ref=yes, value=x)]
        return raw.RefMerge(inputs=sides)

    def reference_loop(n):
        variable = tf1.Variable(1, use_resource=False)._ref()
        entered = raw.RefEnter(data=variable, frame_name="loop")
        limit, two = [raw.Enter(data=v, frame_name="loop", is_constant=True) for v in [n, 2]]
        merge = raw.RefMerge(inputs=[entered, entered])[0]
        done, again = raw.RefSwitch(data=merge, pred=raw.LoopCond(input=merge < limit))
        merge.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=again, value=two)))
        return tf.identity(raw.RefExit(data=done))

    for flag in [True, False]:
        for build in [merged, triggered, by_reference]:
            c.graph(build.__name__, build, c.feed(flag), c.x([2]), v1=True)
    c.graph("reference_loop", reference_loop, c.feed(8, i32), v1=True)
    c.graph("dead_fetch", lambda x: tf.identity(raw.Switch(data=x, pred=True)[0], "untaken"),
            c.x([2]), refused=True, mentions=["untaken"])


_CALL_BY_NAME = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Cube" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
library { function {
  signature {
    name: "Cube" attr { name: "T" type: "type" }
    input_arg { name: "a" type_attr: "T" } output_arg { name: "b" type_attr: "T" }
  }
  node_def { name: "square" op: "Square" input: "a" attr { key: "T" value { placeholder: "T" } } }
  node_def {
    name: "cube" op: "Mul" input: "square:y:0" input: "a"
    attr { key: "T" value { placeholder: "T" } }
  }
  ret { key: "b" value: "cube:z:0" }
} }
"""


def _calls(c):
    inner = tf.function(lambda x, y: (x * y, tf.reduce_sum(x)), autograph=False)
    outer = tf.function(lambda x: inner(x, x + 1.0)[0] + inner(x * 2.0, x)[1], autograph=False)
    c.graph("PartitionedCall", lambda x: [outer(x), outer(x * 3.0)], c.x([2, 3]))
    c.text("call_by_name", _CALL_BY_NAME, ["y:0"], [np.array([8, -27], f32)],
           **{"x:0": np.array([2, -3], f32)})


def _reports(c):
    def after(effect, x):
        with tf.control_dependencies([effect]):
            return tf.identity(x)

    def checked(x):
        return after(raw.Assert(condition=tf.reduce_all(x > 0), data=["x must be positive", x]), x)

    c.graph("Assert", checked, c.x([3], f32, 1, 2))
    c.graph("Assert", checked, c.feed([1.5, -2], f32), refused=True,
            mentions=["x must be positive", "[1.5 -2]"])
    c.graph("Print", lambda x: raw.Print(input=x, data=[x], first_n=0), c.x([2]))
    c.graph("PrintV2", lambda x: after(raw.PrintV2(input="", end=""), x), c.x([2]))
    for dtype in [f32, f64, f16, bf16, i32, i8, u64, bool, string]:
        c.op("StringFormat", inputs=[c.x([], dtype), c.x([3], dtype)], template="%s and %s.")
    for shape, summarize in [([9], 3), ([6], 3), ([7, 8], 2), ([2, 5, 2], 1), ([9], -1), ([0], 3)]:
        c.op("StringFormat", inputs=[c.x(shape, i32)], template="<{}>", placeholder="{}",
             summarize=summarize)
