"""Random programs of branches, loops, calls and variables, nested in both forms, with gradients."""

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32, i32


def record(c):
    for v1 in [True, False]:
        for _ in range(14):
            c.graph("program", _program(c, False), c.x([2, 3]), _count(c), v1=v1, slack=5)
        for _ in range(8):
            c.graph("gradient", _program(c, True), c.x([2, 3]), _count(c), v1=v1, slack=10)
        for resource in [True, False] if v1 else [True]:
            for _ in range(4):
                c.graph("updates", _updates(c, resource), c.x([3]), _count(c), v1=v1, slack=5)
    for _ in range(40):
        flags = [c.feed(c.int(0, 1) == 1) for _ in range(3)]
        _switches(c, flags)


def _count(c):
    return c.feed(c.int(0, 3), i32)


def _program(c, differentiate):
    def block(values, n, depth):
        """A function of the values. Inner blocks use those of all the blocks around them."""
        def inner(*more):
            return block([*values, *more], n, depth - 1)

        x, y = values[-1], c.pick(values)
        weights = c.array([3, 3], f32, -1, 1)

        def loop():
            def body(i, a, b):
                return i + 1, tf.sin(inner(b, a)), c.pick([a, b, y])

            limit = c.pick([n, 2])
            return tf.while_loop(lambda i, *_: i < limit, body, (0, x, y))[c.int(1, 2)]

        plain = [lambda: tf.tanh(x) * y, lambda: tf.matmul(x, weights) - y, lambda: x]
        nested = [
            lambda: tf.cond(c.pick([x[0, 0] > 0, n > 1, tf.size(x) > 2]), inner, lambda: -inner(y)),
            lambda: inner(inner()),
            loop,
        ]
        if not differentiate:
            nested.append(lambda: tf.switch_case(n, [inner, lambda: y, inner]))
        if tf1.control_flow_v2_enabled() or depth == 1:
            nested.append(lambda: tf.function(inner, autograph=False)(x + 1.0))
        return c.pick(nested if depth else plain)()

    def build(x, n):
        w = tf1.Variable(c.array([3]), use_resource=True)
        y = block([tf.cos(x), x * w], n, c.int(1, 2 if differentiate else 3))
        if not differentiate:
            return y
        return [y, *tf.gradients(tf.sin(y), [x], unconnected_gradients="zero")]

    return build


def _updates(c, resource):
    def block(v, x, n, depth):
        """Gives a value that waits for the block's updates."""
        def inner(y):
            return block(v, y, n, depth - 1)

        def update():
            with tf.control_dependencies([x]):
                change = c.pick([tf1.assign_add, tf1.assign_sub, tf1.assign])(v, tf.sin(x))
            with tf.control_dependencies([change]):
                return x + v.read_value() * 0.5

        other = c.pick([lambda: x * 2.0, lambda: inner(-x)])
        nested = [
            lambda: tf.cond(x[0] > 0, lambda: inner(x), other),
            lambda: inner(inner(x)),
            lambda: tf.while_loop(
                lambda i, _: i < n, lambda i, y: (i + 1, inner(y)), (0, x), parallel_iterations=1
            )[1],
        ]
        return c.pick(nested)() if depth else update()

    def build(x, n):
        v = tf1.Variable(c.array([3]), use_resource=resource)
        y = block(v, x, n, c.int(1, 2))
        with tf.control_dependencies([y]):
            return y, v.read_value() + 0.0

    return build


def _switches(c, flags):
    """Switch and Merge in no pattern of branches. At most one input of a Merge is live."""
    def build(x, *predicates):
        values = [(x, True)]  # With whether each is live.

        def switched(value, live):
            k, side = c.int(0, 2), c.int(0, 1)
            output = tf.raw_ops.Switch(data=value, pred=predicates[k])[side]
            return output, live and bool(flags[k].value) == bool(side)

        for _ in range(c.int(6, 16)):
            (a, a_lives), (b, b_lives) = c.pick(values[-3:]), c.pick(values)
            step = c.int(0, 4)
            if step == 0:
                values.append((tf.sin(a) + b, a_lives and b_lives))
            elif step == 1:
                with tf.control_dependencies([tf.identity(b)]):
                    values.append((a * 0.5, a_lives and b_lives))
            elif step == 2 or (a_lives and b_lives):
                values.append(switched(a, a_lives))
            else:
                merged, index = tf.raw_ops.Merge(inputs=[a, b])
                values.append((merged + tf.cast(index, f32), a_lives or b_lives))
        return [tf.identity(value) for value, live in values if live][-3:]

    c.graph("switches", build, c.x([2]), *flags, v1=True)
