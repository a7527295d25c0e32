"""Small models that TensorFlow writes in each of its ways.

A model's folder holds case.json, which names the model, its signature, its feeds and its fetches,
beside feed_0.pb, want_0.pb and so on, which are TensorProtos.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from keras import layers

from conformance import older_models

# Those that models_test.cc replays. The others are left to scripts/check-models, for their size.
RECORDED = ["keras_dense_export", "keras_dense_save", "keras_lstm_save", "tables", "v1_text"]
RECORDED += older_models.WRITERS

_WORDS = np.array([b"pear", b"fig", b"plum", b"apple"], object)


def _keras(shape, make_layers, is_exported):
    def write(path):
        rng = np.random.default_rng(0)
        model = keras.Sequential([keras.Input(shape, name="inputs"), *make_layers()], name="net")
        # Unlike the initial values, these tell every weight from every other.
        model.set_weights([rng.uniform(0.05, 0.6, w.shape) for w in model.get_weights()])
        model.export(path, verbose=False) if is_exported else tf.saved_model.save(model, path)
        return {"inputs": rng.uniform(-1, 1, (3, *shape)).astype(np.float32)}

    return write


def _dense():
    return [layers.Dense(4, "tanh"), layers.Dropout(0.5), layers.Dense(4), layers.Softmax()]


def _convolutional():
    return [
        layers.Conv2D(8, 3, padding="same"), layers.BatchNormalization(), layers.ReLU(),
        layers.MaxPooling2D(), layers.SeparableConv2D(8, 3, activation="tanh"), layers.Flatten(),
        layers.Dense(3),
    ]


def _recurrent():
    return [layers.LSTM(4), layers.Dense(2)]


def _deep_recurrent():
    return [layers.Bidirectional(layers.LSTM(6, return_sequences=True)), layers.GRU(5)]


class _Tables(tf.Module):
    """A table from an asset, a table and a string variable in the checkpoint, and a default."""

    def __init__(self):
        Path("words.txt").write_text("apple\npear\nplum\n")
        source = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(source, -1)
        self.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        self.prices.insert(["fig", "pear"], [2.5, 4.0])
        self.labels = tf.Variable(["", "ripe", "x" * 200])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.float32)])
    def serve(self, words, scale=tf.constant(2.0)):
        prices = self.prices.lookup(words) * scale
        return {"ids": self.ids.lookup(words), "prices": prices, "labels": self.labels.value()}


def _tables(path):
    module = _Tables()
    tf.saved_model.save(module, path, module.serve)
    return {"words": _WORDS, "scale": np.float32(3)}


def _v1_text(path):
    """Text, two graphs, two shards, a reference variable in slices, and the old form of assets."""
    Path("words.txt").write_text("apple\npear\nplum\nfig\n")
    devices = tf1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), tf1.Session(config=devices) as session:
        words = tf1.placeholder(tf.string, [None], "words")
        asset = tf.constant("words.txt", name="asset")
        source = tf.lookup.TextFileInitializer(asset, tf.string, -2, tf.int64, -1)
        ids = tf1.lookup.StaticHashTable(source, 0).lookup(words)
        # Rows from 64 on take two bytes in a slice's key.
        rows = tf1.get_variable(
            "rows", [150, 2], initializer=tf1.random_normal_initializer(seed=1),
            partitioner=tf1.fixed_size_partitioner(3), use_resource=False,
        )
        with tf.device("/cpu:1"):
            bias = tf1.get_variable("bias", initializer=[0.5, -2.0], use_resource=True)
        outputs = {"y": tf.gather(tf.convert_to_tensor(rows), 45 * ids) + bias}
        session.run(tf1.global_variables_initializer())
        builder = tf1.saved_model.Builder(path)
        signature = tf1.saved_model.predict_signature_def({"words": words}, outputs)
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature},
            assets_collection=[asset], legacy_init_op=tf1.tables_initializer(), clear_devices=True,
        )
        builder._saved_model.meta_graphs.add().meta_info_def.tags.extend(["train", "gpu"])
        builder.save(as_text=True)
    return {"words": _WORDS}


_WRITERS = {"tables": _tables, "v1_text": _v1_text} | {
    f"keras_{kind}_{way}": _keras(shape, make_layers, way == "export")
    for kind, shape, make_layers in [
        ("dense", (4,), _dense),
        ("convolutional", (12, 12, 3), _convolutional),
        ("lstm", (5, 3), _recurrent),
        ("deep_recurrent", (7, 4), _deep_recurrent),
    ]
    for way in ["export", "save"]
}
NAMES = sorted([*_WRITERS, *older_models.WRITERS])


def write(name, folder):
    """Writes a model, and what TensorFlow computes with it."""
    folder = folder.resolve()
    path = str(folder / "saved_model")
    keras.backend.clear_session()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if name in older_models.WRITERS:
            folder.mkdir(parents=True)
            return _write_case(folder, *older_models.WRITERS[name](folder))
        feeds = _WRITERS[name](path)
    write_case(folder, feeds)


def call(path, feeds, signature="serving_default"):
    """What tf.saved_model.load makes of a model."""
    model = tf.saved_model.load(str(path), tags=["serve"])
    outputs = model.signatures[signature](**{key: tf.constant(v) for key, v in feeds.items()})
    return {key: outputs[key].numpy() for key in sorted(outputs)}


def write_case(folder, feeds):
    want = call(folder / "saved_model", feeds)
    _write_case(folder, "saved_model", "serving_default", feeds, want)


def _write_case(folder, model, signature, feeds, want):
    for kind, tensors in [("feed", feeds), ("want", want)]:
        for i, value in enumerate(tensors.values()):
            (folder / f"{kind}_{i}.pb").write_bytes(tf.make_tensor_proto(value).SerializeToString())
    case = {"model": model, "signature": signature}
    case |= {"feeds": list(feeds), "fetches": list(want)}
    (folder / "case.json").write_text(json.dumps(case) + "\n")
