"""Graphs that stand for what people build: most have one op, at a size and shape that is usual."""

from typing import Any, Callable

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from sweep import programs
from sweep.case import Entry
from sweep.maker import Maker, vocabulary
from sweep.recipe import Build

ENTRIES: list[Entry] = []

f16, bf16, f32, f64, c64 = "float16", "bfloat16", "float32", "float64", "complex64"
u8, i32, i64, string = "uint8", "int32", "int64", "string"
Function = Callable[..., Any]


def _add(family: str, types: list[str], **graphs: Build) -> None:
    for name, build in graphs.items():
        slack = 4 if name == "jpeg" else 1 if name == "png" or u8 in name else 30
        ENTRIES.extend(Entry(f"{family}/{name}/{dtype}", dtype, build, slack) for dtype in types)


def _vary(m: Maker, shape: list[int]) -> list[int]:
    """Small sizes are part of what a graph is about, so they stay."""
    return [size if size < 16 else m.about(size) for size in shape]


def _on(shape: list[int], function: Function, low: float = -3, high: float = 3,
        inputs: int = 1) -> Build:
    def build(m: Maker) -> Any:
        sizes = _vary(m, shape)
        return function(*(m.x(sizes, low, high) for _ in range(inputs)))
    return build


def _unary(function: Function, low: float = -3, high: float = 3) -> Build:
    return _on([200_000], function, low, high)


def _binary(function: Function, low: float = -3, high: float = 3) -> Build:
    return _on([200_000], function, low, high, inputs=2)


def _cast(source: str, target: str) -> None:
    _add("cast", [source], **{f"to_{target}": _unary(lambda x: tf.cast(x, target), 0, 99)})


def _product(rows: int, depth: int, columns: int, **flags: bool) -> Build:
    def build(m: Maker) -> Any:
        i, k, j = _vary(m, [rows, depth, columns])
        return tf.matmul(m.x([k, i] if flags.get("transpose_a") else [i, k], -1, 1),
                         m.x([j, k] if flags.get("transpose_b") else [k, j], -1, 1), **flags)
    return build


def _layer(function: Function, image: list[int], *weights: int, **options: Any) -> Build:
    return lambda m: function(m.x([image[0], *_vary(m, image[1:-1]), image[-1]]),
                              m.array(weights, -0.1, 0.1), **{"padding": "SAME"} | options)


def _gradient(build: Build) -> Build:
    """The gradients of a graph's squared result, for all its feeds."""
    def differentiated(m: Maker) -> Any:
        loss = tf.nn.l2_loss(build(m))
        return tf.gradients(loss, [loss.graph.get_tensor_by_name(name) for name in m.feeds])
    return differentiated


def _transposed_convolution(m: Maker) -> Any:
    x = m.x([1, m.about(32), 32, 64])
    weights = m.array([4, 4, 32, 64], -0.1, 0.1)
    return tf.nn.conv2d_transpose(x, weights, [1, 2 * x.shape[1], 64, 32], 2)


def _batch_norm(m: Maker) -> Any:
    x = m.x([16, m.about(28), 28, 32])
    return x * tf1.nn.fused_batch_norm(x, m.x([32]), m.x([32]))[0]


def _suppression(m: Maker) -> Any:
    corners = m.x([5000, 2], 0, 1)
    boxes = tf.concat([corners, corners + 0.1], 1)
    return tf.image.non_max_suppression(boxes, m.x([5000], 0, 1), 100)


def _text(count: int, words: int, function: Function) -> Build:
    return lambda m: function(m.feed(m.lines(m.about(count), words)))


def _printed(m: Maker, form: bytes, count: int) -> Any:
    return m.feed([form % value for value in m.array([m.about(count)], dtype=f32)], string)


def _look_up(words: Any) -> Any:
    contents = tf.lookup.KeyValueTensorInitializer(vocabulary()[:30_000], np.arange(30_000))
    return tf.lookup.StaticHashTable(contents, -1).lookup(words)


_add("unary", [f32, f64], exp=_unary(tf.exp), log=_unary(tf.math.log, 0.1), tanh=_unary(tf.tanh),
     sigmoid=_unary(tf.sigmoid), sin=_unary(tf.sin), tan=_unary(tf.tan, -1, 1),
     atan=_unary(tf.atan), asin=_unary(tf.asin, -1, 1), sinh=_unary(tf.sinh),
     erf=_unary(tf.math.erf), rsqrt=_unary(tf.math.rsqrt, 0.1), softplus=_unary(tf.nn.softplus),
     round=_unary(tf.round), lgamma=_unary(tf.math.lgamma, 3, 9), is_nan=_unary(tf.math.is_nan))
_add("unary", [f16, bf16, c64], exp=_unary(tf.exp), abs=_unary(tf.abs))

_add("binary", [f32, f64, i32, i64, f16, c64], multiply=_binary(tf.multiply))
_add("binary", [f32, f64], pow=_binary(tf.pow, 0.1), atan2=_binary(tf.atan2),
     divide=_binary(tf.divide, 1))
_add("binary", [f32, f64, i32, i64], less=_binary(tf.less), maximum=_binary(tf.maximum),
     floormod=_binary(tf.math.floormod, 1, 99),
     select=_binary(lambda a, b: tf.where(a > 0, a * b, b)))
_add("binary", [f32, f64, i32],
     by_row=lambda m: m.x([m.about(800), 250]) + m.x([250]),
     by_column=lambda m: m.x([800, m.about(250)]) * m.x([800, 1]),
     three_channels=lambda m: m.x([m.about(300), 224, 3]) - m.x([3]),
     outer=lambda m: m.x([m.about(250), 1, 3]) - m.x([1, m.about(250), 3]))

for _types in [(u8, f32), (f32, u8), (f32, i32), (i64, f32), (f32, f64), (f32, f16), ("bool", f32)]:
    _cast(*_types)

_MATRIX = [800, 500]
_add("reduce", [f32, f64, i32],
     sum_all=_on([400_000], tf.reduce_sum),
     sum_rows=_on(_MATRIX, lambda x: tf.reduce_sum(x, 1)),
     sum_columns=_on(_MATRIX, lambda x: tf.reduce_sum(x, 0)),
     sum_triples=_on([100_000, 3], lambda x: tf.reduce_sum(x, 1)),
     max_rows=_on(_MATRIX, lambda x: tf.reduce_max(x, 1)),
     argmax=_on(_MATRIX, lambda x: tf.argmax(x, 1)),
     cumsum=_on(_MATRIX, lambda x: tf.cumsum(x, 1)))
_add("reduce", [f32, f64],
     softmax=_on([400, 1000], tf.nn.softmax),
     softmax_short=_on([50_000, 4], tf.nn.softmax),
     logsumexp=_on(_MATRIX, lambda x: tf.reduce_logsumexp(x, 1)),
     moments=_on([8, 56, 56, 32], lambda x: tf.nn.moments(x, [0, 1, 2])),
     segment_sum=lambda m: tf.math.segment_sum(
         m.x([10_000, m.about(32)]), m.sorted_indices(10_000, 1000)),
     unsorted_segment_sum=lambda m: tf.math.unsorted_segment_sum(
         m.x([10_000, m.about(32)]), m.indices([10_000], 1000), 1000))
_add("reduce", [f32], top_5=_on([64, 10_000], lambda x: tf.math.top_k(x, 5)[0]),
     sort=_on([16, 5000], tf.sort), any=_on(_MATRIX, lambda x: tf.reduce_any(x > 2.99, 1)))

_add("product", [f32, f64], square=_product(500, 500, 500), small=_product(32, 32, 32),
     vector=_product(1000, 1000, 1), row=_product(1, 1000, 1000), four_rows=_product(4, 1000, 1000),
     gram=_product(64, 10_000, 64, transpose_a=True),
     transposed=_product(300, 500, 300, transpose_b=True),
     batch=lambda m: m.x([24, m.about(64), 48]) @ m.x([24, 48, m.about(64)]),
     batch_3x3=_on([10_000, 3, 3], tf.matmul, inputs=2),
     einsum=lambda m: tf.einsum("bqhd,bkhd->bhqk", *map(m.x, [[2, m.about(128), 8, 32]] * 2)))
_add("product", [c64, i32, f16], square=_product(200, 200, 200))

_IMAGE = [1, 112, 112, 32]
_add("layer", [f32, f64], conv_3x3=_layer(tf.nn.conv2d, [1, 56, 56, 32], 3, 3, 32, 32, strides=1),
     stencil=_layer(tf.nn.conv2d, [1, 300, 300, 1], 3, 3, 1, 1, strides=1))
_add("layer", [f32],
     conv_stem=_layer(tf.nn.conv2d, [1, 224, 224, 3], 7, 7, 3, 32, strides=2),
     conv_to_3=_layer(tf.nn.conv2d, [1, 128, 128, 32], 5, 5, 32, 3, strides=1),
     conv_dilated=_layer(tf.nn.conv2d, [1, 48, 48, 32], 3, 3, 32, 32, strides=1, dilations=4),
     conv_grouped=_layer(tf.nn.conv2d, [1, 28, 28, 128], 3, 3, 4, 128, strides=1),
     conv_1d=_layer(tf.nn.conv1d, [4, 1000, 64], 5, 64, 64, stride=1),
     conv_1d_long=_layer(tf.nn.conv1d, [1, 16_000, 1], 255, 1, 16, stride=4, padding="VALID"),
     conv_3d=_layer(tf.nn.conv3d, [1, 16, 24, 24, 16], 3, 3, 3, 16, 16, strides=[1] * 5),
     depthwise_7x7=_layer(tf.nn.depthwise_conv2d, [1, 28, 28, 96], 7, 7, 96, 1, strides=[1] * 4),
     blur=_layer(tf.nn.depthwise_conv2d, [1, 300, 300, 3], 5, 5, 3, 1, strides=[1] * 4),
     transposed=_transposed_convolution,
     conv_gradient=_gradient(lambda m: tf.nn.conv2d(
         m.x([16, m.about(32), 32, 32]), m.x([3, 3, 32, 32], -0.1, 0.1), 2, "SAME")),
     depthwise_gradient=_gradient(lambda m: tf.nn.depthwise_conv2d(
         m.x([8, m.about(28), 28, 64]), m.x([3, 3, 64, 1]), [1] * 4, "SAME")),
     batch_norm_gradient=_gradient(_batch_norm),
     cross_entropy=lambda m: tf.nn.sparse_softmax_cross_entropy_with_logits(
         m.indices([128], 1000), m.x([128, m.about(5000)])),
     max_pool=_on(_IMAGE, lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME")),
     average_pool=_on(_IMAGE, lambda x: tf.nn.avg_pool2d(x, 3, 1, "SAME")),
     max_pool_gradient=_gradient(_on(_IMAGE, lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"))),
     lrn=_on(_IMAGE, tf.nn.lrn),
     max_pool_one_channel=_on([1, 500, 500, 1], lambda x: tf.nn.max_pool2d(x, 3, 1, "SAME")))

_add("move", [f32, f64, u8], transpose=_on([700, 700], tf.transpose),
     channels_first=_on([1, 300, 300, 3], lambda x: tf.transpose(x, [0, 3, 1, 2])))
_add("move", [f32],
     stack_last=_on([100_000], lambda x: tf.stack([x, x, x], -1)),
     unstack_last=_on([100_000, 4], lambda x: tf.unstack(x, axis=1)),
     every_other=_on([1, 300, 300, 3], lambda x: x[:, ::2, ::2]),
     reverse_channels=_on([300, 300, 3], lambda x: x[..., ::-1]),
     pad=_on(_IMAGE, lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])),
     reflect=_on([300, 300, 3], lambda x: tf.pad(x, [[4, 4], [4, 4], [0, 0]], "REFLECT")),
     tile=_on([500, 1, 16], lambda x: tf.tile(x, [1, 50, 1])),
     roll=_on([600, 600], lambda x: tf.roll(x, 1, 1)),
     depth_to_space=_on([1, 128, 128, 12], lambda x: tf.nn.depth_to_space(x, 2)),
     matrix_diag=_on([400, 32], tf.linalg.diag),
     band_part=_on([8, 200, 200], lambda x: tf.linalg.band_part(x, -1, 0)),
     mask=_unary(lambda x: tf.boolean_mask(x, x > 0)),
     patches=_on([1, 112, 112, 3],
                 lambda x: tf.image.extract_patches(x, [1, 5, 5, 1], [1] * 4, [1] * 4, "SAME")),
     embedding=lambda m: tf.gather(m.x([20_000, 64]), m.indices([m.about(4000)], 20_000)),
     gather_scalars=lambda m: tf.gather(
         m.x([100_000]), m.indices([m.about(100_000)], 100_000, i64)),
     gather_columns=lambda m: tf.gather(m.x([m.about(500), 500]), m.indices([200], 500), axis=1),
     gather_nd=lambda m: tf.gather_nd(m.x([300, 300, 3]), m.indices([m.about(50_000), 2], 300)),
     scatter_nd=lambda m: tf.scatter_nd(m.indices([50_000, 2], 300), m.x([50_000]), [300, 300]),
     one_hot=lambda m: tf.one_hot(m.indices([m.about(1000)], 500), 500),
     partition=lambda m: tf.dynamic_partition(m.x([20_000, 8]), m.indices([20_000], 4), 4),
     stitch=lambda m: tf.dynamic_stitch(tf.split(m.distinct_indices(20_000, 20_000), 4),
                                        tf.split(m.x([20_000, m.about(16)]), 4)),
     search=lambda m: tf.searchsorted(
         m.feed(np.sort(m.array([1, 1000]))), m.x([1, m.about(50_000)])))
_add("move", [i64], unique=_on([50_000], tf.unique, 0, 9999))
_add("move", [i32], bincount=_unary(tf.math.bincount, 0, 255))

_PHOTO = [1, 480, 640, 3]
_add("image", [f32, u8], bilinear=_on(_PHOTO, lambda x: tf1.image.resize_bilinear(x, [224, 224])),
     nearest=_on(_PHOTO, lambda x: tf1.image.resize_nearest_neighbor(x, [224, 224])))
_add("image", [f32],
     upsample=_on([1, 56, 56, 32], lambda x: tf1.image.resize_bilinear(x, [112, 112])),
     bicubic=_on(_PHOTO, lambda x: tf1.image.resize_bicubic(x, [224, 224])),
     area=_on(_PHOTO, lambda x: tf1.image.resize_area(x, [224, 224])),
     hsv=lambda m: tf.image.rgb_to_hsv(m.x([m.about(300), 300, 3], 0, 1)),
     crop=lambda m: tf.image.crop_and_resize(
         m.x([1, m.about(40), 40, 64]), m.x([100, 4], 0, 1), [0] * 100, [14, 14]),
     suppression=_suppression)
_add("image", [u8], jpeg=lambda m: tf.io.decode_jpeg(m.photo(_vary(m, [480, 640]), "JPEG")),
     png=lambda m: tf.io.decode_png(m.photo(_vary(m, [480, 640]), "PNG")))

_add("signal", [c64], fft=lambda m: tf.signal.fft(m.x([m.about(64), 1024])),
     fft_prime=lambda m: tf.signal.fft(m.x([m.about(16), 1009])),
     fft_2d=lambda m: tf.signal.fft2d(m.x([256, 256])))
_add("signal", [f32], rfft=lambda m: tf.signal.rfft(m.x([m.about(300), 400])),
     stft=_on([48_000], lambda x: tf.abs(tf.signal.stft(x, 400, 160))))

_add("random", [f32, f64],
     normal=_unary(lambda x: x + tf.random.normal(x.shape, dtype=x.dtype, seed=1)))
_add("random", [f32], uniform=_unary(lambda x: x + tf.random.uniform(x.shape, seed=1)),
     categorical=lambda m: tf.random.categorical(m.x([16, m.about(30_000)]), 1, seed=1))

_add("text", [string],
     split=_text(500, 20, lambda x: tf.strings.split(x).values),
     lower=_text(500, 20, tf.strings.lower),
     replace=_text(500, 20, lambda x: tf.strings.regex_replace(x, "[0-4]+", "")),
     hash=_text(20_000, 1, lambda x: tf.strings.to_hash_bucket_fast(x, 9999)),
     join=_text(20_000, 1, lambda x: tf.strings.join([x, x], "_")),
     lookup=_text(20_000, 1, _look_up),
     to_number=lambda m: tf.strings.to_number(_printed(m, b"%.4f", 20_000)),
     csv=lambda m: tf.io.decode_csv(_printed(m, b"%.3f,7,name,2.5", 5000), [0.0, 0, "", 0.0]))

_add("sparse", [f32],
     product=lambda m: tf.sparse.sparse_dense_matmul(
         tf.SparseTensor(m.indices([20_000, 2], 2000, i64), m.x([20_000]), [2000, 2000]),
         m.x([2000, m.about(32)])),
     embedding_bag=lambda m: tf.sparse.segment_mean(
         m.x([20_000, m.about(32)]), m.indices([10_000], 20_000), m.sorted_indices(10_000, 500)))


def _definite(count: int, side: int, function: Function) -> Build:
    """On a batch of positive definite matrices that are far from singular."""
    def build(m: Maker) -> Any:
        n, = _vary(m, [side])
        a = m.array([count, n, n], -1, 1) / n**0.5 + 3 * np.eye(n)
        return function(m.feed(a @ a.swapaxes(1, 2), m.dtype))
    return build


_SOLVERS: dict[str, Function] = dict(
    cholesky=tf.linalg.cholesky, inverse=tf.linalg.inv, eigenvalues=tf.linalg.eigvalsh,
    solve=lambda a: tf.linalg.solve(a, a[..., :2] + 1), logdet=lambda a: tf.linalg.slogdet(a)[1])
for _size, (_count, _side) in dict(large=(1, 300), many=(5000, 3)).items():
    _add("linalg", [f32, f64], **{f"{name}_{_size}": _definite(_count, _side, function)
                                  for name, function in _SOLVERS.items()})

_add("program", [f32, f64], heat=programs.heat, bodies=programs.bodies, options=programs.options,
     option_gradient=_gradient(programs.options),
     map=lambda m: tf.map_fn(lambda row: row @ row, m.x([m.about(64), 48, 48])))
