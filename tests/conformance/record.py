"""Writes TensorFlow's answers for the small cases into recorded/, for the C++ test to replay.

A family's file is a gzipped AttrValue.ListValue with a NameAttrList for each case; recorded_case.h
gives the attrs. Its namesake in signatures/ is an OpList of every op that those cases run.
"""

import argparse
import gzip
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue, NameAttrList
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.framework import op_def_registry

from conformance import families
from conformance.special_values import record as special_values
from conformance.special_values.cases import GROUPS
from conformance.special_values.differences import check_listed
from conformance.tflite import record as tflite

FOLDER = Path(__file__).parent / "recorded"
MAX_CASE_BYTES = 32 << 10  # Compressed. Larger cases are left to scripts/check-conformance.
# The families with formats of their own.
_SPECIAL = "special_values"
_TFLITE = "tflite"


def _packed(message):
    return gzip.compress(message.SerializeToString(deterministic=True), mtime=0)


def _as_proto(case):
    proto = NameAttrList(name=case.name)
    attr = proto.attr
    attr["graph"].s = case.graph
    attr["feed_names"].list.s.extend(name.encode() for name in case.feeds)
    attr["feeds"].list.tensor.extend(map(tf.make_tensor_proto, case.feeds.values()))
    attr["fetches"].list.s.extend(name.encode() for name in case.fetches)
    attr["want"].list.tensor.extend(map(tf.make_tensor_proto, case.want or []))
    if case.inits:
        attr["inits"].list.s.extend(name.encode() for name in case.inits)
    if case.want_again is not None:
        attr["want_again"].list.tensor.extend(map(tf.make_tensor_proto, case.want_again))
    attr["mentions"].list.s.extend(word.encode() for word in case.mentions)
    attr["slack"].f = case.slack
    for shape in case.shapes or []:
        sizes = shape and [None if size == -1 else size for size in shape]
        attr["shapes"].list.shape.append(tf.TensorShape(sizes).as_proto())
    return proto


def _write_family(family, verbose):
    recorder = families.record(family, seed=0)
    protos = [_as_proto(case) for case in recorder.cases]
    small = [proto for proto in protos if len(_packed(proto)) <= MAX_CASE_BYTES]
    size = (FOLDER / f"{family}.pb.gz").write_bytes(_packed(AttrValue.ListValue(func=small)))
    _write_signatures(family, small)
    print(f"{family}: kept {len(small)} of {len(protos)} cases in {size >> 10} KiB")
    _list_dropped(recorder.dropped if verbose else [])


def _write_signatures(family, cases):
    names = set()
    for case in cases:
        graph = tf.compat.v1.GraphDef.FromString(case.attr["graph"].s)
        for nodes in [graph.node, *(function.node_def for function in graph.library.function)]:
            names.update(node.op for node in nodes)
    signatures = OpList(op=filter(None, map(op_def_registry.get, sorted(names))))
    for op in signatures.op:
        for part in [op, *op.input_arg, *op.output_arg, *op.attr]:
            part.ClearField("description")
        for argument in [*op.input_arg, *op.output_arg]:
            argument.ClearField("experimental_full_type")
        op.ClearField("summary")
    (FOLDER / "signatures" / f"{family}.pb.gz").write_bytes(_packed(signatures))


def _write_special_values(group, verbose):
    """Writes one group, or all if none is named."""
    used = set()
    for name in [group] if group else GROUPS:
        dropped = []
        sweeps = special_values.as_proto(special_values.sweeps(name, dropped), used)
        size = (FOLDER / _SPECIAL / f"{name}.pb.gz").write_bytes(_packed(sweeps))
        print(f"{_SPECIAL}/{name}: {len(sweeps.func)} sweeps in {size >> 10} KiB")
        _list_dropped(dropped if verbose else [])
    if not group:
        check_listed(used)


def _write_tflite():
    cases = tflite.as_proto()
    (FOLDER / _TFLITE).mkdir(exist_ok=True)
    size = (FOLDER / _TFLITE / "files.pb.gz").write_bytes(_packed(cases))
    print(f"{_TFLITE}: {len(cases.func)} files in {size >> 10} KiB")


def _list_dropped(reasons):
    for reason in reasons:
        print("  dropped", " ".join(reason.split())[:160])


def main():
    parser = argparse.ArgumentParser("record-conformance", description=__doc__.splitlines()[0])
    names = [*families.NAMES, _SPECIAL, _TFLITE]
    parser.add_argument("families", nargs="*", default=names, help=" ".join(names))
    parser.add_argument("--verbose", action="store_true", help="list what TensorFlow refused")
    args = parser.parse_args()
    (FOLDER / "signatures").mkdir(parents=True, exist_ok=True)
    for family in args.families:
        if family.partition("/")[0] == _SPECIAL:
            _write_special_values(family.partition("/")[2], args.verbose)
        elif family == _TFLITE:
            _write_tflite()
        else:
            _write_family(family, args.verbose)


if __name__ == "__main__":
    main()
