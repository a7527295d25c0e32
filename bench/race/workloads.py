"""The graphs that are raced, with seeded random weights.

A workload takes a Recorder, and returns a function that builds the graph, followed by its feeds.
"""

import math
from typing import Any, Callable

import keras
import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32, string
from conformance.recorder import Recorder
from race.frozen_keras import frozen_application

Tensor = Any
Recipe = tuple[Any, ...]
Workload = Callable[[Recorder], Recipe]


def tiny(c: Recorder) -> Recipe:
    """Three nodes on 8 floats: the cost of a call."""
    return lambda x: tf.nn.relu(x * c.array([8]) + c.array([8])), c.x([1, 8])


def chain(c: Recorder) -> Recipe:
    """1,000 dependent nodes on 16 floats: the cost of a node."""

    def build(x: Tensor) -> Tensor:
        y = x
        for _ in range(250):
            y = tf.maximum(tf.reverse(y, [1]) * c.array([16], f32, 0.5, 1), -x) + x
        return y

    return build, c.x([1, 16], f32, -1, 1)


def dag(c: Recorder) -> Recipe:
    """3,000 nodes on 256 floats, 30 wide and tangled: the cost of scheduling."""

    def step(row: list[Tensor], i: int) -> Tensor:
        combine = c.pick([tf.maximum, tf.minimum, tf.subtract])
        own = tf.reverse(row[i], [1]) if i % 2 else row[i] * c.array([256], f32, -1, 1)
        return combine(own, c.pick(row))

    def build(x: Tensor) -> Tensor:
        row = [x * c.array([256], f32, -1, 1) for _ in range(30)]
        for _ in range(50):
            row = [step(row, i) for i in range(len(row))]
        return tf.concat(row, 0)

    return build, c.x([1, 256])


def towers(c: Recorder) -> Recipe:
    """16 independent stacks of small matrix products: parallelism between nodes."""

    def build(x: Tensor) -> Tensor:
        tops = [x] * 16
        for _ in range(8):
            tops = [_dense(c, top, 64, tf.nn.relu) for top in tops]
        return tf.add_n(tops)

    return build, c.x([32, 64])


def mlp(c: Recorder) -> Recipe:
    """A 784-256-256-10 classifier on one row."""

    def build(x: Tensor) -> Tensor:
        for _ in range(2):
            x = _dense(c, x, 256, tf.nn.relu)
        return _dense(c, x, 10, tf.nn.softmax)

    return build, c.x([1, 784])


def formula(c: Recorder) -> Recipe:
    """An element-wise formula of 17 nodes on a million floats: fusion."""

    def build(x: Tensor, y: Tensor) -> Tensor:
        distance = tf.sqrt(x * x + y * y + 1.0)
        near = tf.exp(-0.5 * distance) * (x - y) / distance
        return near + tf.tanh(x * 0.7 + 0.1) * tf.maximum(y, 0.0)

    return build, c.x([1000, 1000]), c.x([1000, 1000])


def matmul(c: Recorder) -> Recipe:
    """1024 x 1024 x 1024, with both operands fed: 2.15 GFLOP."""
    return tf.matmul, c.x([1024, 1024]), c.x([1024, 1024])


def lstm(c: Recorder) -> Recipe:
    """A while loop of 100 LSTM steps, 128 units."""
    weights, bias = c.array([160, 512], f32, -0.1, 0.1), c.array([512], f32, -0.1, 0.1)

    def build(x: Tensor) -> Tensor:
        def step(t: Tensor, h: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            gates = tf.matmul(tf.concat([tf.gather(x, t), h], 1), weights) + bias
            i, f, g, o = tf.split(gates, 4, 1)
            cell = tf.sigmoid(f) * cell + tf.sigmoid(i) * tf.tanh(g)
            return t + 1, tf.sigmoid(o) * tf.tanh(cell), cell

        start = (0, tf.zeros([1, 128]), tf.zeros([1, 128]))
        return tf.while_loop(lambda t, *_: t < 100, step, start)[1]

    return build, c.x([100, 1, 32])


def examples(c: Recorder) -> Recipe:
    """256 tf.Examples of 8 numbers and 8 words, parsed, hashed, embedded and scored."""
    numbers = {f"number{i}": tf.io.FixedLenFeature([1], tf.float32) for i in range(8)}
    words = {f"word{i}": tf.io.FixedLenFeature([], tf.string) for i in range(8)}

    def example() -> Any:
        message = tf.train.Example()
        for number, word in zip(numbers, words):
            message.features.feature[number].float_list.value.append(c.rng.random())
            message.features.feature[word].bytes_list.value.append(b"token%d" % c.int(0, 9999))
        return message.SerializeToString()

    def embed(x: Tensor) -> Tensor:
        return tf.gather(c.array([5000, 16]), tf.strings.to_hash_bucket_fast(x, 5000))

    def build(x: Tensor) -> Tensor:
        parsed = tf.io.parse_example(x, numbers | words)
        columns = [embed(column) if key in words else column for key, column in parsed.items()]
        return _dense(c, _dense(c, tf.concat(columns, 1), 64, tf.nn.relu), 1, tf.sigmoid)

    return build, c.feed([example() for _ in range(256)], string)


def encoder(c: Recorder) -> Recipe:
    """A transformer encoder: 4 layers, width 256, 4 heads, 128 tokens."""

    def norm(x: Tensor) -> Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        offset, scale = c.array([256], f32, -0.1, 0.1), c.array([256], f32, 0.9, 1.1)
        return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-5)

    def heads(x: Tensor) -> Tensor:
        return tf.transpose(tf.reshape(_dense(c, x, 256), [128, 4, 64]), [1, 0, 2])

    def build(x: Tensor) -> Tensor:
        for _ in range(4):
            shares = tf.nn.softmax(tf.matmul(heads(x), heads(x), transpose_b=True) * 0.125)
            mixed = tf.reshape(tf.transpose(tf.matmul(shares, heads(x)), [1, 0, 2]), [128, 256])
            x = norm(x + _dense(c, mixed, 256))
            x = norm(x + _dense(c, _dense(c, x, 1024, tf.nn.gelu), 256))
        return x

    return build, c.x([128, 256])


def attention(c: Recorder) -> Recipe:
    """Two layers of causal self-attention as Keras spells it: width 256, 8 heads, 1,024 tokens."""
    mask = np.tril(np.ones([1024, 1024], f32))

    def heads(x: Tensor) -> Tensor:
        return tf.reshape(_dense(c, x, 256), [1, 1024, 8, 32])

    def build(x: Tensor) -> Tensor:
        for _ in range(2):
            scores = tf.einsum("aecd,abcd->acbe", heads(x), heads(x) * 32**-0.5)
            shares = tf.nn.softmax(scores + (1.0 - tf.constant(mask)) * -1e9)
            mixed = tf.einsum("acbe,aecd->abcd", shares, heads(x))
            x += _dense(c, tf.reshape(mixed, [1024, 256]), 256)
        return x

    return build, c.x([1024, 256], f32, -1, 1)


def decoder(c: Recorder) -> Recipe:
    """A loop over 64 tokens, with two transformer layers (width 128) whose keys and values grow."""
    shapes = [(128, 384), (128, 128), (128, 512), (512, 128)]
    layers = [[c.array(s, f32, -s[0] ** -0.5, s[0] ** -0.5) for s in shapes] for _ in range(2)]

    def norm(x: Tensor) -> Tensor:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, True) + 1e-5)

    def build(x: Tensor) -> Tensor:
        def step(t: Tensor, h: Tensor, caches: Any) -> tuple[Tensor, Tensor, Any]:
            h, grown = norm(h) + tf.gather(x, t), []
            for (mix, out, up, down), (keys, values) in zip(layers, caches):
                q, k, v = tf.unstack(tf.reshape(norm(h) @ mix, [3, 4, 1, 32]))
                keys, values = tf.concat([keys, k], 1), tf.concat([values, v], 1)
                shares = tf.nn.softmax(tf.matmul(q, keys, transpose_b=True) * 0.18)
                h += tf.reshape(shares @ values, [1, 128]) @ out
                h += tf.nn.gelu(norm(h) @ up) @ down
                grown.append([keys, values])
            return t + 1, h, grown

        start = (0, tf.zeros([1, 128]), [[tf.zeros([4, 1, 32])] * 2] * 2)
        growing = [[tf.TensorShape([4, None, 32])] * 2] * 2
        invariants = (tf.TensorShape([]), tf.TensorShape([1, 128]), growing)
        return tf.while_loop(lambda t, *_: t < 64, step, start, invariants)[1]

    return build, c.x([64, 1, 128], f32, -1, 1)


def unet(c: Recorder) -> Recipe:
    """A U-Net of 8 to 64 channels on a 256 x 256 image: thin layers too large for the caches."""

    def conv(x: Tensor, depth: int) -> Tensor:
        bound = (6 / 9 / x.shape[3]) ** 0.5
        weights = c.array([3, 3, x.shape[3], depth], f32, -bound, bound)
        return tf.nn.relu(tf.nn.conv2d(x, weights, 1, "SAME") + c.array([depth], f32, -0.1, 0.1))

    def level(x: Tensor, depth: int) -> Tensor:
        x = conv(conv(x, depth), depth)
        if depth == 64:
            return x
        below = level(tf.nn.max_pool2d(x, 2, 2, "VALID"), 2 * depth)
        below = tf1.image.resize_nearest_neighbor(below, x.shape[1:3])
        return conv(conv(tf.concat([x, below], 3), depth), depth)

    return lambda x: conv(level(x, 8), 2), c.x([1, 256, 256, 3], f32, -1, 1)


def mobilenet(c: Recorder) -> Recipe:
    """Keras's MobileNetV2 on one 224 x 224 image."""
    return frozen_application(c, keras.applications.MobileNetV2, side=224)


def resnet(c: Recorder) -> Recipe:
    """Keras's ResNet50 on one 224 x 224 image."""
    return frozen_application(c, keras.applications.ResNet50, side=224)


def efficientnet(c: Recorder) -> Recipe:
    """Keras's EfficientNetB0 on one 224 x 224 image: swish, and squeeze-and-excite blocks."""
    return frozen_application(c, keras.applications.EfficientNetB0, side=224, pixels=(0, 255))


def densenet(c: Recorder) -> Recipe:
    """Keras's DenseNet121 on one 224 x 224 image: concatenation, and norms before convolutions."""
    return frozen_application(c, keras.applications.DenseNet121, side=224)


def inception(c: Recorder) -> Recipe:
    """Keras's InceptionV3 on one 299 x 299 image: branches, and 1 x 7 and 7 x 1 filters."""
    return frozen_application(c, keras.applications.InceptionV3, side=299)


def mobilenet8(c: Recorder) -> Recipe:
    """MobileNetV2 on a batch of 8."""
    return frozen_application(c, keras.applications.MobileNetV2, side=224, batch=8)


def odd(c: Recorder) -> Recipe:
    """A small image network in which no size or channel count is a multiple of a vector's width."""

    def conv(x: Tensor, side: int, depth: int, stride: int) -> Tensor:
        weights = _weights(c, side, side, x.shape[-1], depth)
        return tf.nn.relu(tf.nn.conv2d(x, weights, stride, "SAME") + c.array([depth], f32, 0, 0.1))

    def build(x: Tensor) -> Tensor:
        for depth in [19, 37, 75, 131]:
            x = conv(conv(x, 3, depth, 2), 3, depth, 1)
            weights = c.array([3, 3, depth, 1], f32, -0.6, 0.6)
            x = x + conv(tf.nn.depthwise_conv2d(x, weights, [1] * 4, "SAME"), 1, depth, 1)
        return _dense(c, tf.reduce_mean(x, [1, 2]), 11)

    return build, c.x([1, 173, 211, 3], f32, -1, 1)


def _by_name(*workloads: Workload) -> dict[str, Workload]:
    return {workload.__name__: workload for workload in workloads}


STANDARD = _by_name(
    tiny, chain, dag, towers, mlp, formula, matmul, lstm, examples,
    encoder, attention, decoder, unet, mobilenet, resnet,
)
EXTRA = _by_name(efficientnet, densenet, inception, mobilenet8, odd)


def _weights(c: Recorder, *shape: int) -> Tensor:
    """Scaled so that a layer keeps the variance of its input."""
    bound = (3 / math.prod(shape[:-1])) ** 0.5
    return c.array(shape, f32, -bound, bound)


def _dense(c: Recorder, x: Tensor, width: int, activation: Any = tf.identity) -> Tensor:
    product = tf.matmul(x, _weights(c, x.shape[1], width))
    return activation(tf.nn.bias_add(product, c.array([width], f32, -0.1, 0.1)))
