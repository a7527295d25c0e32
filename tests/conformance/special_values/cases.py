"""What is swept. Each function yields calls that give a Sweep, or raise Unavailable."""

import importlib
import pkgutil
import re
from functools import partial

from conformance.dtypes import COMPLEX, FLOATS, c64, f16, f32, f64
from conformance.special_values import groups, notation, sweep

GROUPS = sorted(module.name for module in pkgutil.iter_modules(groups.__path__))


def calls(name):
    group = importlib.import_module(f"{groups.__name__}.{name}")
    yield from _elementwise(group)
    yield from _lines(group, notation.gradient_lines(name))
    yield from getattr(group, "calls", list)()


def _elementwise(group):
    for op, arity in group.ELEMENTWISE.items():
        for dtype in FLOATS + COMPLEX if arity < 3 else FLOATS:
            yield partial(sweep.of_elements, op, "", notation.builder(op), [dtype] * arity, False)
        for dtype in [f32, f64, c64] if arity < 3 else [f32]:
            yield partial(sweep.of_elements, op, "", notation.builder(op), [dtype] * arity, True)


def _line(op, arguments, dtype, gradient):
    whole, values = notation.parse(op, arguments, dtype, sweep.generator(op, arguments))
    # In TensorFlow, no gradient flows through a batch's statistics.
    outputs = 1 if gradient and re.fullmatch("FusedBatchNorm(V.)?", op) else None

    def build(*inputs):
        return whole(*inputs)[:outputs]

    if values[0].dtype != dtype and dtype != f32:
        raise sweep.Unavailable("the type is fixed")
    return sweep.of_tensors(op, arguments, build, values, gradient)


def _lines(group, gradient_lines):
    """Of the gradients' cases, an op gets its first two."""
    lines = [(op, arguments) for ops, arguments in group.LINES for op in ops.split()]
    shared = {}
    for ops, arguments in gradient_lines:
        for op in set(ops.split()) - set(group.ELEMENTWISE) - set(getattr(group, "NOT_SHARED", [])):
            shared.setdefault(op, []).append((op, arguments))
    lines += [line for op in sorted(shared) for line in shared[op][:2]]
    for op, arguments in lines:
        for dtype in [f32, f64, f16]:
            yield partial(_line, op, arguments, dtype, False)
        if op != "CropAndResize":  # TensorFlow's gradient crashes on a box of NaN.
            yield partial(_line, op, arguments, f32, True)
