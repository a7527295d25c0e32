"""Trains the example on records that TensorFlow wrote, and has TensorFlow read what it saved."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from conformance import judge
from conformance.dtypes import f32, u8
from conformance.recorder import Case

_STEPS, _CLASSES = 30, 3
_PEER = Path(os.environ["RUNNEL_PEERS"]) / "tensorflow_peer"


def _write_records(path, rng):
    """Noise of several sizes, as PNG and JPEG, whose brightness tells the label."""
    with tf.io.TFRecordWriter(str(path)) as writer:
        for i in range(90):
            label, example = i % _CLASSES, tf.train.Example()
            pixels = rng.integers(80 * label, 80 * label + 90, [20 + i % 17, 31, 3]).astype(u8)
            encoded = (tf.io.encode_png if i % 2 else tf.io.encode_jpeg)(pixels).numpy()
            example.features.feature["image/encoded"].bytes_list.value.append(encoded)
            example.features.feature["label"].int64_list.value.append(label)
            writer.write(example.SerializeToString())


def _from_checkpoint(folder, images):
    """The network, computed by TensorFlow from the checkpoint's weights."""
    value = tf.train.load_checkpoint(str(folder)).get_tensor
    if value("global_step") != _STEPS or not value("Adam/conv1/weights/m").any():
        raise ValueError("the checkpoint lacks the optimiser's state")
    x = images
    for layer in ["conv1", "conv2"]:
        x = tf.nn.conv2d(x, value(f"{layer}/weights"), 1, "SAME") + value(f"{layer}/bias")
        x = tf.nn.max_pool2d(tf.nn.relu(x), 2, 2, "VALID")
    x = tf.reshape(x, [len(images), -1]) @ value("hidden/weights") + value("hidden/bias")
    return tf.nn.softmax(tf.nn.relu(x) @ value("output/weights") + value("output/bias")).numpy()


def _from_python(model, images):
    signature = tf.saved_model.load(str(model)).signatures["serving_default"]
    return signature(images=tf.constant(images))["probabilities"].numpy()


def _from_command(program, model, images):
    case = Case("example", b"", {"images": images}, ["probabilities"], want=None)
    subprocess.run([program, "run", model, *judge.run_arguments(case, model.parent)], check=True)
    got = TensorProto.FromString((model.parent / "got_0.pb").read_bytes())
    return tf.make_ndarray(got)


def main():
    parser = argparse.ArgumentParser("check-training", description=__doc__)
    parser.add_argument("program", type=Path, help="the runnel executable")
    parser.add_argument("example", type=Path, help="the executable of examples/training")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    images = (rng.random([8, 28, 28, 1]) * np.linspace(0.2, 1.8, 8).reshape(8, 1, 1, 1)).astype(f32)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        records, model = folder / "images.tfrecord", folder / "model"
        _write_records(records, rng)
        subprocess.run([args.example.resolve(), folder, str(_STEPS), records], check=True)
        ours = _from_command(args.program.resolve(), model, images)
        theirs = {
            "tf.train.load_checkpoint": _from_checkpoint(folder, images),
            "tf.saved_model.load": _from_python(model, images),
            "TensorFlow's C++ loader": _from_command(_PEER, model, images),
        }
    problems = {name: judge.difference(ours, want, slack=3) for name, want in theirs.items()}
    for name, problem in problems.items():
        print(f"{name}: {problem or 'the same results'}")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
