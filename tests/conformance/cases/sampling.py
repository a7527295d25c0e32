"""Generators, candidate samplers, and distributions with parameters."""

import itertools

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import FLOATS, f16, f32, f64, i32, i64, string, u32, u64

raw = tf.raw_ops

# TensorFlow no longer builds this op.
_FIRST_POISSON = """
node { name: "shape" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "rate" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "counts" op: "RandomPoisson" input: "shape" input: "rate"
       attr { key: "S" value { type: DT_INT32 } } attr { key: "dtype" value { type: DT_FLOAT } } }
"""


def record(c):
    for part in [_stateless, _generators, _distributions, _candidates]:
        part(c)


def _seed(c):
    return c.x([2], c.pick([i32, i64]), 0, 999)


def _key_counter(c):
    return dict(key=c.x([1], u64, 0, 1e15), counter=c.x([2], u64, 0, 1e15), alg=c.pick([1, 3]))


def _stateless(c):
    for dtype in [i32, i64, u32, u64]:
        c.op("StatelessRandomUniformFullInt", shape=c.p([2, 5]), seed=_seed(c), dtype=dtype)
        c.graph("NonDeterministicInts",
                lambda: tf.size(tf.unique(tf.cast(raw.NonDeterministicInts(
                    shape=[4], dtype=dtype), i64))[0]))
    for shape, dtype in [([23], f32), ([5, 3], string), ([], i32), ([1, 4], f64), ([0, 2], i64)]:
        c.op("StatelessShuffle", value=c.x(shape, dtype), **_key_counter(c))
    c.bad("StatelessShuffle", "key", "[2]", value=c.x([3]),
          **{**_key_counter(c), "key": c.x([2], u64)})


def _with_state(c, label, draw, state=None, **options):
    """Gives the result of `draw`, which takes a variable, and the variable's value afterwards."""
    def build():
        start = c.array([3], i64, -1e18, 1e18) if state is None else state
        variable = tf1.Variable(start, use_resource=True)
        results = tf.nest.flatten(draw(variable))
        with tf.control_dependencies(results):
            return [*filter(tf.is_tensor, results), variable.read_value()]

    c.graph(label, build, **options)


def _generators(c):
    def op(name, state=None, options={}, **arguments):
        _with_state(c, name, lambda v: getattr(raw, name)(resource=v.handle, **arguments), state,
                    **options)

    for name in ["StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"]:
        for dtype in FLOATS:
            op(name, algorithm=1, shape=[3, 3], dtype=dtype)
    _with_state(c, "empty", lambda v: [
        raw.StatefulUniform(resource=v.handle, algorithm=1, shape=s) for s in [[0, 3], [2]]])
    for dtype in [i32, i64]:
        op("StatefulUniformInt", algorithm=1, shape=[7], minval=dtype(-5), maxval=dtype(900))
    for dtype in [i32, i64, u32, u64]:
        op("StatefulUniformFullInt", algorithm=1, shape=[5], dtype=dtype)
    op("RngReadAndSkip", np.array([-100, 6, 7], i64), alg=1, delta=u64(3))
    op("RngSkip", algorithm=1, delta=11)
    op("StatefulUniform", np.zeros([2], i64), dict(refused=True, mentions=["[2]"]),
       algorithm=1, shape=[3])

    def everything(variable):
        generator, results = tf.random.Generator(state=variable, alg="philox"), []
        for draw in [
            lambda: generator.normal([5], 1, 2), lambda: generator.uniform([4], 0, 9, i32),
            lambda: generator.binomial([5, 2], [3., 4.], [1., 0.]),
            lambda: generator.truncated_normal([6]),
            lambda: generator.uniform_full_int([2]), lambda: generator.make_seeds(2),
        ]:
            with tf.control_dependencies(results):
                results.append(draw())
        return results

    _with_state(c, "Generator", everything)


def _distributions(c):
    """The numbers are not TensorFlow's, so the cases give their shapes and rounded means."""
    def means(name, unit, *feeds, axis=0, **arguments):
        def build(*inputs):
            bound = {k: inputs[0] if v is ... else v for k, v in arguments.items()}
            samples = getattr(raw, name)(**bound)
            return tf.shape(samples), tf.round(tf.reduce_mean(tf.cast(samples, f64), axis) / unit)

        c.graph(name, build, *feeds, declared="static")

    many, seed = 3000, dict(seed=[1, 2])
    philox = dict(key=[u64(5)], counter=[u64(1), u64(2)], alg=1)
    for dtype in [f16, f32, f64]:
        alphas = c.feed([[0.5, 1], [3, 7]], dtype)
        means("RandomGamma", 0.5, alphas, shape=[many], alpha=..., seed=1)
        means("StatelessRandomGammaV2", 0.5, alphas, shape=[many, 2, 2], alpha=..., **seed)
        means("StatelessRandomGammaV3", 0.5, alphas, shape=[many, 2, 2], alpha=..., **philox)
        bounds = dict(minvals=np.array([-1, 14], dtype), maxvals=dtype(30))
        means("StatelessParameterizedTruncatedNormal", 1, c.feed([5, 9], dtype), shape=[many, 2],
              means=..., stddevs=dtype(1), **bounds, **seed)
        means("ParameterizedTruncatedNormal", 1, c.feed([5, 9], dtype), axis=1, shape=[2, many],
              means=..., stdevs=np.ones([1], dtype), **bounds, seed=1)
    for given, dtype in [(f32, i32), (i32, f16), (f64, i64), (i64, f64), (f16, f32)]:
        rates = c.feed([0, 2, 40], given)
        means("RandomPoissonV2", 2, rates, shape=[many], rate=..., dtype=dtype, seed=1)
        means("StatelessRandomPoisson", 2, rates, shape=[many, 3], lam=..., dtype=dtype, **seed)
    for given, dtype in [(f32, i32), (f64, f64), (f16, i64)]:
        means("StatelessRandomBinomial", 1, c.feed([[8], [60]], given), shape=[many, 2, 4],
              counts=..., probs=np.array([0, 0.25, 0.75, 1], given), dtype=dtype, **seed)
    c.text("RandomPoisson", _FIRST_POISSON, ["counts:0"], [np.zeros([3, 2], f32)],
           shape=np.array([3], i32), rate=np.zeros([2], f32))
    c.op("RandomGamma", shape=c.p([0, 2]), alpha=c.x([3], f32, 1, 2))
    c.op("RandomPoissonV2", shape=c.p([2]), rate=c.feed([0, -1], f32))
    c.bad("StatelessRandomGammaV2", "[2,3]", "[2]", shape=[2, 3], alpha=c.x([2], f32, 1, 2), **seed)
    normal = dict(shape=[3, 2], means=0., stdevs=1., minvals=-1., maxvals=1.)
    for change, *mentions in [
        (dict(stdevs=c.feed(-2, f32)), "deviation", "-2"),
        (dict(minvals=c.feed(4, f32)), "4 and 1"),
        (dict(means=c.x([2])), "1 or 3", "got 2"),
    ]:
        c.bad("ParameterizedTruncatedNormal", *mentions, **{**normal, **change})


def _candidates(c):
    def common(limit, **more):
        return dict(true_classes=c.x([3, 2], i64, 0, limit - 1), num_true=2, num_sampled=6,
                    seed=c.int(1, 99), seed2=c.int(0, 99)) | more

    for unique in [False, True]:
        for kind, size in itertools.product(["Uniform", "LogUniform"], [6, 8, 1000, 10**12]):
            c.op(kind + "CandidateSampler", range_max=size, **common(size, unique=unique))
        c.op("AllCandidateSampler", **common(6, unique=unique))
        for size, more in [
            (20, {}), (23, dict(num_reserved_ids=3, distortion=0.75)),
            (12, dict(num_reserved_ids=4, num_shards=2, shard=1)),
        ]:
            c.op("FixedUnigramCandidateSampler", range_max=size,
                 unigrams=c.array([20], f32, 0, 50).tolist(), **common(size, unique=unique), **more)
    for classes, candidates in [([4, 2], [7]), ([0, 2], [3]), ([3, 2], [0])]:
        c.op("ComputeAccidentalHits", true_classes=c.x(classes, i64, 0, 5),
             sampled_candidates=c.x(candidates, i64, 0, 5), num_true=2)
    c.bad("UniformCandidateSampler", "6 distinct", "of 5", range_max=5, **common(5, unique=True))
    c.bad("UniformCandidateSampler", "num_true", "[3,2]", range_max=9,
          **common(5, unique=True, num_true=3))
    c.bad("FixedUnigramCandidateSampler", "range_max is 9", "2 weights", range_max=9,
          unigrams=[1, 2], **common(2, unique=False))

    def sampled_loss(weights, inputs, labels):
        return tf.nn.sampled_softmax_loss(weights, tf.zeros([12]), labels, inputs, 5, 12, seed=3)

    c.graph("sampled_softmax", sampled_loss, c.x([12, 4]), c.x([3, 4]), c.x([3, 1], i64, 0, 4),
            declared="static")
