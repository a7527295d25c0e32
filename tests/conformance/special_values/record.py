"""Writes the sweeps into recorded/special_values/, for special_values_test.cc to replay.

A group's file is a gzipped AttrValue.ListValue with a NameAttrList for each sweep. That has an attr
for each field of Sweep, and a NameAttrList for each Trial.
"""

import functools

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue, NameAttrList
from tensorflow.core.framework.tensor_pb2 import TensorProto

from conformance.special_values import cases, differences, sweep


def sweeps(group, dropped):
    for call in cases.calls(group):
        try:
            yield call()
        except sweep.Unavailable as error:
            dropped.append(f"{call.args[:2]}: {error}")


def as_proto(recorded, used):
    """Adds to `used` the titles of the deliberate differences that apply."""
    protos = [_sweep_proto(differences.applied(one, used)) for one in recorded]
    return AttrValue.ListValue(func=protos)


def _sweep_proto(one):
    proto = NameAttrList(name=" ".join(one.name.split()))
    proto.attr["graph"].s = one.graph
    for field in ["fetches", "sources"]:
        proto.attr[field].list.s.extend(name.encode() for name in getattr(one, field))
    for trial in one.trials:
        attr = proto.attr["trials"].list.func.add(name=trial.label).attr
        for field in ["feeds", "want", "otherwise", "unspecified"]:
            for value in getattr(trial, field) or []:
                _write(value, attr[field].list.tensor.add())
    return proto


def _write(value, proto):
    if value.dtype.kind in "OS":
        return proto.CopyFrom(tf.make_tensor_proto(value.astype(object)))
    proto.MergeFromString(_header(value.dtype, value.shape))
    proto.tensor_content = value.tobytes()


@functools.cache
def _header(dtype, shape):
    dtype, shape = tf.as_dtype(dtype).as_datatype_enum, tf.TensorShape(shape).as_proto()
    return TensorProto(dtype=dtype, tensor_shape=shape).SerializeToString()
