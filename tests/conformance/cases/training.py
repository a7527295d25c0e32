"""Backward ops, alone and in the graphs that tf.gradients writes."""

from itertools import product

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import FLOATS, c64, f16, f32, f64, i32, i64

_ONES, _TWOS = [1, 1, 1, 1], [1, 2, 2, 1]


def record(c):
    for part in [_elementwise, _arrays, _convolutions, _pooling, _normalisation, _fake_quant]:
        part(c)
    _mistakes(c)


def _backward(layer):
    return lambda *inputs: tf.gradients(tf.reduce_sum(tf.sin(layer(*inputs))), inputs)


def _elementwise(c):
    for dtype in FLOATS:
        g, x = c.x([3, 13], dtype), c.x([3, 13], dtype, -8, 8)
        for op in "ReluGrad Relu6Grad LeakyReluGrad SoftplusGrad SoftsignGrad".split():
            c.op(op, gradients=g, features=x, _slack=2)
        for op in ["EluGrad", "SeluGrad"]:
            c.op(op, gradients=g, outputs=c.x([3, 13], dtype, -1, 1), _slack=2)
    for op, dtype in product("Tanh Sigmoid Sqrt Rsqrt Inv Reciprocal".split(), [f32, f64, c64]):
        c.op(op + "Grad", y=c.x([37], dtype, 0.1, 1), dy=c.x([37], dtype))
    edges = c.feed([0, -0.0, 6, np.inf, -np.inf, 1e-30], f32)
    for op in ["ReluGrad", "Relu6Grad", "LeakyReluGrad"]:
        c.op(op, gradients=c.x([6]), features=edges)
    for dtype in [f32, f64]:
        c.op("Digamma", x=c.feed([0.01, 0.5, 1, 3.7, 20, 1e6, -0.5, -7.3, 0, -2], dtype))
        c.op("Polygamma", a=c.feed([[0], [1], [2], [5]], dtype), x=c.x([6], dtype, 0.1, 30))
    c.op("Polygamma", a=c.feed([[1], [2], [0.5]], f64), x=c.feed([-0.3, -20.6], f64))
    for name in "relu relu6 elu selu softplus softsign leaky_relu gelu tanh sigmoid".split():
        c.graph(name, _backward(getattr(tf.nn, name)), c.x([4, 20]), slack=3)


def _arrays(c):
    pairs = [([2, 3], [2, 3]), ([2, 1, 3], [4, 1]), ([], [1, 5]), ([1], [1]), ([1, 0], [1])]
    for (s0, s1), dtype in product(pairs, [i32, i64]):
        c.op("BroadcastGradientArgs", s0=c.p(s0, dtype), s1=c.p(s1, dtype))
    for axis in [1, -2]:
        shapes = [c.p([2, size, 4]) for size in [3, 0, 5]]
        c.op("ConcatOffset", concat_dim=c.p(axis), shape=shapes)
    for index in [np.s_[1:, ::-2], np.s_[2], np.s_[..., None, 1:3], np.s_[3:1], np.s_[-1, -1]]:
        c.graph("slice", _backward(lambda x: x[index]), c.x([4, 5], c.pick([f32, f64])))
    for mode, dtype in product(["REFLECT", "SYMMETRIC"], [f32, f64, i32, f16]):
        paddings = c.p([[1, 2], [0, 0], [3, 1]], c.pick([i32, i64]))
        c.op("MirrorPadGrad", input=c.x([6, 2, 8], dtype), paddings=paddings, mode=mode, _slack=4)
    for shape, layout in [([4, 6], "NHWC"), ([2, 3, 4, 20], "NHWC"), ([2, 3, 4, 5], "NCHW")]:
        c.op("BiasAddGrad", out_backprop=c.x(shape), data_format=layout)
    c.op("BiasAddGrad", out_backprop=c.x([0, 3]))


def _convolutions(c):
    paddings = ["SAME", "VALID", [[0, 0], [1, 0], [2, 3], [0, 0]]]
    channels = [(1, 8), (3, 5), (9, 3), (16, 17)]
    for strides, padding, (inputs, outputs) in product([_ONES, _TWOS], paddings, channels):
        image = c.x([c.int(1, 2), c.int(3, 5), c.int(3, 6), inputs], f32, -1, 1)
        weights = c.x([c.int(1, 3), c.int(1, 3), inputs, outputs], f32, -0.3, 0.3)
        layer = _backward(lambda x, w: tf.nn.conv2d(x, w, strides, padding))
        c.graph("conv", layer, image, weights, slack=10)
    for strides, padding, multiplier in product([_ONES, _TWOS], paddings[:2], [1, 2]):
        layer = _backward(lambda x, w: tf.nn.depthwise_conv2d(x, w, strides, padding))
        weights = c.x([3, 2, 11, multiplier], f32, -0.5, 0.5)
        c.graph("depthwise", layer, c.x([2, 4, 5, 11]), weights, slack=10)
    for stride, padding, dtype in product([1, 2], paddings[:2], [f32, f64]):
        layer = _backward(lambda x, w: tf.nn.conv3d(x, w, [1, stride, 1, stride, 1], padding))
        weights = c.x([2, 2, 3, 8, 2], dtype, -0.2, 0.2)
        c.graph("conv3d", layer, c.x([1, 3, 3, 4, 8], dtype), weights, slack=10)
    common = dict(filter_sizes=c.p([2, 2, 3, 4]), strides=_ONES, padding="SAME")
    for dtype, batch in [(f64, 2), (f16, 1), (f32, 0)]:
        image, gradient = c.x([batch, 3, 3, 3], dtype), c.x([batch, 3, 3, 4], dtype)
        c.op("Conv2DBackpropFilter", input=image, out_backprop=gradient, _slack=10, **common)


def _second_order(layer):
    return _backward(lambda x: _backward(layer)(x)[0])


def _pooling(c):
    for size, stride, padding in product([2, 3], [1, 2], ["SAME", "VALID"]):
        for pool in [tf.nn.max_pool2d, tf.nn.avg_pool2d]:
            image = c.x([2, 4, 5, c.pick([1, 3, 8, 11])], c.pick([f32, f32, f64]))
            c.graph("pool", _backward(lambda x: pool(x, size, stride, padding)), image, slack=3)
    ties = c.feed(c.array([1, 4, 4, 9], i32, 0, 2), f32)
    c.graph("ties", _backward(lambda x: tf.nn.max_pool2d(x, 2, 1, "SAME")), ties)
    pads = [[0, 0], [1, 0], [2, 1], [0, 0]]
    c.graph("explicit", _backward(lambda x: tf.nn.max_pool2d(x, 3, 2, pads)), c.x([1, 5, 5, 2]))
    layers = [
        (lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), [2, 5, 4, 3]),
        (lambda x: tf.raw_ops.MaxPoolV2(input=x, ksize=_TWOS, strides=_ONES, padding="VALID"),
         [1, 3, 4, 2]),
        (lambda x: tf.nn.max_pool3d(x, 2, [1, 2, 1], "SAME"), [1, 3, 4, 3, 2]),
        (lambda x: tf.nn.avg_pool3d(x, 2, [2, 1, 2], "SAME"), [1, 3, 4, 3, 2]),
    ]
    for (layer, shape), order in product(layers, [_backward, _second_order]):
        c.graph("pool", order(layer), c.x(shape), slack=10)


def _normalisation(c):
    for version, is_training in product(["", "V2", "V3"], [True, False]):
        def layer(x, scale, offset):
            mean, variance = c.array([19]), c.array([19], f32, 0.5, 2)
            return getattr(tf.raw_ops, "FusedBatchNorm" + version)(
                x=x, scale=scale, offset=offset, mean=mean, variance=variance,
                is_training=is_training,
            )[0]
        c.graph("batch_norm", _backward(layer), c.x([2, 3, 2, 19]), c.x([19]), c.x([19]), slack=10)
    c.graph(
        "channels_first",
        _backward(lambda x, s: tf1.nn.fused_batch_norm(x, s, s, data_format="NCHW")[0]),
        c.x([2, 3, 4, 5]), c.x([3]), slack=10,
    )
    for radius, beta in [(2, 0.75), (0, 1), (20, 0.5)]:
        layer = _backward(lambda x: tf.nn.lrn(x, radius, 1.5, 0.3, beta))
        c.graph("lrn", layer, c.x([1, 2, 3, 7]), slack=5)


def _fake_quant(c):
    both = dict(gradients=c.x([5, 4]), inputs=c.x([5, 4]))
    for (low, high), narrow in product([(-1.0, 2.0), (0.5, 2.0), (-2.0, -0.1)], [False, True]):
        both.update(num_bits=c.pick([2, 8]), narrow_range=narrow)
        c.op("FakeQuantWithMinMaxArgsGradient", min=low, max=high, **both)
        c.op("FakeQuantWithMinMaxVarsGradient", min=c.feed(low, f32), max=high, **both)
    c.op("FakeQuantWithMinMaxVarsGradient", min=0.0, max=0.0, **both)
    bounds = dict(min=c.feed([-1, 0, 0.5, -2], f32), max=c.feed([1, 0, 2, -1], f32))
    c.op("FakeQuantWithMinMaxVarsPerChannelGradient", **bounds, **both)


def _mistakes(c):
    image, wrong = c.x([1, 4, 4, 2]), c.x([1, 3, 4, 2])
    c.bad("ReluGrad", "[2,3]", "[3]", gradients=c.x([2, 3]), features=c.x([3]))
    c.bad("BroadcastGradientArgs", "[2,3]", "[4]", s0=c.feed([2, 3], i32), s1=c.feed([4], i32))
    shapes = [c.feed([2, 3], i32), c.feed([2, 4], i32)]
    c.bad("ConcatOffset", "[2,3]", "[2,4]", concat_dim=0, shape=shapes)
    c.bad("StridedSliceGrad", "[3]", "[2]", shape=[5], begin=[0], end=[2], strides=[1], dy=c.x([3]))
    c.bad("MirrorPadGrad", "[4]", input=c.x([4]), paddings=[[2, 1]], mode="REFLECT")
    c.bad("BiasAddGrad", "[4]", out_backprop=c.x([4]))
    window = dict(strides=_ONES, padding="SAME")
    c.bad(
        "Conv2DBackpropFilter", "[1,3,4,2]", "[1,4,4,2]",
        input=image, filter_sizes=[1, 1, 2, 2], out_backprop=wrong, **window,
    )
    window.update(ksize=_TWOS)
    c.bad("MaxPoolGrad", "[1,3,4,2]", orig_input=image, orig_output=image, grad=wrong, **window)
    c.bad("LRNGrad", "[1,3,4,2]", input_grads=wrong, input_image=image, output_image=image)
    c.bad(
        "FusedBatchNormGrad", "scale", "[3]",
        y_backprop=image, x=image, scale=c.x([3]), reserve_space_1=c.x([2]),
        reserve_space_2=c.x([2]),
    )
