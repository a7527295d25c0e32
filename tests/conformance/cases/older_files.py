"""Checkpoints in the single-file format. Each case writes what it reads, in the current folder."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from conformance.dtypes import c64, f16, f32, f64, i8, i32, i64, string, u8

ops = tf.raw_ops

_TYPES = [f32, f64, f16, c64, i8, u8, i32, i64, np.bool_]


def _file(names, slices, tensors):
    """The bytes that TensorFlow writes for these tensors."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            given = {"tensor_names": names, "shapes_and_slices": slices, "data": tensors}
            session.run(ops.SaveSlices(filename=str(path), **given))
        return path.read_bytes()


def _after_writing(files, restore):
    def build(*contents):
        writes = [ops.WriteFile(filename=n, contents=text) for n, text in zip(files, contents)]
        with tf.control_dependencies(writes):
            return restore()

    return build


def record(c):
    def case(op, files, restore, **more):
        feeds = [c.feed(contents, string) for contents in files.values()]
        c.graph(op, _after_writing(files, restore), *feeds, **more)

    for shape in [(), (3,), (2, 3, 2)]:
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1
        tensors = [np.asarray(values, dtype) for dtype in _TYPES] + [np.full(shape, b"ab", object)]
        names = [f"t/{i}" for i in range(len(tensors))]
        types = [tf.as_dtype(tensor.dtype) for tensor in tensors]
        files = {"old": _file(names, [""] * len(names), tensors)}
        case("Restore", files, lambda: [
            ops.Restore(file_pattern="old", tensor_name=name, dt=dt)
            for name, dt in zip(names, types)
        ])
        case("RestoreV2", files, lambda: ops.RestoreV2(
            prefix="old", tensor_names=names, shape_and_slices=[""] * len(names), dtypes=types
        ))

    m = np.arange(20, dtype=f32).reshape(5, 4)
    shards = {
        "./s-00000-of-00002": _file(["m", "m"], ["5 4 0,2:-", "5 4 2,3:0,1"], [m[:2], m[2:, :1]]),
        "./s-00001-of-00002": _file(["m"], ["5 4 2,3:1,3"], [m[2:, 1:]]),
    }

    def part(spec, name="m", dt=f32):
        given = {"tensor_name": name, "shape_and_slice": spec, "dt": dt, "preferred_shard": 1}
        return lambda: ops.RestoreSlice(file_pattern="./s-?????-of-00002", **given)

    for spec in ["", "5 4 0,2:-", "5 4 1,3:0,2", "5 4 -:3,1"]:
        case("RestoreSlice", shards, part(spec))
    case("RestoreSlice", shards, part("", name="n"), refused=True, mentions=['no tensor "n"'])
    case("RestoreSlice", shards, part("", dt=i32), refused=True, mentions=["float", "int32"])
    case("RestoreSlice", shards, part("6 4 0,2:-"), refused=True, mentions=["[5,4]", "[6,4]"])
    c.bad("Restore", "absent", file_pattern="absent", tensor_name="m", dt=f32)
