"""Builds one op from a line in the notation of tests/cc_api/gradients/op_cases.h.

There are two more kinds of input: `p37` is trials.pairs_in_rows of that length, and `q37` is its
transpose. An input that the op takes as a variable starts from the fed value, and its final value
is a result.
"""

import re

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from conformance.dtypes import c64, f32, i32, i64
from conformance.recorder import ROOT
from conformance.special_values import trials

raw = tf.raw_ops


def builder(op, **attrs):
    return lambda *inputs: apply(op, inputs, **attrs)


def gradient_lines(group):
    """The (ops, arguments) whose gradients the C++ tests hold against finite differences."""
    cases = (ROOT / f"tests/cc_api/gradients/cases/{group}.inc").read_text()
    return re.findall(r'\{"([^"]*)", "([^"]*)"', cases)


def parse(op, arguments, dtype, rng):
    """Returns build(*placeholders), and the value for each placeholder."""
    op_def = op_def_registry.get(op)
    kinds = {attr.name: attr.type for attr in op_def.attr}
    words = [word.partition("=") for word in arguments.split()]
    attrs = {name: _attr(kinds[name], text) for name, _, text in words if text}
    inputs = [_input(word, dtype, rng) for word, _, text in words if not text]

    def build(*placeholders):
        fed = iter(placeholders)
        tensors = [next(fed) if is_fed else tf.constant(value) for value, is_fed in inputs]
        return apply(op, tensors, **attrs)

    return build, [value for value, is_fed in inputs if is_fed]


def apply(op, tensors, **attrs):
    """The results of an op whose inputs are given in one flat list."""
    op_def = op_def_registry.get(op)
    args = op_def.input_arg
    inferred = {name for a in args for name in (a.type_attr, a.number_attr, a.type_list_attr)}
    attrs = {attr.name: None for attr in op_def.attr if attr.name not in inferred} | attrs
    lists = [arg.name for arg in args if arg.number_attr or arg.type_list_attr]
    length = lists and (len(tensors) - len(args)) // len(lists) + 1
    rest, inputs, reads = iter(tensors), {}, []
    for arg in args:
        inputs[arg.name] = [next(rest) for _ in range(length)] if arg.name in lists else next(rest)
        if arg.is_ref or arg.type == tf.resource.as_datatype_enum:
            inputs[arg.name], read = _variable(inputs[arg.name], arg.is_ref)
            reads.append(read)
    if op.startswith("ResourceGather"):
        attrs["dtype"] = tensors[0].dtype
    results = tf.nest.flatten(op_def_library.apply_op(op, **inputs, **attrs))
    with tf.control_dependencies(results):
        finals = [read() for read in reads]
    return [t for t in results if tf.is_tensor(t) and not t.dtype._is_ref_dtype] + finals


def _variable(start, is_ref):
    """A variable that holds `start`, and a function that reads it."""
    if is_ref:
        variable = raw.VariableV2(shape=start.shape, dtype=start.dtype)
        ref = raw.Assign(ref=variable, value=start)
        return ref, lambda: raw.Identity(input=ref)
    handle = raw.VarHandleOp(dtype=start.dtype, shape=start.shape, shared_name=start.op.name)
    with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=start)]):
        handle = tf.identity(handle)
    tf.compat.v1.add_to_collection("variable_inputs", handle)
    return handle, lambda: raw.ReadVariableOp(resource=handle, dtype=start.dtype)


def _numbers(text, kind=float):
    return [kind(word) for word in text.split(",") if word]


def _attr(kind, text):
    if kind == "type":
        return tf.as_dtype({"float": "float32", "double": "float64"}.get(text, text))
    if kind == "list(float)":
        return _numbers(text)
    if kind == "list(string)":
        return text.split(",")
    if kind in ("list(int)", "shape"):
        return _numbers(text, int)
    return {"int": int, "float": float, "bool": "true".__eq__, "string": str}[kind](text)


def _input(word, dtype, rng):
    """The input's value, and whether it is fed."""
    letter, (dims, _, text) = word[0], word[1:].partition(":")
    shape, numbers = _numbers(dims, int), _numbers(text)
    if letter in "ilbk":
        is_vector = not dims and (len(numbers) != 1 or word.endswith(","))
        value = np.array(numbers).astype({"i": i32, "l": i64, "b": bool, "k": dtype}[letter])
        return value if is_vector else value.reshape(shape), False
    if letter in "pq":
        rows = trials.pairs_in_rows(shape[0], rng)
        return (rows if letter == "p" else rows.T).astype(dtype, order="C"), True
    if letter == "v":
        return np.reshape(numbers, shape).astype(dtype), True
    value = trials.ordinary_values(shape, *(numbers or [-1, 1]), rng)
    if letter == "c":
        value = value + 1j * trials.ordinary_values(shape, *(numbers or [-1, 1]), rng)
    return np.array(value, {"f": f32, "c": c64}.get(letter, dtype)), True
