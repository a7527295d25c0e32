"""Seeded random ops, which must give TensorFlow's very stream."""

import itertools

import numpy as np
import tensorflow as tf

from conformance.dtypes import ANY, FLOATS, f16, f32, f64, i32, i64, u32, u64


def record(c):
    for dtype, shape in [*itertools.product(FLOATS, [[7], [5, 21]]), (f32, []), (f32, [0, 3])]:
        for op in ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"]:
            c.op(op, shape=c.p(shape), dtype=dtype, **_attrs(c))
        for op in ["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"]:
            c.op(op, shape=c.p(shape, i64), seed=_seed(c), dtype=dtype)
            c.op(op + "V2", shape=c.p(shape), dtype=dtype, **_key_counter(c))
    _integers(c)
    _orders(c)
    for op in ["StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg"]:
        c.op(op, seed=c.feed([-5, 9], i32))
        c.op(op, seed=c.feed([2**40, -1], i64))
    c.op("StatelessRandomGetAlg")
    c.graph("dropout", lambda x: tf.nn.dropout(x, 0.4, seed=5), c.x([6, 9]))
    c.graph("stateless_normal", lambda seed: tf.random.stateless_normal([9], seed), _seed(c))

    c.bad("RandomUniform", "-2", shape=c.feed([3, -2], i32), dtype=f32)
    c.bad("StatelessRandomUniform", "seed", "[3]", shape=[2], seed=c.feed([1, 2, 3], i64))
    c.bad("RandomUniformInt", "5 and 5", shape=[2], minval=c.feed(5, i32), maxval=5)
    c.bad("StatelessRandomNormalV2", "alg", shape=[2], **{**_key_counter(c), "alg": c.feed(7, i32)})
    c.bad("Multinomial", "[2,0]", logits=c.x([2, 0]), num_samples=1)


def _attrs(c):
    return dict(seed=c.int(-999, 999), seed2=c.int(1, 2**40))


def _seed(c):
    return c.x([2], c.pick([i32, i64]), -999, 999)


def _key_counter(c):
    """The counter's low half overflows after three blocks."""
    counter = c.feed([2**64 - 3, c.int(0, 2**62)], u64)
    return dict(key=c.x([1], u64, 0, 2**62), counter=counter, alg=c.p(c.pick([1, 3])))


def _integers(c):
    for dtype in [i32, i64]:
        for low, high in [(-3, 90), (np.iinfo(dtype).min, np.iinfo(dtype).max)]:
            common = dict(shape=c.p([13]), minval=c.p(low, dtype), maxval=c.p(high, dtype))
            c.op("RandomUniformInt", **common, **_attrs(c))
            c.op("StatelessRandomUniformInt", seed=_seed(c), **common)
            c.op("StatelessRandomUniformIntV2", **common, **_key_counter(c))
    for dtype in [i32, i64, u32, u64]:
        c.op("StatelessRandomUniformFullIntV2", shape=c.p([7]), dtype=dtype, **_key_counter(c))


def _orders(c):
    for dtype, shape in [*itertools.product(ANY[:5], [[14], [9, 2]]), (f32, []), (f32, [1, 4])]:
        c.op("RandomShuffle", value=c.x(shape, dtype), **_attrs(c))
    for dtype, samples, output in [(f32, 5, i64), (f64, 2, i32), (f16, 8, i64), (f32, 0, i64)]:
        logits = c.array([3, 6], dtype)
        logits[1, 2] = -np.inf
        common = dict(logits=c.feed(logits), num_samples=c.p(samples), output_dtype=output)
        c.op("Multinomial", **common, **_attrs(c))
        c.op("StatelessMultinomial", seed=_seed(c), **common)
