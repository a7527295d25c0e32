"""Steps of each optimiser, on reference and resource variables."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import bf16, f16, f32, f64

_ADAM = dict(beta1_power=0.81, beta2_power=0.9, lr=0.1, beta1=0.9, beta2=0.95, epsilon=0.01)
_RMS_PROP = dict(lr=0.1, rho=0.8, momentum=0.5, epsilon=0.01)
# The op, its variables, its scalars, and an attr that is tried both ways.
_OPTIMIZERS = [
    ("GradientDescent", ["var"], dict(alpha=0.1), "use_locking"),
    ("Momentum", ["var", "accum"], dict(lr=0.1, momentum=0.9), "use_nesterov"),
    ("KerasMomentum", ["var", "accum"], dict(lr=0.1, momentum=0.9), "use_nesterov"),
    ("Adagrad", ["var", "accum"], dict(lr=0.1), "update_slots"),
    ("AdagradV2", ["var", "accum"], dict(lr=0.1, epsilon=0.2), "update_slots"),
    ("RMSProp", ["var", "ms", "mom"], _RMS_PROP, "use_locking"),
    ("CenteredRMSProp", ["var", "mg", "ms", "mom"], _RMS_PROP, "use_locking"),
    ("Adam", ["var", "m", "v"], _ADAM, "use_nesterov"),
]


def record(c):
    for (name, slots, scalars, attr), resource in itertools.product(_OPTIMIZERS, [False, True]):
        op = "Resource" * resource + "Apply" + name
        if not hasattr(tf.raw_ops, op):
            continue
        for dtype, shape, flag in [
            (f32, [3, 13], False), (f32, [3, 13], True), (f32, [], True), (f32, [0], True),
            (f64, [11], True), (f16, [5], False), (bf16, [5], True),
        ]:
            build = _steps(c, op, slots, shape, scalars, {attr: flag})
            c.graph(op, build, c.x(shape, dtype), steps=3, slack=3)
        build = _steps(c, op, slots, [4], scalars, {})
        c.graph(op, build, c.x([5]), steps=1, refused=True, mentions=["[4]", "[5]"])


def _steps(c, op, slots, shape, scalars, attrs):
    def build(gradient):
        dtype, resource = gradient.dtype.as_numpy_dtype, op.startswith("Resource")
        variables = [
            tf1.Variable(c.array(shape, dtype, *(0.1, 0.5) if slot == "mg" else (2, 3)),
                         use_resource=resource)
            for slot in slots
        ]
        inputs = {slot: v.handle if resource else v for slot, v in zip(slots, variables)}
        inputs.update({name: np.asarray(value, dtype) for name, value in scalars.items()})
        inputs["delta" if "alpha" in scalars else "grad"] = gradient
        tf1.add_to_collection("step", tf.group(getattr(tf.raw_ops, op)(**inputs, **attrs)))
        return [tf.identity(v) for v in variables]

    return build
