"""The ops that quantise, and those that compute on codes with a range.

A code that is off by one grows from layer to layer, so codes and ranges are compared bit for bit.
"""

import inspect
from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import bf16, f32, f64, i8, i16, i32, u8, u16

raw = tf.raw_ops

_STORED = {tf.quint8: u8, tf.qint8: i8, tf.quint16: u16, tf.qint16: i16, tf.qint32: i32}
_CODES = {np.dtype(stored): code for code, stored in _STORED.items()}
_MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]


def record(c):
    _quantizing(c)
    _simulating(c)
    _products(c)
    _arithmetic(c)
    _requantizing(c)
    _pooling(c)
    _moving(c)
    _norms(c)
    _network(c)
    _large(c)


def _codes(c, shape, stored=u8):
    return c.x(shape, stored, np.iinfo(stored).min, np.iinfo(stored).max)


def _range(c):
    return c.x([], f32, -4, -0.5), c.x([], f32, 0.5, 8)


def _as_codes(x):
    return tf.bitcast(x, _CODES[np.dtype(x.dtype.as_numpy_dtype)]) if x.dtype.is_integer else x


def _bits(results):
    return [tf.bitcast(y, _STORED.get(y.dtype, i32)) for y in tf.nest.flatten(results)]


def _apply(op, inputs, **attrs):
    """The op's results for inputs in the order of its signature."""
    function = getattr(raw, op)
    return function(**dict(zip(inspect.signature(function).parameters, inputs)), **attrs)


def _exact(c, op, *feeds, mentions=(), **attrs):
    """Integer feeds stand for codes. With `mentions`, the op must refuse them."""
    feeds = [x if hasattr(x, "value") else c.feed(x, f32) for x in feeds]
    c.graph(op, lambda *xs: _bits(_apply(op, map(_as_codes, xs), **attrs)), *feeds,
            refused=bool(mentions), mentions=mentions)


def _quantizing(c):
    for (code, stored), mode in product(_STORED.items(), _MODES):
        # TensorFlow turns a code past the greatest qint32 into the least.
        reach = 0.4 if code == tf.qint32 and mode != "MIN_FIRST" else 9
        _exact(c, "QuantizeV2", c.x([37], f32, -9, reach), *_range(c), T=code, mode=mode)
        _exact(c, "Dequantize", _codes(c, [37], stored), *_range(c), mode=mode)
    halves = c.feed(np.arange(-9, 10) / 2, f32)
    for mode, code in product(_MODES, [tf.quint8, tf.qint8]):
        _exact(c, "QuantizeV2", halves, -128, 127, T=code, mode=mode)
        for low, high in [(0, 0), (1, 3), (-3, -1), (5, 5.001)]:
            _exact(c, "QuantizeV2", c.x([5]), low, high, T=code, mode=mode)
    _exact(c, "QuantizeV2", halves, -127, 127, T=tf.qint8, mode="SCALED", narrow_range=True,
           round_mode="HALF_TO_EVEN")
    _exact(c, "QuantizeV2", c.x([9]), 0, 0.1, T=tf.quint8, ensure_minimum_range=2)
    _exact(c, "QuantizeV2", c.x([9]), -1, 2, T=tf.quint8, mode="SCALED", narrow_range=True)
    _exact(c, "QuantizeV2", c.x([0, 3]), -1, 2, T=tf.quint8)
    for (shape, axis), mode in product([([50, 3], 1), ([2, 3, 5], 1), ([2, 70], 0)], _MODES[::2]):
        ends = c.x([shape[axis]], f32, -4, -1), c.x([shape[axis]], f32, 1, 4)
        attrs = dict(mode=mode, axis=axis, narrow_range=True)
        _exact(c, "QuantizeV2", c.x(shape), *ends, T=tf.qint8, **attrs)
        _exact(c, "Dequantize", _codes(c, shape, i8), *ends, **attrs)
    c.graph("Dequantize", lambda x: _apply("Dequantize", [_as_codes(x), -1, 2], dtype=bf16),
            _codes(c, [9], u16))
    _exact(c, "QuantizeV2", c.x([3]), 2, 1, T=tf.quint8, mentions=["2 and 1"])
    _exact(c, "QuantizeV2", c.x([3]), [1, 2], 3, T=tf.quint8, mentions=["[2]"])
    _exact(c, "QuantizeV2", c.x([3]), 0, 1, T=tf.quint8, round_mode="HALF_TO_EVEN",
           mentions=["SCALED"])


def _simulating(c):
    forms = [([19], -1), ([50, 3], 1), ([2, 3, 4], 1), ([2, 70], 0)]
    for (shape, axis), given, signed in product(forms, [False, True], [False, True]):
        dtype, ends = c.pick([f32, f32, f64]), [] if axis < 0 else [shape[axis]]
        inputs = dict(input=c.x(shape, dtype), input_min=c.x(ends, dtype, -2, -1),
                      input_max=c.x(ends, dtype, 1, 2), axis=axis)
        attrs = dict(range_given=given, signed_input=signed, narrow_range=c.pick([False, True]))
        if axis < 0 or not given:  # TensorFlow takes given ranges of slices only in V3.
            version = c.pick(["V2", "V4"])
            c.op("QuantizeAndDequantize" + version, num_bits=c.int(2, 8), **inputs, **attrs)
        if given:
            c.op("QuantizeAndDequantizeV3", num_bits=c.p(c.int(2, 8)), **inputs, **attrs)
        if given and signed:
            c.op("QuantizeAndDequantizeV4Grad", gradients=c.x(shape, dtype), **inputs)
    for mode, bits in product(["HALF_UP", "HALF_TO_EVEN"], [1, 4, 61]):
        c.op("QuantizeAndDequantizeV2", input=c.feed(np.arange(-19, 19) / 2, f32), input_min=-8,
             input_max=7, num_bits=bits, range_given=True, round_mode=mode)
    for x in [np.zeros(4, f32), np.zeros([0, 2], f32), f32(1.5)]:
        c.op("QuantizeAndDequantizeV2", input=c.feed(x), input_min=0, input_max=0)
    c.bad("QuantizeAndDequantizeV2", "2 and 1", input=c.x([3]), input_min=2, input_max=1,
          range_given=True)
    c.bad("QuantizeAndDequantizeV3", "62", input=c.x([3]), input_min=0, input_max=1,
          num_bits=c.feed(62, i32))
    # TensorFlow refuses the first version in a new graph. The second has the same kernel.
    x = c.array([9])
    for given in [False, True]:
        want = raw.QuantizeAndDequantizeV2(input=x, num_bits=4, range_given=given, input_min=-1,
                                           input_max=2)
        c.text("QuantizeAndDequantize", f"""
            node {{ name: "x" op: "Placeholder"
                    attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
            node {{ name: "y" op: "QuantizeAndDequantize" input: "x"
                    attr {{ key: "T" value {{ type: DT_FLOAT }} }}
                    attr {{ key: "num_bits" value {{ i: 4 }} }}
                    attr {{ key: "range_given" value {{ b: {str(given).lower()} }} }}
                    attr {{ key: "input_min" value {{ f: -1 }} }}
                    attr {{ key: "input_max" value {{ f: 2 }} }} }}
        """, ["y:0"], [want.numpy()], x=x)


def _with_weights(c, op, x, shape, ranges=None, **attrs):
    """The weights are constant or fed."""
    weights, ranges = _codes(c, shape), ranges or [*_range(c), *_range(c)]
    if c.pick([False, True]):
        return _exact(c, op, x, weights, *ranges, **attrs)
    constant = weights.value
    c.graph(op, lambda x, *ends: _bits(
        _apply(op, [_as_codes(x), tf.constant(constant, tf.quint8), *ends], **attrs)), x, *ranges)


def _products(c):
    def ends(*values):
        return [c.feed(value, f32) for value in values]

    for (m, k, n), turn_a, turn_b in product([(1, 3, 5), (7, 18, 19)], *[[False, True]] * 2):
        _with_weights(c, "QuantizedMatMul", _codes(c, [k, m] if turn_a else [m, k]),
                      [n, k] if turn_b else [k, n], transpose_a=turn_a, transpose_b=turn_b)
    for m, k, n in [(2, 5, 150), (1, 2100, 1)]:
        _with_weights(c, "QuantizedMatMul", _codes(c, [m, k]), [k, n])
    for ranges in [ends(1, 3, -5, -2), ends(0, 6, -1.28, 1.27)]:
        _with_weights(c, "QuantizedMatMul", _codes(c, [3, 4]), [4, 5], ranges)
    _exact(c, "QuantizedMatMul", _codes(c, [2, 3]), _codes(c, [4, 5]), 0, 1, 0, 1,
           mentions=["[2,3]", "[4,5]"])
    _exact(c, "QuantizedMatMul", _codes(c, [2, 3]), _codes(c, [3, 5]), 0, 1, 2, 2,
           mentions=["2 and 2"])
    for (image, size, stride), padding in product(
        [([2, 4, 5, 3], 3, 1), ([1, 7, 6, 5], 3, 2), ([1, 3, 2, 9], 1, 1), ([1, 9, 6, 2], 1, 3),
         ([1, 14, 10, 1], 3, 4), ([1, 5, 1, 70], 1, 2)], ["SAME", "VALID"],
    ):
        _with_weights(c, "QuantizedConv2D", _codes(c, image), [size, size, image[3], c.int(1, 7)],
                      strides=[1, stride, stride, 1], padding=padding)
    same = dict(strides=[1, 1, 1, 1], padding="SAME")
    for ranges in [ends(1, 3, -1, 2), ends(0, 6, 0.5, 1), ends(0, 0, -1, 1)]:
        _with_weights(c, "QuantizedConv2D", _codes(c, [1, 3, 4, 2]), [3, 2, 2, 17], ranges, **same)
    _exact(c, "QuantizedConv2D", _codes(c, [1, 3, 3, 4]), _codes(c, [1, 1, 2, 2]), 0, 1, 0, 1,
           mentions=["[1,3,3,4]"], **same)


def _arithmetic(c):
    for op, (x, y) in product(["QuantizedAdd", "QuantizedMul"], [
        ([37], [37]), ([], [19]), ([3, 7], [1]), ([1], []), ([2, 3, 5], [5]), ([18], [2, 18]),
    ]):
        _exact(c, op, _codes(c, x), _codes(c, y), *_range(c), *_range(c))
    for op in ["QuantizedAdd", "QuantizedMul"]:
        _exact(c, op, _codes(c, [9]), _codes(c, [9]), 1, 2, -30, -10)
        _exact(c, op, _codes(c, [2]), _codes(c, [3]), 0, 1, 0, 1, mentions=["[2]", "[3]"])
        _exact(c, op, _codes(c, [2]), _codes(c, [2]), 0, 1, 3, 2, mentions=["3 and 2"])
    for shape, stored in product([[4, 3], [1, 2, 3, 19], [0, 2]], [u8, i8]):
        _exact(c, "QuantizedBiasAdd", _codes(c, shape, stored), _codes(c, shape[-1:], stored),
               *_range(c), *_range(c), out_type=tf.qint32)
    _exact(c, "QuantizedBiasAdd", _codes(c, [2, 3]), _codes(c, [2]), 0, 1, 0, 1,
           out_type=tf.qint32, mentions=["[2,3]", "[2]"])
    for op, stored in product(["QuantizedRelu", "QuantizedRelu6"], [u8, i32]):
        for ends in [(-5, 11), (1, 4), (-3, -1)]:
            _exact(c, op, _codes(c, [70 if stored == u8 else 19], stored), *ends,
                   out_type=_CODES[np.dtype(stored)])


def _requantizing(c):
    for low, high in [(-1e5, 2e5), (100, 900), (-900, 0), (0, 0), (-2**31, 2**31 - 1)]:
        codes, reach = c.x([37], i32, low, high), c.array([], f32, 1e4, 1e6)
        _exact(c, "RequantizationRange", codes, -reach, reach)
        _exact(c, "QuantizeDownAndShrinkRange", codes, -reach, reach, out_type=tf.quint8)
        end = reach * max(-low, high) / 2**31
        _exact(c, "Requantize", codes, -reach, reach, -end / 3, end / 2, out_type=tf.quint8)
    for code in [tf.quint8, tf.qint8]:
        _exact(c, "Requantize", _codes(c, [37], i32), -1, 7, -0.5, 6, out_type=code)
    _exact(c, "Requantize", _codes(c, [3], i32), -1, 1, 0.5, 1, out_type=tf.quint8,
           mentions=["0.5 and 1"])


def _pooling(c):
    for op, stored, (shape, size, stride, padding) in product(
        ["QuantizedMaxPool", "QuantizedAvgPool"], [u8, i8],
        [([2, 5, 6, 3], 3, 1, "SAME"), ([1, 5, 7, 19], 2, 2, "VALID"),
         ([1, 4, 9, 1], 5, 3, "SAME")],
    ):
        _exact(c, op, _codes(c, shape, stored), *_range(c), ksize=[1, size, size, 1],
               strides=[1, stride, stride, 1], padding=padding)
    _exact(c, "QuantizedMaxPool", _codes(c, [1, 2, 3, 6]), 0, 1, ksize=[1, 1, 1, 3],
           strides=[1, 1, 1, 3], padding="VALID")


def _moving(c):
    def concat(axis, *inputs):
        return _bits(raw.QuantizedConcat(concat_dim=axis, values=list(map(_as_codes, inputs[::3])),
                                         input_mins=inputs[1::3], input_maxes=inputs[2::3]))

    for stored, axis in product([u8, i32], [0, 1]):
        shapes = [[n, 3] if axis == 0 else [3, n] for n in [2, 7, 4]]
        parts = [[_codes(c, shape, stored), *_range(c)] for shape in shapes]
        parts[2][1:] = c.feed(-9, f32), c.feed(9, f32)
        c.graph("QuantizedConcat", lambda *xs: concat(axis, *xs), *sum(parts, []))
    for stored in [u8, i32]:
        c.graph("QuantizedReshape",
                lambda x, *ends: _bits(_apply("QuantizedReshape", [_as_codes(x), [-1, 2], *ends])),
                _codes(c, [2, 3, 4], stored), *_range(c))
    for stored, (size, attr) in product([u8, i32, f32], [
        ([5, 7], None), ([2, 9], "align_corners"), ([7, 3], "half_pixel_centers"), ([3, 4], None),
    ]):
        def resize(x, *ends):
            y = _apply("QuantizedResizeBilinear", [_as_codes(x), size, *ends],
                       **{attr: True} if attr else {})
            return y if stored == f32 else _bits(y)

        x = c.x([2, 3, 4, 2]) if stored == f32 else _codes(c, [2, 3, 4, 2], stored)
        c.graph("QuantizedResizeBilinear", resize, x, *_range(c))


def _norms(c):
    def instance_norm(x, *ends, **attrs):
        y, low, high = _apply("QuantizedInstanceNorm", [_as_codes(x), *ends], **attrs)
        return _bits(y), low, high  # TensorFlow's moments are rounded sums of floats.

    for shape, attrs in [
        ([2, 3, 4, 3], {}), ([1, 3, 3, 19], dict(variance_epsilon=0.1)), ([1, 1, 1, 2], {}),
        ([1, 4, 4, 2], dict(output_range_given=True, given_y_min=-1, given_y_max=1.5)),
    ]:
        c.graph("QuantizedInstanceNorm", lambda *xs: instance_norm(*xs, **attrs), _codes(c, shape),
                *_range(c))
    for scales in [False, True]:
        _exact(c, "QuantizedBatchNormWithGlobalNormalization", _codes(c, [2, 2, 3, 5]), *_range(c),
               _codes(c, [5]), *_range(c), _codes(c, [5]), 0.25, 4, _codes(c, [5]), *_range(c),
               _codes(c, [5]), *_range(c), out_type=tf.qint32, variance_epsilon=0.001,
               scale_after_normalization=scales)


def _network(c):
    """A small classifier, as the graph transform quantize_nodes wrote them."""
    def quantized(x):
        flat = tf.reshape(x, [-1])
        return _apply("QuantizeV2", [x, tf.reduce_min(flat, 0), tf.reduce_max(flat, 0)],
                      T=tf.quint8, mode="MIN_FIRST")

    def narrowed(wide):
        return _apply("Requantize", [*wide, *_apply("RequantizationRange", wide)],
                      out_type=tf.quint8)

    def binary(op, x, y, **attrs):
        return narrowed(_apply(op, [x[0], y[0], *x[1:], *y[1:]], **attrs))

    def weights(*shape):
        return tf.constant(c.array(shape, u8, 0, 255), tf.quint8), -0.31, 0.33

    def layer(op, x, *shape, **attrs):
        x = binary(op, x, weights(*shape), **attrs)
        return binary("QuantizedBiasAdd", x, weights(shape[-1]), out_type=tf.qint32)

    def convolution(x, *shape, stride=1):
        return _apply("QuantizedRelu", layer("QuantizedConv2D", x, *shape,
                                             strides=[1, stride, stride, 1], padding="SAME"))

    def pool(op, x, size):
        return _apply(op, x, ksize=[1, size, size, 1], strides=[1, 2, 2, 1], padding="VALID")

    def build(images):
        x = pool("QuantizedMaxPool", convolution(quantized(images), 3, 3, 3, 16, stride=2), 2)
        branches = convolution(x, 1, 1, 16, 6), convolution(x, 3, 3, 16, 10)
        joined = _apply("QuantizedConcat", [3, *map(list, zip(*branches))])
        x = binary("QuantizedAdd", binary("QuantizedMul", joined, weights(16)), x)
        x, *ends = pool("QuantizedAvgPool", _apply("QuantizedRelu6", x), 3)
        x = layer("QuantizedMatMul", _apply("QuantizedReshape", [x, [-1, 64], *ends]), 64, 10)
        return _bits(x), tf.nn.softmax(_apply("Dequantize", x, mode="MIN_FIRST"))

    c.graph("network", build, c.x([2, 20, 20, 3]))


def _large(c):
    """Sizes that fill the tiles and the threads, and at which a rare rounding shows."""
    for shape, size, outputs in [([1, 60, 50, 3], 7, 40), ([2, 14, 15, 300], 3, 90),
                                 ([1, 30, 30, 64], 1, 200)]:
        stride = c.int(1, 2)
        _with_weights(c, "QuantizedConv2D", _codes(c, shape), [size, size, shape[3], outputs],
                      strides=[1, stride, stride, 1], padding="SAME")
    _with_weights(c, "QuantizedMatMul", _codes(c, [2500, 130]), [2500, 70], transpose_a=True)
    _with_weights(c, "QuantizedMatMul", _codes(c, [1, 40000]), [3, 40000], transpose_b=True)
    shape, same = [2, 70, 60, 24], dict(ksize=[1, 3, 3, 1], strides=[1, 1, 1, 1], padding="SAME")
    for mode, code in product(_MODES, [tf.quint8, tf.qint16]):
        _exact(c, "QuantizeV2", c.x(shape), *_range(c), T=code, mode=mode)
    for op, attrs in [("QuantizedAdd", {}), ("QuantizedMul", {}),
                      ("QuantizedBiasAdd", dict(out_type=tf.qint32))]:
        _exact(c, op, _codes(c, shape), _codes(c, [24]), *_range(c), *_range(c), **attrs)
    for reach in [3e4, 1e9]:
        _exact(c, "QuantizeDownAndShrinkRange", c.x(shape, i32, -reach, reach), -77777, 77777,
               out_type=tf.quint8)
    for op in ["QuantizedMaxPool", "QuantizedAvgPool"]:
        _exact(c, op, _codes(c, shape), 0, 1, **same)
        _exact(c, op, _codes(c, [1, 300, 302, 2], i8), 0, 1,
               **same | dict(ksize=[1, 300, 300, 1], padding="VALID"))
    _exact(c, "QuantizedBatchNormWithGlobalNormalization", _codes(c, shape), *_range(c),
           *[x for low in [-1, 0.5, -1, -1] for x in (_codes(c, [24]), low, 2.1)],
           out_type=tf.qint32, variance_epsilon=0.001, scale_after_normalization=True)
    for stored in [u8, i32]:
        c.graph("QuantizedResizeBilinear", lambda x: _bits(_apply(
            "QuantizedResizeBilinear", [_as_codes(x), [101, 45], 0, 1])), _codes(c, shape, stored))
    # The rounding of TensorFlow's moments depends on the processor's vectors.
    c.graph("QuantizedInstanceNorm",
            lambda x: _bits(_apply("QuantizedInstanceNorm", [_as_codes(x), -1, 3])[0]),
            _codes(c, shape), slack=2)
