"""Random graphs of ordinary ops, to catch a wrong rewrite, schedule or reuse of memory."""

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32

_ACTIVATIONS = [tf.nn.relu, tf.nn.relu6, tf.tanh, tf.sigmoid, tf.nn.elu, tf.nn.leaky_relu]
_ACTIVATIONS += [tf.abs, tf.negative, tf.identity]


def record(c):
    for _ in range(200):
        shape = random_shape(c)
        c.graph(
            "random",
            lambda *inputs: random_graph(c, inputs, shape),
            c.x(shape),
            c.x(shape),
            slack=5,
        )


def random_shape(c):
    return [c.int(1, 2), *c.shape(2, 2, c.pick([6, 6, 24])), c.pick([1, 3, 8, 20])]


def random_graph(c, inputs, shape):
    depth, values = shape[-1], list(inputs)

    def weights(*dims):
        return c.array(dims, f32, -1, 1) / np.float32(np.sqrt(np.prod(dims[:-1])))

    same = dict(strides=[1] * 4, padding="SAME")

    def constant():
        return c.array(c.pick([[], [depth], [shape[2], 1], [1, 1, 1, depth]]), f32, -1, 1)

    def activation(x):
        return c.pick(_ACTIVATIONS)(x)

    def norm(x):
        statistics = weights(depth), weights(depth), weights(depth), c.array([depth], f32, 0.5, 2)
        return tf1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]

    steps = [
        lambda x, y: activation(x),
        lambda x, y: x + y,
        lambda x, y: y - x,
        lambda x, y: x * tf.tanh(y),
        lambda x, y: tf.maximum(x, y),
        lambda x, y: x * constant(),
        lambda x, y: constant() - x,
        lambda x, y: x + constant(),
        lambda x, y: x / (tf.square(y) + 1.0),
        lambda x, y: tf.nn.bias_add(x, weights(depth)),
        lambda x, y: norm(x),
        lambda x, y: tf.nn.conv2d(x, weights(*c.pick([(1, 1), (3, 3)]), depth, depth), **same),
        lambda x, y: tf.nn.conv2d(
            tf.pad(x, [[0, 0], [2, 0], [1, 1], [0, 0]], constant_values=c.pick([0, 1])),
            weights(3, 3, depth, depth),
            [1] * 4,
            "VALID",
        ),
        lambda x, y: tf.nn.depthwise_conv2d(x, weights(3, 3, depth, 1) / 3, **same),
        lambda x, y: tf.nn.max_pool2d(x, 2, 1, "SAME"),
        lambda x, y: tf.nn.avg_pool2d(x, 3, 1, "SAME"),
        lambda x, y: tf.reshape(
            tf.matmul(tf.reshape(x, [-1, depth]), weights(depth, depth)), tf.shape(y)
        ),
        lambda x, y: tf.transpose(activation(tf.transpose(x, [0, 3, 1, 2])), [0, 2, 3, 1]),
        lambda x, y: tf.concat([x[:, 1:], y[:, :1]], 1),
        lambda x, y: tf.add_n(tf.split(tf.concat([x, y], 3), 2, 3)),
        lambda x, y: tf.stack(tf.unstack(x, shape[1], 1)[::-1], 1),
        lambda x, y: tf.nn.softmax(x),
        lambda x, y: x - tf.reduce_mean(y, c.pick([[1, 2], [-1]]), keepdims=True),
    ]
    for _ in range(c.int(4, 40)):
        values.append(
            c.pick(steps)(c.pick([values[-1], values[-1], c.pick(values)]), c.pick(values))
        )
    return [values[-1], c.pick(values[2:]), c.pick(values[2:])]
