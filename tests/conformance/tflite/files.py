"""Builds .tflite files operator by operator, since the converter writes only some forms of each."""

from dataclasses import dataclass, field
from typing import Any, Sequence

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

_TYPE_NAMES = {"bytes": "STRING", "object": "STRING"}


@dataclass(eq=False)
class Tensor:
    """An input if it has a value and is not a constant."""

    dtype: Any
    shape: Sequence[int] = ()
    value: Any = None
    scale: Any = None
    zero: Any = 0
    axis: int = 0
    is_constant: bool = False
    is_state: bool = False
    stored: bytes | None = None  # In place of the value's own bytes.
    fields: dict[str, Any] = field(default_factory=dict)  # More of the schema's.


@dataclass
class Operator:
    name: str  # A custom one if it has small letters.
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Any = None  # From `options`, or a custom operator's bytes.
    intermediates: Sequence[Tensor] = ()


@dataclass
class Subgraph:
    inputs: Sequence[Tensor]
    operators: Sequence[Operator]
    outputs: Sequence[Tensor]


def options(kind: str, **fields: Any) -> Any:
    return table(kind + "Options", **fields)


def table(kind: str, **fields: Any) -> Any:
    made = getattr(schema, kind + "T")()
    assert set(fields) <= set(vars(made)), fields
    vars(made).update(fields)
    return made


def _bytes_of(value: Any) -> bytes:
    if value.dtype.kind not in "OS":
        return bytes(value.tobytes())
    strings = list(value.flat)
    ends = 4 * (len(strings) + 2) + np.cumsum([0, *map(len, strings)])
    return bytes(np.int32([len(strings), *ends]).tobytes()) + b"".join(strings)


def _tensor(model: Any, tensor: Tensor, name: str) -> Any:
    kind = tensor.dtype if isinstance(tensor.dtype, str) else np.dtype(tensor.dtype).name
    kind = getattr(schema.TensorType, _TYPE_NAMES.get(kind, kind.upper()))
    made = table("Tensor", name=name, type=kind, shape=list(tensor.shape),
                 isVariable=tensor.is_state, **tensor.fields)
    if tensor.scale is not None:
        scales = np.ravel(tensor.scale)
        made.quantization = table(
            "QuantizationParameters", scale=scales.tolist(), quantizedDimension=tensor.axis,
            zeroPoint=np.broadcast_to(tensor.zero, scales.shape).tolist())
    if tensor.is_constant:
        made.buffer = len(model.buffers)
        data = np.frombuffer(tensor.stored or _bytes_of(tensor.value), np.uint8)
        model.buffers.append(table("Buffer", data=data))
    return made


def _operator(model: Any, op: Operator, index: Any, is_old: bool) -> Any:
    is_custom = not op.name.isupper()
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else op.name)
    model.operatorCodes.append(table(
        "OperatorCode", deprecatedBuiltinCode=min(code, 127), builtinCode=0 if is_old else code,
        customCode=op.name if is_custom else None, version=2 if op.name == "BROADCAST_TO" else 1))
    made = table("Operator", opcodeIndex=len(model.operatorCodes) - 1,
                 inputs=list(map(index, op.inputs)), outputs=list(map(index, op.outputs)),
                 intermediates=list(map(index, op.intermediates)) or None)
    kind = type(op.options).__name__[:-1]
    if is_custom:
        made.customOptions = np.frombuffer(op.options, np.uint8)
    elif hasattr(schema.BuiltinOptions, kind):
        made.builtinOptions = op.options
        made.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
    elif op.options:
        made.builtinOptions2 = op.options
        made.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
    return made


def _subgraph(model: Any, subgraph: Subgraph, is_old: bool) -> Any:
    indices: dict[Tensor, int] = {}

    def index(tensor: Tensor | None) -> int:
        return -1 if tensor is None else indices.setdefault(tensor, len(indices))

    made = table("SubGraph", inputs=list(map(index, subgraph.inputs)),
                 operators=[_operator(model, op, index, is_old) for op in subgraph.operators],
                 outputs=list(map(index, subgraph.outputs)))
    made.tensors = [_tensor(model, tensor, f"t;{i}:{i % 2}") for i, tensor in enumerate(indices)]
    return made


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def serialize(subgraphs: Sequence[Subgraph], is_old: bool = False, is_large: bool = False) -> bytes:
    """An old file has operator codes of one byte. A large one has its buffers at the end."""
    model = table("Model", version=3, buffers=[table("Buffer")], operatorCodes=[])
    model.subgraphs = [_subgraph(model, subgraph, is_old) for subgraph in subgraphs]
    if not is_large:
        return _packed(model)
    contents = [buffer.data.tobytes() for buffer in model.buffers[1:]]
    model.buffers[1:] = [table("Buffer", offset=1, size=len(data)) for data in contents]
    start, tail = len(_packed(model)), b""
    for buffer, data in zip(model.buffers[1:], contents):
        tail += bytes(-(start + len(tail)) % 16)
        buffer.offset = start + len(tail)
        tail += data
    return _packed(model) + tail
