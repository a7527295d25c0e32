"""Work that is large enough to be split between threads, in cases small enough to be recorded.

The graphs stretch a few hundred random numbers into large tensors, and sample each result.
"""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import f32

_POOL = 509  # A prime, so that no row or channel repeats the one before.
_SAMPLES = 400


def record(c):
    def case(label, function, *shapes, slack=5):
        def build(*pools):
            return _sample(function(*map(_stretch, pools, shapes)))

        pools = [c.x([_POOL], f32, -1, 1) for _ in shapes]
        c.graph(label, build, *pools, slack=slack)

    def weights(*shape):
        return _stretch(c.array([_POOL], f32, -1, 1) / f32(np.sqrt(np.prod(shape[:-1]))), shape)

    for m, k, n in [(1, 700, 900), (301, 517, 263), (2000, 16, 70), (5, 3000, 40)]:
        case("MatMul", tf.matmul, [m, k], [k, n])
        case("dense", lambda x: tf.nn.relu(tf.matmul(x, weights(k, n)) + c.array([n])), [m, k])
    case("BatchMatMul", lambda a, b: tf.matmul(a, b, adjoint_b=True), [6, 90, 64], [6, 110, 64])

    for side, stride, depth, out in [(1, 1, 96, 40), (3, 1, 64, 72), (3, 2, 3, 32), (5, 1, 19, 21)]:
        image = [2, 45, 43, depth]
        case(
            "Conv2D",
            lambda x: tf.nn.conv2d(x, weights(side, side, depth, out), stride, "SAME"),
            image,
        )
        strides = [1, stride, stride, 1]
        case(
            "depthwise",
            lambda x: tf.nn.depthwise_conv2d(x, weights(side, side, depth, 1), strides, "SAME"),
            image,
        )
    for pool in [tf.nn.max_pool2d, tf.nn.avg_pool2d]:
        case("pool", lambda x: pool(x, 3, 2, "SAME"), [2, 80, 81, 35])

    cube = [60, 70, 130]
    for reduce, axes in product([tf.reduce_mean, tf.reduce_max], [[0], [1], [2], [0, 2], None]):
        case("reduction", lambda x: reduce(x + 1.0, axes), cube)
    for order in [[2, 1, 0], [1, 0, 2], [0, 2, 1]]:
        case("Transpose", lambda x: tf.transpose(x, order), cube)
    case("ArgMax", lambda x: tf.argmax(x, 1), cube)
    case("Cumsum", lambda x: tf.cumsum(x + 1.0, 1), cube)
    case("Softmax", lambda x: tf.nn.softmax(x * 9.0), cube)
    case("formula", lambda x, y: tf.tanh(x * y + 0.5) / tf.sqrt(x * x + 1.0), cube, [70, 1])
    case("copies", lambda x: tf.pad(tf.concat([x[:, ::-2], x], 1), [[1, 0], [0, 2], [3, 3]]), cube)
    case(
        "towers", lambda x: tf.add_n([tf.tanh(x @ weights(128, 128)) for _ in range(8)]), [96, 128]
    )


def _stretch(pool, shape):
    size = int(np.prod(shape))
    return tf.reshape(tf.tile(pool, [size // _POOL + 1])[:size], shape)


def _sample(tensor):
    step = tensor.shape.num_elements() // _SAMPLES | 1
    return tf.reshape(tensor, [-1])[::step]
