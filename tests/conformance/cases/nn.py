"""Convolution, pooling, normalisation, activations, losses and 8-bit quantisation."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import f16, f32, f64, i32, i64, u8
from conformance.recorder import Feed

_PADDINGS = ["SAME", "VALID"]


def record(c):
    _convolutions(c)
    _pools(c)
    _norms(c)
    _activations(c)
    _channels_first(c)
    _quantised(c)


def _filter(c, shape, dtype=f32):
    return c.pick([Feed, np.asarray, np.asarray])(c.array(shape, dtype, -1, 1))


def _convolutions(c):
    kernels = [(1, 1), (3, 3), (5, 5), (2, 3), (1, 7)]
    for (kh, kw), (stride, rate), padding in product(
        kernels, [(1, 1), (2, 1), (1, 2), (3, 1)], _PADDINGS
    ):
        depth, out = c.pick([1, 3, 8, 19, 64]), c.pick([1, 5, 16, 37, 64])
        image = c.x([c.int(1, 2), c.int(14, 21), c.int(14, 21), depth])
        window = dict(strides=[1, stride, stride, 1], dilations=[1, rate, rate, 1], padding=padding)
        c.op("Conv2D", input=image, filter=_filter(c, [kh, kw, depth, out]), _slack=5, **window)
        if rate == 1:
            c.op(
                "DepthwiseConv2dNative",
                input=image,
                filter=_filter(c, [kh, kw, depth, c.pick([1, 1, 2])]),
                **window,
            )
    plain = dict(strides=[1, 1, 1, 1], padding="SAME")
    explicit = dict(
        strides=[1, 2, 2, 1], padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 3, 0, 0, 0]
    )
    c.op("Conv2D", input=c.x([1, 9, 8, 4]), filter=_filter(c, [3, 3, 4, 6]), **explicit)
    c.op(
        "DepthwiseConv2dNative",
        input=c.x([1, 9, 8, 4]),
        filter=_filter(c, [3, 3, 4, 1]),
        **explicit,
    )
    c.op(
        "Conv2D",
        input=c.x([1, 9, 8, 3]),
        filter=_filter(c, [2, 2, 3, 4]),
        strides=[1, 2, 3, 1],
        padding="SAME",
    )
    c.op(
        "Conv2D", input=c.x([2, 9, 8, 12]), filter=_filter(c, [3, 3, 4, 9]), **plain
    )  # Three groups.
    c.op("Conv2D", input=c.x([1, 2, 2, 3]), filter=_filter(c, [5, 5, 3, 2]), **plain)
    c.op("Conv2D", input=c.x([0, 4, 4, 3]), filter=_filter(c, [3, 3, 3, 2]), **plain)
    c.op(
        "Conv2D", input=c.x([1, 30, 29, 128]), filter=_filter(c, [3, 3, 128, 96]), _slack=5, **plain
    )
    for dtype in [f64, f16]:
        c.op(
            "Conv2D",
            input=c.x([1, 6, 6, 3], dtype),
            filter=_filter(c, [3, 3, 3, 4], dtype),
            _slack=8,
            **plain,
        )
    for stride, padding in product([1, 2], _PADDINGS):
        side = -(-(9 if padding == "SAME" else 7) // stride)
        c.op(
            "Conv2DBackpropInput",
            input_sizes=c.p([2, 9, 9, 5]),
            filter=_filter(c, [3, 3, 5, 7]),
            out_backprop=c.x([2, side, side, 7]),
            strides=[1, stride, stride, 1],
            padding=padding,
        )
        c.op(
            "Conv3D",
            input=c.x([1, 5, 6, 7, 3]),
            filter=_filter(c, [2, 3, 3, 3, 4]),
            strides=[1, stride, stride, stride, 1],
            padding=padding,
        )
    c.graph(
        "conv1d",
        lambda x: tf.nn.conv1d(x, c.array([3, 4, 6]), 1, "SAME", dilations=2),
        c.x([2, 17, 4]),
    )
    c.graph(
        "atrous_depthwise",
        lambda x: tf.nn.depthwise_conv2d(
            x, c.array([3, 3, 4, 1]), [1] * 4, "SAME", dilations=[2, 2]
        ),
        c.x([1, 9, 9, 4]),
    )
    c.bad("Conv2D", "Conv2D", input=c.x([1, 4, 4, 3]), filter=c.x([3, 3, 2, 4]), **plain)
    c.bad("Conv2D", "Conv2D", input=c.x([4, 4, 3]), filter=c.x([3, 3, 3, 4]), **plain)


def _pools(c):
    for op, (k, stride), padding in product(
        ["MaxPool", "AvgPool"], [(2, 2), (3, 2), (3, 1), (7, 1), (1, 2)], _PADDINGS
    ):
        image = c.x([c.int(1, 2), c.int(7, 12), c.int(7, 12), c.pick([1, 3, 35])], f32, -9, -1)
        c.op(
            op,
            **{"input" if op == "MaxPool" else "value": image},
            ksize=[1, k, k, 1],
            strides=[1, stride, stride, 1],
            padding=padding,
        )
    c.op(
        "MaxPoolV2",
        input=c.x([1, 6, 7, 3]),
        ksize=c.p([1, 2, 3, 1]),
        strides=c.p([1, 2, 1, 1]),
        padding="SAME",
    )
    c.op(
        "MaxPool",
        input=c.x([1, 6, 7, 3], u8),
        ksize=[1, 2, 2, 1],
        strides=[1, 2, 2, 1],
        padding="VALID",
    )
    for op, padding in product(["MaxPool3D", "AvgPool3D"], _PADDINGS):
        c.op(
            op,
            input=c.x([1, 5, 6, 7, 3]),
            ksize=[1, 2, 3, 2, 1],
            strides=[1, 2, 2, 2, 1],
            padding=padding,
        )


def _norms(c):
    for op, training in product(
        ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], [False, True]
    ):
        n = c.int(1, 20)
        c.op(
            op,
            x=c.x([2, 4, 5, n]),
            scale=_filter(c, [n]),
            offset=_filter(c, [n]),
            mean=_filter(c, [n]),
            variance=c.array([n], f32, 0.1, 2),
            epsilon=1e-3,
            is_training=training,
            _keep=3 if training else 1,
        )
    c.op("LRN", input=c.x([1, 3, 3, 11]), depth_radius=2, bias=1.5, alpha=0.1, beta=0.75)
    c.op("L2Loss", t=c.x([7, 9]))
    c.graph("moments", lambda x: tf.nn.moments(x, [-1]), c.x([5, 70], f32, 99, 101), slack=3)
    c.graph("l2_normalize", lambda x: tf.nn.l2_normalize(x, -1), c.x([5, 33]))


def _activations(c):
    for op, dtype in product(
        ["Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign", "LeakyRelu"], [f32, f64, f16]
    ):
        c.op(op, features=c.x([3, c.int(1, 50)], dtype, -12, 12))
    c.op("Softplus", features=c.feed([-200, -30, 0, 30, 200], f32))
    c.op("Relu", features=c.x([19], i32))
    for op, shape, dtype in product(
        ["Softmax", "LogSoftmax"], [[7], [4, 1], [2, 3, 1001]], [f32, f64]
    ):
        c.op(op, logits=c.x(shape, dtype, -30, 30))
    c.op("Softmax", logits=c.feed([[-np.inf, 0, 1], [-1e9, -1e9, -1e9]], f32))
    c.op(
        "SoftmaxCrossEntropyWithLogits",
        features=c.x([5, 11]),
        labels=Feed(np.eye(11, dtype=f32)[:5]),
    )
    c.op("SparseSoftmaxCrossEntropyWithLogits", features=c.x([5, 11]), labels=c.x([5], i64, 0, 10))
    c.op("InTopKV2", predictions=c.x([9, 6]), targets=c.x([9], i32, 0, 5), k=c.p(2))
    c.op("BiasAddV1", value=c.x([3, 4]), bias=c.x([4]))
    for approximate in [False, True]:
        c.graph("gelu", lambda x: tf.nn.gelu(x, approximate), c.x([4, 50]))
    c.graph("swish", lambda x: x * tf.sigmoid(x), c.x([4, 50]))
    c.graph(
        "leaky_either_way", lambda x: [tf.maximum(0.25 * x, x), tf.maximum(x, 0.25 * x)], c.x([40])
    )
    c.bad(
        "SparseSoftmaxCrossEntropyWithLogits", "11", features=c.x([1, 4]), labels=c.feed([11], i64)
    )


def _channels_first(c):
    """TensorFlow refuses most NCHW ops on a CPU, so the answers come from its NHWC ops."""
    weights, depthwise, stats = (
        c.array([3, 3, 4, 6]),
        c.array([3, 3, 4, 1]),
        [c.array([4], f32, 0.5, 2) for _ in range(4)],
    )

    def window(layout):
        return [1, 1, 2, 2] if layout == "NCHW" else [1, 2, 2, 1]

    raw = tf.raw_ops
    for label, layer in {
        "Conv2D": lambda x, f: raw.Conv2D(
            input=x, filter=weights, strides=window(f), padding="SAME", data_format=f
        ),
        "DepthwiseConv2dNative": lambda x, f: raw.DepthwiseConv2dNative(
            input=x, filter=depthwise, strides=window(f), padding="SAME", data_format=f
        ),
        "MaxPool": lambda x, f: raw.MaxPool(
            input=x, ksize=window(f), strides=window(f), padding="SAME", data_format=f
        ),
        "AvgPool": lambda x, f: raw.AvgPool(
            value=x, ksize=window(f), strides=window(f), padding="SAME", data_format=f
        ),
        "BiasAdd": lambda x, f: raw.BiasAdd(value=x, bias=stats[0], data_format=f),
        "FusedBatchNormV3": lambda x, f: raw.FusedBatchNormV3(
            x=x,
            scale=stats[0],
            offset=stats[1],
            mean=stats[2],
            variance=stats[3],
            is_training=False,
            data_format=f,
        )[0],
    }.items():
        image = c.array([2, 4, 7, 9])
        want = layer(tf.constant(image.transpose(0, 2, 3, 1)), "NHWC").numpy().transpose(0, 3, 1, 2)
        c.graph(label + "_NCHW", lambda x: layer(x, "NCHW"), Feed(image), want=[want])


def _quantised(c):
    for narrow in [False, True]:
        c.op("FakeQuantWithMinMaxArgs", inputs=c.x([50]), min=-2.1, max=2.4, narrow_range=narrow)
        c.op(
            "FakeQuantWithMinMaxVars",
            inputs=c.x([50]),
            min=c.p(-2.1, f32),
            max=c.p(2.4, f32),
            narrow_range=narrow,
        )
    c.op(
        "FakeQuantWithMinMaxVarsPerChannel",
        inputs=c.x([9, 3]),
        min=c.array([3], f32, -3, -1),
        max=c.array([3], f32, 1, 3),
    )
    for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:

        def weights():
            return tf.constant(c.array([40], u8, 0, 255), tf.quint8)

        c.graph(
            "Dequantize",
            lambda: tf.raw_ops.Dequantize(
                input=weights(), min_range=-1.3, max_range=2.2, mode=mode
            ),
        )
