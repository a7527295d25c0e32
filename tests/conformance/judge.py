"""Runs one case through the command. Each judge returns None, or what is wrong."""

import json
import shlex
import subprocess

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from google.protobuf import text_format
from tensorflow.core.framework.tensor_pb2 import TensorProto

from conformance.dtypes import bf16, c64, c128, f16, f32, f64
from conformance.recorder import ROOT

# An element may be off by tolerance * (its own size + a fifth of the tensor's typical size).
# difference.cc has the same rule.
_TOLERANCE = {
    np.dtype(t): e
    for t, e in [(f16, 4e-3), (bf16, 3e-2), (f32, 1e-4), (c64, 1e-4), (f64, 1e-9), (c128, 1e-9)]
}
_TIMEOUT_SECONDS = 60


def difference(got, want, slack=1, within=0):
    """What is wrong with `got`. A difference of `within` is allowed too, and bounds integers."""
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    if got.tobytes() == want.tobytes():
        return None
    if want.dtype in _TOLERANCE:
        tolerance = slack * _TOLERANCE[want.dtype]
        got, want = (a.astype(c128 if a.dtype.kind == "c" else f64) for a in (got, want))
        sizes = np.abs(want[np.isfinite(want) & (want != 0)])
        typical = np.median(sizes) if sizes.size else 1
        good = np.isclose(got, want, tolerance, tolerance * max(typical, 0.01) / 5, equal_nan=True)
        if within:
            good |= np.abs(got - want) <= within
    elif within:
        good = np.abs(got.astype(f64) - want) <= within
    elif want.dtype.kind in "iu" and want.dtype.itemsize == 1:
        good = np.abs(got.astype(int) - want) <= slack - 1
    else:
        good = np.asarray(got == want)
    if good.all():
        return None
    at = tuple(int(i) for i in np.argwhere(~good)[0])
    count = f"{(~good).sum()} of {good.size} values differ"
    return f"{count}; at {list(at)} got {got[at]!r}, want {want[at]!r}"


def run_arguments(case, folder):
    """Writes the feeds into `folder`, and returns the options that feed them and fetch to there."""
    arguments = []
    for i, (name, value) in enumerate(case.feeds.items()):
        (folder / f"feed_{i}.pb").write_bytes(_tensor_proto(value).SerializeToString())
        arguments += ["--feed", f"{name}={folder}/feed_{i}.pb"]
    for name in case.inits:
        arguments += ["--init", name]
    for i, name in enumerate(case.fetches):
        (folder / f"got_{i}.pb").unlink(missing_ok=True)
        arguments += ["--fetch", f"{name}={folder}/got_{i}.pb"]
    return arguments


def read_tensor(path):
    return tf.make_ndarray(TensorProto.FromString(path.read_bytes()))


def wrong_output(case, folder):
    """What is wrong with the files that a run with run_arguments wrote."""
    for i, (name, want) in enumerate(zip(case.fetches, case.want)):
        path = folder / f"got_{i}.pb"
        if not path.exists():
            return f"{name}: not written"
        if problem := difference(read_tensor(path), want, case.slack):
            return f"{name}: {problem}"
    return None


def values(program, case, folder, flags):
    """`run` gives TensorFlow's values, or refuses with a message that names the cause."""
    arguments = [_model(case, folder), *run_arguments(case, folder), *flags]
    result = _call([program, "run", *arguments, "--allow-read", ROOT, "--allow-write", "."], folder)
    if case.want is not None:
        return _failure(result) if result.returncode else wrong_output(case, folder)
    if result.returncode != 1:
        return "must be refused with exit 1; " + _failure(result)
    missing = [word for word in case.mentions if word.lower() not in result.stderr.lower()]
    return f"the message lacks {missing}; {_failure(result)}" if missing else None


def shapes(program, case, folder, flags):
    """`inspect` infers every dimension that TensorFlow does, and none that the run contradicts."""
    fetches = [word for name in case.fetches for word in ("--fetch", name)]
    result = _call([program, "inspect", _model(case, folder), "--json", *fetches], folder)
    if result.returncode:
        return _failure(result)
    outputs = json.loads(result.stdout)["outputs"]
    for output, known, want in zip(outputs, case.shapes, case.want, strict=True):
        got = output["shape"]
        if not _fits(want.shape, got):
            return f"{output['name']}: inferred {got}, but the run gives {list(want.shape)}"
        if not _fits(got, known):
            return f"{output['name']}: inferred {got}; TensorFlow knows {known}"
    return None


def files(program, case, folder, flags):
    """`convert` to text and back keeps the graph, as TensorFlow's own parsers read it."""
    text, binary = folder / "copy.pbtxt", folder / "copy.pb"
    for source, target in [(_model(case, folder), text), (text, binary)]:
        if (result := _call([program, "convert", source, target], folder)).returncode:
            return _failure(result)
    for kind, copy in [
        ("text", text_format.Parse(text.read_text(), tf1.GraphDef())),
        ("binary", tf1.GraphDef.FromString(binary.read_bytes())),
    ]:
        if copy.SerializeToString(deterministic=True) != case.graph:
            return f"the {kind} copy differs from the original"
    return None


def _tensor_proto(value):
    """tf.make_tensor_proto copies some types element by element, which is slow for large arrays."""
    if np.size(value) < 1000 or value.dtype == object:
        return tf.make_tensor_proto(value)
    dtype, shape = tf.as_dtype(value.dtype).as_datatype_enum, tf.TensorShape(value.shape).as_proto()
    return TensorProto(dtype=dtype, tensor_shape=shape, tensor_content=value.tobytes())


def _fits(shape, pattern):
    """Whether `shape` has all that `pattern` knows. None is an unknown rank, -1 an unknown size."""
    if pattern is None or shape is None:
        return pattern is None
    return len(shape) == len(pattern) and all(p in (-1, size) for size, p in zip(shape, pattern))


def _call(command, folder):
    command = [str(word) for word in command]
    if not (folder / "tests").exists():  # As where the case was recorded.
        (folder / "tests").symlink_to(ROOT / "tests")
    (folder / "command").write_text(shlex.join(command) + "\n")
    try:
        return subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, -1, "", f"no answer in {_TIMEOUT_SECONDS} s")


def _failure(result):
    return f"exit {result.returncode}: {' '.join(result.stderr.split())[-300:]}"


def _model(case, folder):
    (folder / "graph.pb").write_bytes(case.graph)
    return folder / "graph.pb"
