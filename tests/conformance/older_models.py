"""Models for model_zoo.py that have no signature: .meta files, and a module with only functions.

Each writer fills a folder, and gives the model's path there, the key of a function or None, the
feeds, and what TensorFlow computes from them.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.training.saver import BaseSaverBuilder

_WORDS = np.array([b"pear", b"fig", b"plum"], object)


def _network():
    """A table, a partitioned variable, and variables of both kinds."""
    words = tf1.placeholder(tf.string, [None], "words")
    pairs = tf.lookup.KeyValueTensorInitializer(["fig", "pear"], [70, 3])
    ids = tf1.lookup.StaticHashTable(pairs, 0).lookup(words)
    rows = tf1.get_variable(
        "rows", [80, 2], initializer=tf1.random_normal_initializer(seed=1),
        partitioner=tf1.fixed_size_partitioner(2), use_resource=False,
    )
    with tf.device("/cpu:1"):
        bias = tf1.get_variable("bias", initializer=[0.5, -2.0], use_resource=True)
    scale = tf1.placeholder_with_default(2.0, [], "scale")
    return words, rows, bias, tf.multiply(tf.gather(rows, ids) + bias, scale, "y")


def _meta(save):
    def write(folder):
        devices = tf1.ConfigProto(device_count={"CPU": 2})
        with tf.Graph().as_default(), tf1.Session(config=devices) as session:
            words, rows, bias, y = _network()
            session.run([tf1.global_variables_initializer(), tf1.tables_initializer()])
            # So that running the initialisers again would show.
            session.run(bias.assign_add([1.0, 1.0]))
            name = save(session, folder, rows, bias, y)
            return name, None, {"words": _WORDS}, {"y": session.run(y, {words: _WORDS})}

    return write


def _save_trained(session, folder, rows, bias, y):
    """Keys that are not the variables' names, and an optimiser whose slot is not saved."""
    optimizer = tf1.train.MomentumOptimizer(0.1, 0.9)
    optimizer.apply_gradients([(tf.reduce_sum(y, 0, name="gradients/bias"), bias)])
    names = {"net/rows": rows, "net/offset": bias}
    tf1.train.Saver(names).save(session, str(folder / "model"), 7, write_meta_graph=False)
    saver = tf1.train.Saver(names | {"slot": optimizer.get_slot(bias, "momentum")})
    saver.export_meta_graph(str(folder / "graph.meta"), clear_extraneous_savers=True)
    (folder / "checkpoint").write_text('model_checkpoint_path: "/home/else/run/model-7"\n')
    return "graph.meta"


class _FirstSaverBuilder(BaseSaverBuilder):
    """Restores with the ops that TensorFlow used before RestoreV2."""

    def restore_op(self, filename_tensor, saveable, preferred_shard):
        (spec,) = saveable.specs
        given = {"file_pattern": filename_tensor, "tensor_name": spec.name}
        given["dt"] = spec.dtype.base_dtype
        if spec.slice_spec:
            return [tf.raw_ops.RestoreSlice(shape_and_slice=spec.slice_spec, **given)]
        return [tf.raw_ops.Restore(**given)]


def _save_single_file(session, folder, *_):
    """The format from before TensorFlow 1.0, in two shards, with a tensor of each type."""
    for name in "bool complex64 float16 float64 int8 int16 int32 int64 uint8".split():
        tf1.Variable(np.arange(3).astype(name), name=name, use_resource=False)
    tf1.Variable(b"text", name="string", use_resource=False)
    others = [v for v in tf1.global_variables() if v.op.name.split("/")[0] not in ("rows", "bias")]
    session.run(tf1.variables_initializer(others))
    builder = _FirstSaverBuilder(write_version=tf1.train.SaverDef.V1)
    saver = tf1.train.Saver(
        sharded=True, builder=builder, write_version=tf1.train.SaverDef.V1, save_relative_paths=True
    )
    saver.save(session, str(folder / "model.ckpt"))
    return "model.ckpt.meta"


def _save_without_saver(session, folder, *_):
    """Text, from before there was a saver."""
    tf1.train.export_meta_graph(str(folder / "model.meta"), as_text=True)
    saver = tf1.train.Saver()
    saver.save(session, str(folder / "model"), write_meta_graph=False, write_state=False)
    return "model.meta"


class _Encoder(tf.Module):
    def __init__(self):
        self.w = tf.Variable([[1.0, 2.0], [3.0, 5.0]])

    @tf.function
    def call(self, x, training=False):
        return tf.cast(x, tf.float32) @ self.w * (0.0 if training else 1.0 + x.dtype.is_integer)


class _Functions(tf.Module):
    """Functions that capture each kind of object."""

    def __init__(self):
        Path("words.txt").write_text("apple\npear\nplum\n")
        source = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(source, -1)
        self.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        self.prices.insert(["fig", "pear"], [2.5, 4.0])
        self.notes = tf.saved_model.Asset("words.txt")
        self.offsets = tf.constant([10.0] * 200)
        self.calls = tf.Variable(5)
        self.encoder = _Encoder()
        for dtype, training in [(tf.float32, True), (tf.float32, False), (tf.int32, False)]:
            self.encoder.call.get_concrete_function(tf.TensorSpec([None, 2], dtype), training)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.float32)])
    def score(self, words, scale=3.0):
        prices = self.prices.lookup(words) * scale + self.offsets[0] + self.encoder.w[1, 1]
        text = tf.io.read_file(self.notes)
        return {"ids": self.ids.lookup(words), "prices": prices, "text": text}

    @tf.function(input_signature=[{"b": tf.TensorSpec([]), "a": [tf.TensorSpec([])]}])
    def __call__(self, features):
        return features["a"][0] - features["b"], self.calls.assign_add(1)


def _functions(folder):
    module = _Functions()
    tf.saved_model.save(module, str(folder / "saved_model"), signatures={})
    loaded = tf.saved_model.load(str(folder / "saved_model"))
    outputs = loaded.score(_WORDS, 3.0)
    want = {key: outputs[key].numpy() for key in sorted(outputs)}
    return "saved_model", "score", {"words": _WORDS}, want


WRITERS = {
    "meta_trained": _meta(_save_trained),
    "meta_single_file": _meta(_save_single_file),
    "meta_without_saver": _meta(_save_without_saver),
    "functions": _functions,
}
