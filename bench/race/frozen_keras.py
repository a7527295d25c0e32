"""Keras's networks as frozen graphs with random weights."""

from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from conformance.dtypes import f32
from conformance.recorder import Recorder


def frozen_application(
    c: Recorder, architecture: Any, side: int, batch: int = 1, pixels: tuple[int, int] = (-1, 1)
) -> tuple[Any, ...]:
    """Returns a function that builds the network, and its feed."""
    keras.utils.set_random_seed(c.int(0, 999))
    model = architecture(weights=None, input_shape=(side, side, 3), classifier_activation=None)
    images = c.x([batch, side, side, 3], f32, *pixels)
    _fit_batch_norms(model, images.value)
    return frozen(model, images)


def frozen(model: Any, feed: Any) -> tuple[Any, ...]:
    """The same for a model that is ready, and its feed."""
    function = tf.function(lambda x: model(x, training=False), autograph=False)
    concrete = function.get_concrete_function(tf.TensorSpec(feed.value.shape))
    converted = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    graph_def = converted.graph.as_graph_def()
    for node in graph_def.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
    source, result = converted.inputs[0].name, converted.outputs[0].name
    return lambda x: tf.import_graph_def(graph_def, {source: x}, [result])[0], feed


def _fit_batch_norms(model: Any, images: Any) -> None:
    """Without this the signal dies out, and a wrong layer would not change the result."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    model(images, training=True)
    for layer in norms:
        layer.moving_variance.assign(layer.moving_variance * 1.2 + 0.01)
