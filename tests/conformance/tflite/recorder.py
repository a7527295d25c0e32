"""Makes the tensors of a case, and asks TensorFlow Lite for its answers."""

import dataclasses
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import NameAttrList

from conformance.tflite.files import Operator, Subgraph, Tensor, serialize

_KERNELS = tf.lite.experimental.OpResolverType
# The set of reference kernels lacks these, or gives answers that the other sets do not.
_NO_REFERENCE = """BATCH_MATMUL BROADCAST_TO CEIL CUMSUM ELU HASHTABLE_FIND
    LOCAL_RESPONSE_NORMALIZATION RFFT2D ROUND SEGMENT_SUM SUM""".split()


def const(value: Any, dtype: Any = np.int32, **more: Any) -> Tensor:
    """`value` may be a Tensor."""
    if isinstance(value, Tensor):
        return dataclasses.replace(value, is_constant=True, **more)
    return const(fed(value, dtype, **more))


def fed(value: Any, dtype: Any = np.int32, **more: Any) -> Tensor:
    value = np.array(value, dtype)
    return Tensor(dtype, value.shape, value, **more)


def like(tensor: Tensor, shape: Sequence[int] = ()) -> Tensor:
    """A result of the same type and scale."""
    return Tensor(tensor.dtype, shape, scale=tensor.scale, zero=tensor.zero)


class Recorder:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.cases: list[NameAttrList] = []

    def x(self, *shape: int, dtype: Any = np.float32, low: float = -2, high: float = 2) -> Tensor:
        """A random input. Floats are sixty-fourths, which compress well."""
        if np.dtype(dtype).kind == "f":
            return fed(np.round(self.random.uniform(low, high, shape) * 64) / 64, dtype)
        return fed(self.random.integers(0 if dtype is bool else low, high, shape), dtype)

    def q(self, *shape: int, dtype: Any = np.int8, scale: Any = None, zero: Any = None,
          axis: int = 0) -> Tensor:
        """A random quantised input, by default from about -2 to 2."""
        limits = np.iinfo(dtype)
        made = self.x(*shape, dtype=dtype, low=limits.min + 1, high=limits.max)
        if zero is None:
            zero = {np.int8: -5, np.uint8: 120}.get(dtype, 0)
        scale = 4 / (limits.max - limits.min) if scale is None else scale
        return dataclasses.replace(made, scale=scale, zero=zero, axis=axis)

    def op(self, name: str, inputs: Sequence[Tensor | None], outputs: Any = None,
           options: Any = None, intermediates: Sequence[Tensor] = (), **more: Any) -> None:
        """One operator. An output may be just a type, and by default is like the first input."""
        given = [tensor for tensor in inputs if tensor]
        outputs = outputs if isinstance(outputs, list) else [outputs or like(given[0])]
        outputs = [one if isinstance(one, Tensor) else Tensor(one) for one in outputs]
        self.graph([Operator(name, inputs, outputs, options, intermediates)], outputs, **more)

    def graph(self, operators: Sequence[Operator], outputs: Sequence[Tensor],
              called: Sequence[Subgraph] = (), is_old: bool = False, is_large: bool = False,
              **more: Any) -> None:
        used = dict.fromkeys(tensor for op in operators for tensor in op.inputs if tensor)
        inputs = [one for one in used if one.value is not None and not one.is_constant]
        file = serialize([Subgraph(inputs, operators, outputs), *called], is_old, is_large)
        self.file(operators[-1].name, file, [one.value for one in inputs], **more)

    def file(self, label: str, file: bytes, feeds: Sequence[Any], steps: int = 1,
             within: float = 0, kernels: str | None = None, leaves_gaps: bool = False) -> None:
        """A quantised output may be off by `steps`, and a float by `within` beyond the usual.

        With `leaves_gaps`, the outputs are cleared first, since parts of them are never written.
        """
        usual = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if label in _NO_REFERENCE else "BUILTIN_REF"
        interpreter = tf.lite.Interpreter(
            model_content=file, experimental_op_resolver_type=_KERNELS[kernels or usual])
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        for detail, value in zip(inputs, feeds):
            interpreter.resize_tensor_input(detail["index"], value.shape, strict=True)
        interpreter.allocate_tensors()
        case = NameAttrList(name=f"{label}/{len(self.cases)}")
        attr = case.attr
        for key in ["want", "want_again"]:
            for detail, value in zip(inputs, feeds):
                interpreter.set_tensor(detail["index"], value)
            for detail in outputs if leaves_gaps else []:
                interpreter.tensor(detail["index"])().fill(0)
            interpreter.invoke()
            attr[key].list.tensor.extend(
                _proto(interpreter.get_tensor(detail["index"])) for detail in outputs)
        if attr["want"] == attr["want_again"]:
            del attr["want_again"]
        attr["file"].s = file
        attr["feed_names"].list.s.extend(detail["name"].encode() for detail in inputs)
        attr["feeds"].list.tensor.extend(map(_proto, feeds))
        attr["fetches"].list.s.extend(detail["name"].encode() for detail in outputs)
        attr["within"].list.f.extend(
            steps if detail["quantization"][0] else within for detail in outputs)
        self.cases.append(case)


def _proto(value: Any) -> Any:
    return tf.make_tensor_proto(value.astype(object) if value.dtype.kind == "S" else value)
