"""Files and checkpoints. Each case writes what it reads, in the current folder."""

import numpy as np
import tensorflow as tf

from conformance.dtypes import bf16, c64, f16, f32, f64, i8, i32, i64, string, u8

ops = tf.raw_ops


def record(c):
    for shard, count in [(0, 1), (3, 12), (123456, 7), (-1, 0)]:
        name = c.feed(b"run/model", string)
        c.op("ShardedFilename", basename=name, shard=c.p(shard), num_shards=c.p(count))
    for contents in [b"", b"two\nlines\x00\xff"]:
        c.graph("WriteFile", _write_and_read, c.feed(contents, string))
    c.bad("ReadFile", "absent.txt", filename="absent.txt")
    _checkpoints(c)


def _write_and_read(contents):
    with tf.control_dependencies([ops.WriteFile(filename="new/file", contents=contents)]):
        return ops.ReadFile(filename="new/file")


def _save(prefix, names, slices, tensors):
    return ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=tensors)


def _restore(after, prefix, names, slices, dtypes):
    with tf.control_dependencies([after]):
        return ops.RestoreV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, dtypes=dtypes
        )


def _checkpoints(c):
    def whole(*tensors):
        names, slices = [f"t/{i}" for i in range(len(tensors))], [""] * len(tensors)
        saved = _save("whole", names, slices, tensors)
        return _restore(saved, "whole", names, slices, [t.dtype for t in tensors])

    types = [f32, f64, f16, bf16, c64, i8, u8, i32, i64, np.bool_, string]
    for shape in [[], [3], [2, 0], c.shape(3)]:
        c.graph("SaveV2", whole, *(c.x(shape, dtype) for dtype in types))

    def merged(top, left, right, wanted):
        saves = [
            _save("parts/a", ["m", "m"], ["5 4 0,2:-", "5 4 2,3:0,1"], [top, left]),
            _save("parts/b", ["m"], ["5 4 2,3:1,3"], [right]),
        ]
        with tf.control_dependencies(saves):
            done = ops.MergeV2Checkpoints(
                checkpoint_prefixes=["parts/a", "parts/b"], destination_prefix="merged"
            )
        return _restore(done, "merged", ["m"] * len(wanted), wanted, [top.dtype] * len(wanted))

    wanted = ["", "5 4 0,2:-", "5 4 1,3:0,2", "5 4 -:3,1"]
    for dtype in [f32, i8, i64]:
        parts = [c.x(shape, dtype) for shape in ([2, 4], [3, 1], [3, 3])]
        c.graph("MergeV2Checkpoints", lambda *parts: merged(*parts, wanted), *parts)

    for name, spec, dtype, mentions in [
        ("weight", "", f32, ["weight", "did you mean"]),
        ("weights", "", i32, ["float", "int32"]),
        ("weights", "4 0,2", f32, ["[3]", "[4]"]),
    ]:
        def build(x):
            return _restore(_save("one", ["weights"], [""], [x]), "one", [name], [spec], [dtype])

        c.graph("RestoreV2", build, c.x([3]), refused=True, mentions=mentions)
