"""The graphs that are raced, with seeded random weights.

A workload takes a Recorder, and returns a function that builds the graph, followed by its feeds.
"""

import math
from typing import Any, Callable

import keras
import tensorflow as tf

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
    tiny, chain, dag, towers, mlp, formula, matmul, lstm, examples, encoder, mobilenet, resnet
)
EXTRA = _by_name(efficientnet, densenet, inception, mobilenet8, odd)


def _weights(c: Recorder, *shape: int) -> Tensor:
    """Scaled so that a layer keeps the variance of its input."""
    bound = (3 / math.prod(shape[:-1])) ** 0.5
    return c.array(shape, f32, -bound, bound)


def _dense(c: Recorder, x: Tensor, width: int, activation: Any = tf.identity) -> Tensor:
    product = tf.matmul(x, _weights(c, x.shape[1], width))
    return activation(tf.nn.bias_add(product, c.array([width], f32, -0.1, 0.1)))
