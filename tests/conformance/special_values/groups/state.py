"""The rarer optimisers, steps on rows, and writes to parts of variables."""

from functools import partial

import numpy as np

from conformance.dtypes import f32
from conformance.special_values import differences, notation, sweep

ELEMENTWISE = {}
LINES = []

_ROWS = "x1,2 i:0,"
# The inputs of each rule, where G is the gradient.
_RULES = {
    "Adadelta": "x1,2 x1,2:1,2 x1,2:1,2 k:0.125 k:0.75 k:0.25 G",
    "AdagradDA": "x1,2 x1,2 x1,2:1,2 G k:0.125 k:0.125 k:0.5 l:2",
    "Ftrl": "x1,2 x1,2:1,2 x1,2 G k:0.125 k:0.125 k:0.5 k:-0.5",
    "FtrlV2": "x1,2 x1,2:1,2 x1,2 G k:0.125 k:0.125 k:0.5 k:0.25 k:-0.5",
    "ProximalAdagrad": "x1,2 x1,2:1,2 k:0.125 k:0.25 k:0.5 G",
    "ProximalGradientDescent": "x1,2 k:0.125 k:0.25 k:0.5 G",
}
_DENSE = {
    "AdaMax": "x1,2 x1,2 x1,2:1,2 k:0.5 k:0.125 k:0.5 k:0.75 k:0.25 G",
    "AddSign": "x1,2 x1,2 k:0.125 k:1.5 k:0.5 k:0.75 G",
    "PowerSign": "x1,2 x1,2 k:0.125 k:1.5 k:0.5 k:0.75 G",
}
_SPARSE = {
    "Adagrad": "x1,2 x1,2:1,2 k:0.125 G",
    "AdagradV2": "x1,2 x1,2:1,2 k:0.125 k:0.25 G",
    "Momentum": "x1,2 x1,2 k:0.125 G k:0.5",
    "RMSProp": "x1,2 x1,2:1,2 x1,2 k:0.125 k:0.75 k:0.5 k:0.25 G",
    "CenteredRMSProp": "x1,2 x1,2:0,0.5 x1,2:1,2 x1,2 k:0.125 k:0.75 k:0.5 k:0.25 G",
}

_TWINS = [
    *[(f"Apply{rule} ResourceApply{rule}", inputs.replace("G", "x1,2"))
      for rule, inputs in (_RULES | _DENSE).items()],
    *[(f"SparseApply{rule} ResourceSparseApply{rule}", inputs.replace("G", _ROWS))
      for rule, inputs in (_RULES | _SPARSE).items()],
    ("ResourceSparseApplyKerasMomentum", _SPARSE["Momentum"].replace("G", _ROWS)),
    ("ResourceApplyAdamWithAmsgrad",
     "x2 x2 x2:1,2 x2:1,2 k:0.5 k:0.75 k:0.125 k:0.5 k:0.75 k:0.25 x2"),
    ("ScatterNdMax ResourceScatterNdMax", "x2,2 i1,1:1 x1,2"),
    ("ScatterNdMin ResourceScatterNdMin", "x2,2 i1,1:1 x1,2"),
    ("StridedSliceAssign ResourceStridedSliceAssign", "x3 i:1, i:3, i:1, x2"),
]


def calls():
    """An op on references and its twin on resources share a sweep, which keeps the file small."""
    return [partial(_twins, ops.split(), arguments) for ops, arguments in _TWINS]


def _twins(ops, arguments):
    parsed = [notation.parse(op, arguments, f32, sweep.generator(ops[0])) for op in ops]

    def build(*inputs):
        return [result for one, _ in parsed for result in one(*inputs)]

    return sweep.of_tensors(ops[0], arguments, build, parsed[0][1], False)


@differences.differs("Steps on rows", "SparseApply((Centered)?RMSProp|Ftrl(V2)?)")
def _as_the_dense_step(sweep, trial):
    spoiled = ~np.isfinite(trial.feeds).all(0)
    differences.free_all(trial, spoiled)
    for k, y in enumerate(trial.want):
        differences.allow(trial, k, y == 0, -y)
