"""Optimisers' steps on rows, the rarer optimisers, and writes to parts of variables."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import bf16, c128, f16, f32, f64, i32, i64, string

raw = tf.raw_ops

_ADAM = dict(beta1_power=0.81, lr=0.1, beta1=0.9, beta2=0.95, epsilon=0.01)
_RMS_PROP = dict(lr=0.1, rho=0.8, momentum=0.5, epsilon=0.01)
_PENALTIES = dict(l1=0.7, l2=0.3)
_FTRL = dict(lr=0.5, **_PENALTIES, lr_power=-0.5)
_FTRL_FORMS = [dict(multiply_linear_by_lr=True), dict(lr_power=-0.7), dict(lr_power=0, l1=0)]
# The rule, its slots, its scalars, and other scalars or attrs to try.
_DENSE_TOO = [
    ("Adadelta", "accum accum_update", dict(lr=0.5, rho=0.8, epsilon=0.01), []),
    ("AdaMax", "m v", _ADAM, []),
    ("AdamWithAmsgrad", "m v vhat", dict(_ADAM, beta2_power=0.9), []),
    ("AddSign", "m", dict(lr=0.1, alpha=1.5, sign_decay=0.7, beta=0.6), []),
    ("PowerSign", "m", dict(lr=0.1, logbase=1.5, sign_decay=0.7, beta=0.6), []),
    ("ProximalGradientDescent", "", dict(alpha=0.4, **_PENALTIES), [dict(l1=0), dict(l1=-1)]),
    ("ProximalAdagrad", "accum", dict(lr=0.6, **_PENALTIES), [dict(l1=0)]),
    ("AdagradDA", "gradient_accumulator gradient_squared_accumulator",
     dict(lr=0.6, **_PENALTIES, global_step=3), [dict(l1=0)]),
    ("Ftrl", "accum linear", _FTRL, _FTRL_FORMS),
    ("FtrlV2", "accum linear", dict(_FTRL, l2_shrinkage=0.2), _FTRL_FORMS),
]
_ON_ROWS = [
    ("Momentum", "accum", dict(lr=0.1, momentum=0.9), [dict(use_nesterov=True)]),
    ("KerasMomentum", "accum", dict(lr=0.1, momentum=0.9), [dict(use_nesterov=True)]),
    ("Adagrad", "accum", dict(lr=0.1), [dict(update_slots=False)]),
    ("AdagradV2", "accum", dict(lr=0.1, epsilon=0.2), [dict(update_slots=False)]),
    ("RMSProp", "ms mom", _RMS_PROP, []),
    ("CenteredRMSProp", "mg ms mom", _RMS_PROP, []),
]
_STARTS = dict(var=(-2, 2), m=(-2, 2), linear=(-2, 2), gradient_accumulator=(-2, 2), mg=(0.1, 0.5))


def record(c):
    for rule in _DENSE_TOO:
        _dense(c, *rule)
    for rule in _DENSE_TOO + _ON_ROWS:
        _on_rows(c, *rule)
    _mistakes(c)
    for resource in [False, True]:
        _slices(c, resource)
    _temporary(c)


def _ops(name):
    return [op for op in [name, "Resource" + name] if hasattr(raw, op)]


def _steps(c, op, slots, shape, scalars):
    def build(gradient, *indices):
        dtype, resource = gradient.dtype.as_numpy_dtype, op.startswith("Resource")
        variables = {
            slot: tf1.Variable(c.array(shape, dtype, *_STARTS.get(slot, (2, 3))),
                               use_resource=resource)
            for slot in ["var", *slots.split()]
        }
        inputs = {slot: v.handle if resource else v for slot, v in variables.items()}
        for name, value in scalars.items():
            is_plain = isinstance(value, bool) or name == "global_step"
            inputs[name] = value if is_plain else np.asarray(value, dtype)
        inputs["delta" if "Descent" in op and not indices else "grad"] = gradient
        inputs.update(zip(["indices"], indices))
        tf1.add_to_collection("step", tf.group(getattr(raw, op)(**inputs)))
        return [tf.identity(v) for v in variables.values()]

    return build


def _dense(c, name, slots, scalars, forms):
    ops = _ops("Apply" + name)
    trials = [(op, f32, [19], {}) for op in ops] + [(ops[-1], f32, [2, 5], form) for form in forms]
    trials += [(c.pick(ops), dtype, shape, {})
               for dtype, shape in [(f64, [9]), (f16, []), (bf16, [0])]]
    for op, dtype, shape, form in trials:
        c.graph(op, _steps(c, op, slots, shape, scalars | form), c.x(shape, dtype),
                steps=2, slack=3)


def _on_rows(c, name, slots, scalars, forms):
    if not (ops := _ops("SparseApply" + name)):
        return
    trials = [(op, f32, [4, 3], [3, 0, 3], {}) for op in ops]
    trials += [(ops[-1], f32, shape, [2, 1], form) for form in forms for shape in [[3], [3, 2]]]
    trials += [(c.pick(ops), f64, [3, 1, 2], [2], {}), (c.pick(ops), f32, [4], [1, 3, 1], {}),
               (c.pick(ops), f16, [3, 2], [0, 2], {}), (c.pick(ops), f32, [2, 2], [], {})]
    for op, dtype, shape, rows, form in trials:
        c.graph(op, _steps(c, op, slots, shape, scalars | form),
                c.x([len(rows), *shape[1:]], dtype), c.feed(rows, c.pick([i32, i64])),
                steps=2, slack=3)


def _mistakes(c):
    op = "ResourceSparseApplyFtrl"
    for gradient, rows, form, *mentions in [
        ([2, 3], [1, 4], {}, "indices[1] = 4", "[0, 4)"), ([2, 3], [-1, 0], {}, "= -1"),
        ([2, 2], [1, 2], {}, "[2,2]", "[4,3]"), ([3, 3], [1, 2], {}, "[3,3]", "[2]"),
        ([2, 3], [1, 2], dict(lr=-2), "lr", "-2"), ([2, 3], [1, 2], dict(lr_power=1), "lr_power"),
    ]:
        c.graph(op, _steps(c, op, "accum linear", [4, 3], _FTRL | form), c.x(gradient),
                c.feed(rows, i32), steps=1, refused=True, mentions=mentions)


def _write(c, label, resource, start, write, *feeds, **options):
    def build(*inputs):
        variable = tf1.Variable(start, use_resource=resource)
        tf1.add_to_collection("step", tf.group(write(variable, *inputs)))
        return tf.identity(variable)

    c.graph(label, build, *feeds, steps=1, **options)


def _slices(c, resource):
    def assign(place, shape, dtype=f32, **options):
        _write(c, "StridedSliceAssign", resource, c.array([4, 5], dtype),
               lambda v, value: v[place].assign(value), c.x(shape, dtype), **options)

    for place, shape, dtype in [
        (np.s_[1:4:2], [2, 5], f32), (np.s_[..., 2], [4], string),
        (np.s_[::-1, None, 3:0:-2], [2], i64),
        (np.s_[2, -1], [], c128), (np.s_[:], [1, 4, 1], bool), (np.s_[2:2], [0, 5], f16),
    ]:
        assign(place, shape, dtype)
    assign(np.s_[1:3], [3], refused=True, mentions=["[3]", "[2,5]"])
    _write(c, "StridedSliceAssign", resource, c.array([6]),
           lambda v, at, value: v[at:at + 2].assign(value), c.feed(3, i32), c.x([2]))
    for how, dtype in itertools.product(["Max", "Min"], [f32, i32]):
        def scatter(variable, indices, updates):
            op = getattr(raw, "Resource" * resource + "ScatterNd" + how)
            ref = variable.handle if resource else variable
            return op(ref=ref, indices=indices, updates=updates)

        _write(c, "ScatterNd" + how, resource, c.array([2, 3, 2], dtype), scatter,
               c.feed([[1, 2], [0, 0], [1, 2]], i32), c.x([3, 2], dtype))
    _write(c, "ScatterAdd", resource, c.array([3, 2], c128),
           lambda v, updates: tf1.scatter_add(v, [2, 2], updates), c.x([2, 2], c128))


def _temporary(c):
    def accumulate(*terms, declared):
        variable = raw.TemporaryVariable(shape=declared, dtype=f32, var_name="sum")
        start = raw.Assign(ref=variable, value=tf.zeros_like(terms[0]), validate_shape=False)
        with tf.control_dependencies([raw.AssignAdd(ref=start, value=term) for term in terms]):
            return raw.DestroyTemporaryVariable(ref=start, var_name="sum")

    for declared in [[2, 3], [0]]:
        c.graph("TemporaryVariable", lambda *terms: accumulate(*terms, declared=declared),
                c.x([2, 3]), c.x([2, 3]), c.x([2, 3]))
