"""Networks of other kinds than the standard workloads, mostly as Keras's own layers write them."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from conformance.dtypes import f32
from conformance.recorder import Recorder
from race.frozen_keras import frozen, frozen_application

Tensor = Any
Recipe = tuple[Any, ...]
layers = keras.layers


def mobilenet1(c: Recorder) -> Recipe:
    """Keras's MobileNet v1 on one 224 x 224 image."""
    return frozen_application(c, keras.applications.MobileNet, side=224)


def vit(c: Recorder) -> Recipe:
    """A vision transformer: 6 layers of width 192 with 3 heads, on 196 patches."""
    keras.utils.set_random_seed(c.int(0, 999))
    image = keras.Input([224, 224, 3], batch_size=1)
    x = layers.Reshape([196, 192])(layers.Conv2D(192, 16, 16)(image)) + c.array([196, 192]) / 10
    for _ in range(6):
        y = layers.LayerNormalization(epsilon=1e-6)(x)
        x = x + layers.MultiHeadAttention(3, 64)(y, y)
        y = layers.Dense(768, "gelu")(layers.LayerNormalization(epsilon=1e-6)(x))
        x = x + layers.Dense(192)(y)
    logits = layers.Dense(100)(layers.GlobalAveragePooling1D()(layers.LayerNormalization()(x)))
    return frozen(keras.Model(image, logits), c.x([1, 224, 224, 3], f32, -1, 1))


def audio(c: Recorder) -> Recipe:
    """Dilated causal convolutions with gates, on one second of sound at 16 kHz."""
    keras.utils.set_random_seed(c.int(0, 999))
    sound = keras.Input([16000, 1], batch_size=1)
    x = layers.Conv1D(32, 9, strides=2, padding="same")(sound)
    for dilation in [1, 2, 4, 8, 16, 32]:
        tone, gate = (
            layers.Conv1D(32, 3, padding="causal", dilation_rate=dilation, activation=kind)(x)
            for kind in ["tanh", "sigmoid"]
        )
        x = x + layers.Conv1D(32, 1)(tone * gate)
    for depth in [48, 64, 96]:
        x = layers.MaxPooling1D(4)(layers.Conv1D(depth, 5, padding="same", activation="relu")(x))
    logits = layers.Dense(35)(layers.GlobalAveragePooling1D()(x))
    return frozen(keras.Model(sound, logits), c.x([1, 16000, 1], f32, -1, 1))


def language(c: Recorder) -> Recipe:
    """Three layers on 384 tokens, with RMS norms, grouped keys, a boolean mask and gated units."""
    tokens, width, heads, groups = 384, 256, 8, 2

    def project(x: Tensor, depth: int) -> Tensor:
        bound = (3 / x.shape[-1]) ** 0.5
        return x @ c.array([x.shape[-1], depth], f32, -bound, bound)

    def norm(x: Tensor) -> Tensor:
        spread = tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6
        return x * tf.math.rsqrt(spread) * c.array([width], f32, 0.9, 1.1)

    def split(x: Tensor, count: int) -> Tensor:
        x = tf.transpose(tf.reshape(project(x, 32 * count), [1, tokens, count, 32]), [0, 2, 1, 3])
        return tf.repeat(x, heads // count, axis=1) if count < heads else x

    def build(x: Tensor) -> Tensor:
        for _ in range(3):
            y = norm(x)
            scores = tf.matmul(split(y, heads), split(y, groups), transpose_b=True) / 32**0.5
            scores = tf.where(np.tri(tokens, dtype=bool), scores, -np.inf)
            y = tf.transpose(tf.nn.softmax(scores) @ split(y, groups), [0, 2, 1, 3])
            x += project(tf.reshape(y, [1, tokens, width]), width)
            y = norm(x)
            x += project(tf.nn.silu(project(y, 688)) * project(y, 688), width)
        return norm(x)

    return build, c.x([1, tokens, width], f32, -1, 1)


def stylizer(c: Recorder) -> Recipe:
    """An image-to-image network with group and instance norms, on a 192 x 192 image."""
    keras.utils.set_random_seed(c.int(0, 999))

    def block(x: Tensor, depth: int, groups: int, stride: int = 1) -> Tensor:
        x = layers.Conv2D(depth, 3, stride, "same")(x)
        return layers.Activation("silu")(layers.GroupNormalization(groups)(x))

    image = keras.Input([192, 192, 3], batch_size=1)
    x = block(block(block(image, 16, -1), 32, -1, 2), 64, 8, 2)
    for _ in range(2):
        x = x + block(block(x, 64, 8), 64, 8)
    for depth in [32, 16]:
        x = block(layers.UpSampling2D()(x), depth, -1)
    result = layers.Conv2D(3, 3, padding="same", activation="tanh")(x)
    return frozen(keras.Model(image, result), c.x([1, 192, 192, 3], f32, -1, 1))


def recurrent(c: Recorder) -> Recipe:
    """Keras's LSTM and GRU, one after the other, on 80 steps."""
    keras.utils.set_random_seed(c.int(0, 999))
    steps = keras.Input([80, 40], batch_size=1)
    x = layers.GRU(96)(layers.LSTM(96, return_sequences=True)(steps))
    return frozen(keras.Model(steps, layers.Dense(12)(x)), c.x([1, 80, 40], f32, -1, 1))


WORKLOADS = {f.__name__: f for f in [mobilenet1, vit, audio, language, stylizer, recurrent]}
