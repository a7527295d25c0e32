"""Groups of nodes that rewrites look for, whole and with a value in the middle fetched too."""

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32


def record(c):
    for label, pattern, shape in [
        ("conv_norm_relu", _conv_norm_relu, [1, 6, 7, 5]),
        ("conv_scale_residual", _conv_scale_residual, [2, 5, 5, 6]),
        ("padded_depthwise", _padded_depthwise, [1, 7, 7, 9]),
        ("dilated_conv", _dilated_conv, [1, 8, 9, 3]),
        ("transposed_product", _transposed_product, [9, 7]),
        ("layer_norm", _layer_norm, [2, 3, 21]),
        ("dense_gelu", _dense_gelu, [5, 12]),
        ("attention", _attention, [2, 6, 8]),
        ("shape_arithmetic", _shape_arithmetic, [3, 4, 5]),
    ]:
        for declared in ["static", "batch"]:
            c.graph(label, lambda x: pattern(c, x)[-1], c.x(shape), slack=5, declared=declared)
        for i in range(2):
            c.graph(label + "_tapped", lambda x: _tapped(pattern(c, x), i), c.x(shape), slack=5)


def _tapped(steps, index):
    return [steps[index], steps[-1]]


def _weights(c, *shape):
    return c.array(shape, f32, -0.5, 0.5)


def _conv_norm_relu(c, x):
    conv = tf.nn.conv2d(x, _weights(c, 3, 3, 5, 7), 1, "SAME")
    scale, offset, mean, variance = (c.array([7], f32, 0.5, 2) for _ in range(4))
    norm = tf1.nn.fused_batch_norm(conv, scale, offset, mean, variance, is_training=False)[0]
    return conv, norm, tf.nn.relu6(norm)


def _conv_scale_residual(c, x):
    conv = tf.nn.conv2d(x, _weights(c, 1, 1, 6, 6), 1, "VALID")
    shifted = tf.add(_weights(c, 6), conv * _weights(c, 6))
    return conv, shifted, tf.nn.relu(x + shifted)


def _padded_depthwise(c, x):
    padded = tf.pad(x, [[0, 0], [0, 1], [2, 1], [0, 0]])
    conv = tf.nn.depthwise_conv2d(padded, _weights(c, 3, 3, 9, 1), [1, 2, 2, 1], "VALID")
    return padded, conv, conv * tf.sigmoid(conv)


def _dilated_conv(c, x):
    spread = tf.space_to_batch(x, [2, 2], [[2, 2], [2, 3]])
    conv = tf.nn.conv2d(spread, _weights(c, 3, 3, 3, 4), 1, "VALID")
    return spread, conv, tf.batch_to_space(conv, [2, 2], [[0, 0], [0, 1]])


def _transposed_product(c, x):
    flipped = tf.transpose(x)
    square = tf.matmul(flipped, flipped, transpose_b=True)
    return flipped, square, tf.subtract(_weights(c, 7), tf.transpose(square))


def _layer_norm(c, x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    offset, scale = _weights(c, 21), _weights(c, 21)
    return mean, variance, tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-5)


def _dense_gelu(c, x):
    inner = tf.matmul(x, _weights(c, 12, 19))
    biased = tf.nn.bias_add(inner, _weights(c, 19))
    return inner, biased, tf.nn.gelu(biased)


def _attention(c, x):
    scores = tf.matmul(x, tf.transpose(x, [0, 2, 1])) * 0.125
    shares = tf.nn.softmax(scores + _weights(c, 6, 6))
    return scores, shares, tf.matmul(shares, x)


def _shape_arithmetic(c, x):
    sizes = tf.shape(x)
    flat = tf.reshape(x, [sizes[0], sizes[1] * sizes[2]])
    return sizes, flat, flat + tf.fill([sizes[0], 1], tf.cast(sizes[0], f32))
