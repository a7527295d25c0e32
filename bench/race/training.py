"""Training steps with Adam at batch 64. A call changes the variables, and gives the loss before."""

import math
from typing import Callable

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import f32, i32
from conformance.recorder import Recorder
from race.workloads import Recipe, Tensor, Workload

_BATCH = 64


def train_mlp(c: Recorder) -> Recipe:
    """A 784-256-256-10 classifier."""

    def network(x: Tensor) -> Tensor:
        for _ in range(2):
            x = tf.nn.relu(_layer(c, tf.matmul, x, 256))
        return _layer(c, tf.matmul, x, 10)

    return _step(c, network, [784], 10)


def train_convnet(c: Recorder) -> Recipe:
    """The network of examples/training: two convolutions with pooling, and two dense layers."""

    def convolve(x: Tensor, weights: Tensor) -> Tensor:
        return tf.nn.conv2d(x, weights, 1, "SAME")

    def network(x: Tensor) -> Tensor:
        for filters in [16, 32]:
            x = tf.nn.max_pool2d(tf.nn.relu(_layer(c, convolve, x, filters, (3, 3))), 2, 2, "VALID")
        x = tf.nn.relu(_layer(c, tf.matmul, tf.reshape(x, [-1, 7 * 7 * 32]), 64))
        return _layer(c, tf.matmul, x, 4)

    return _step(c, network, [28, 28, 1], 4)


WORKLOADS: dict[str, Workload] = {"train_mlp": train_mlp, "train_convnet": train_convnet}


def _layer(
    c: Recorder, product: Callable[..., Tensor], x: Tensor, units: int, window: tuple[int, ...] = ()
) -> Tensor:
    shape = [*window, x.shape[-1], units]
    bound = (6 / math.prod(shape[:-1])) ** 0.5
    weights = tf1.Variable(c.array(shape, f32, -bound, bound), use_resource=True)
    bias = tf1.Variable(np.zeros(units, f32), use_resource=True)
    return tf.nn.bias_add(product(x, weights), bias)


def _step(c: Recorder, network: Callable[..., Tensor], shape: list[int], classes: int) -> Recipe:
    def build(x: Tensor, labels: Tensor) -> Tensor:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(x)))
        adam = tf1.train.AdamOptimizer(0.001)
        step = adam.minimize(loss, gate_gradients=adam.GATE_GRAPH)  # As Runnel's Minimize does.
        tf1.add_to_collection("step", step)
        with tf.control_dependencies([step]):
            return tf.identity(loss)

    return build, c.x([_BATCH, *shape], f32, 0, 1), c.x([_BATCH], i32, 0, classes - 1)
