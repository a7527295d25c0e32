"""Colour changes, resampling, warps, detections, morphology and the layers of older graphs."""

from itertools import product

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.python.framework import test_util
from tensorflow.python.ops import gen_image_ops, gen_nn_ops

from conformance.dtypes import bf16, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64

raw = tf.raw_ops
_REAL_TYPES = [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64]
_KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
_PADDINGS = ["SAME", "VALID"]


def record(c):
    for part in [_colours, _scaling, _warps, _suppression, _crops, _drawing, _glimpses, _sampling,
                 _patches, _dilation, _argmax, _fractional, _conv, _fused, _global_norm]:
        part(c)
    for quality, channels in [(0, 3), (60, 1), (100, 3)]:
        c.graph("EncodeJpegVariableQuality",
                lambda x, q: tf.io.decode_jpeg(raw.EncodeJpegVariableQuality(images=x, quality=q)),
                c.x([9, 10, channels], u8, 0, 255), c.feed(quality, i32))
    c.bad("EncodeJpegVariableQuality", "101", images=c.x([2, 2, 3], u8), quality=c.feed(101, i32))


def in_version(version, op, **attrs):
    """Builds an op that TensorFlow allows only in a graph that is so old."""
    def build(*inputs):
        test_util.set_producer_version(tf1.get_default_graph(), version)
        return op(*inputs, **attrs)
    return build


def _colours(c):
    for shape in [[3, 4, 3], [2, 7, 6, 3], [2, 1, 3, 2, 1], [1, 2, 2, 19], [0, 2, 2, 3]]:
        c.op("AdjustContrastv2", images=c.x(shape), contrast_factor=c.x([]), _slack=4)
    for dtype in [u8, i8, i16, i32, f32, f64]:
        c.graph("AdjustContrast", in_version(1, gen_image_ops.adjust_contrast),
                c.x([2, 3, 4, 2], dtype, 0, 99), *(c.feed(v, f32) for v in [1.5, 10, 80]), slack=4)
    corners = np.array(list(product([0, 0.5, 1], repeat=3)), f32).reshape([3, 9, 3])
    for (op, name), amount in product([("AdjustHue", "delta"), ("AdjustSaturation", "scale")],
                                      [-0.7, 0, 0.3, 2.5]):
        for images in [c.feed(corners), c.x([1, 3, 7, 3], f32, -0.5, 2)]:
            c.op(op, images=images, **{name: c.feed(amount, f32)}, _slack=10)
    c.bad("AdjustContrastv2", "[2,3]", images=c.x([2, 3]), contrast_factor=c.x([]))
    c.bad("AdjustHue", "3 channels", images=c.x([2, 2, 4]), delta=c.x([]))
    c.bad("AdjustSaturation", "scale", images=c.x([2, 2, 3]), scale=c.x([2]))


def _scaling(c):
    for kernel, antialias in product(_KERNELS, [False, True]):
        mapping = dict(scale=c.p(c.array([2], f32, 0.3, 1.6), f32), kernel_type=kernel,
                       translation=c.p(c.array([2], f32, -2, 2), f32), antialias=antialias)
        images = c.x([1, 8, 7, c.pick([1, 2])])
        c.op("ScaleAndTranslate", images=images, size=c.p([5, 6]), **mapping, _slack=10)
        c.op("ScaleAndTranslateGrad", grads=c.x([1, 4, 5, 1]), original_image=c.x([1, 6, 4, 1]),
             **mapping, _slack=10)
    for dtype in [f64, f16, bf16, u8, i8, u16, i16, i32, i64]:
        c.graph("resize", lambda x: tf.image.resize(x, [3, 2], antialias=True),
                c.x([2, 5, 4, 1], dtype, 0, 99), slack=10)
    for sides in [(6, 9), (10, 4), (12, 7), (3, 14)]:  # Some samples fall between two pixels.
        c.op("ScaleAndTranslate", images=c.x([1, *sides, 1]), size=[5, 6], kernel_type="Box",
             scale=np.array([5, 6], f32) / np.array(sides, f32), translation=[0., 0], _slack=10)
    c.op("ScaleAndTranslate", images=c.x([1, 3, 3, 9]), size=[2, 2], scale=[1e-3, 50.],
         translation=[0.5, -20.], _slack=10)
    for width, channels in [(30, 9), (500, 1)]:  # Too many channels, or taps, for a shuffle.
        c.graph("long_row", lambda x: tf.image.resize(x, [1, width], "lanczos5"),
                c.x([1, 1, 24, channels]), slack=10)
    c.bad("ScaleAndTranslate", "scale", "-1", images=c.x([1, 2, 2, 1]), size=[2, 2],
          scale=c.feed([1, -1], f32), translation=[0., 0])
    c.bad("ScaleAndTranslate", "sinc", images=c.x([1, 2, 2, 1]), size=[2, 2], scale=[1., 1],
          translation=[0., 0], kernel_type="sinc")


def _warps(c):
    def transforms(count):
        spread = [1.5, 1, 9, 1, 1.5, 9, 0.02, 0.02]
        return c.feed(c.array([count, 8], f32, -1, 1) * spread, f32)

    modes = list(product(["NEAREST", "BILINEAR"], ["CONSTANT", "REFLECT", "WRAP", "NEAREST"]))
    halves = np.array([[0.5, 0, -3, 0, 1.5, -4.5, 0, 0], [1, 0, 0, 0, 1, 0, -0.25, 0]], f32)
    for interpolation, fill in modes:
        how = dict(interpolation=interpolation, fill_mode=fill, _slack=10)
        c.op("ImageProjectiveTransformV3", images=c.x([1, 4, 5, 3]), transforms=transforms(1),
             output_shape=c.p([4, 6]), fill_value=c.x([]), **how)
        c.op("ImageProjectiveTransformV2", images=c.x([2, 3, 2, 1]), transforms=halves,
             output_shape=[3, 18], **how)
        c.op("ImageProjectiveTransformV2", images=c.x([2, 1, 1, 2]), transforms=transforms(1),
             output_shape=[2, 2], **how)
    for dtype, interpolation in product([u8, i32, i64, f16, bf16, f64], ["NEAREST", "BILINEAR"]):
        c.op("ImageProjectiveTransformV3", images=c.x([2, 4, 4, 3], dtype, 0, 99), fill_value=7.,
             transforms=np.array([[0.75, 0.25, -0.5, 0, 1.25, 0.125, 0, 0]], f32),
             output_shape=[3, 3], interpolation=interpolation)
    c.op("ImageProjectiveTransformV3", images=c.x([1, 2, 9, 1], u8, 0, 99), fill_value=0.,
         transforms=[[1 / 32, 0, 0, 0, 1, 0, 0, 0]], output_shape=[1, 300],
         interpolation="BILINEAR")
    c.op("ImageProjectiveTransformV3", images=c.x([1, 0, 2, 1]), transforms=transforms(1),
         output_shape=[2, 2], fill_value=3., interpolation="NEAREST")
    c.bad("ImageProjectiveTransformV2", "[2,8]", images=c.x([3, 2, 2, 1]),
          transforms=transforms(2), output_shape=[2, 2], interpolation="NEAREST")


def _boxes(c, *shape):
    corners = c.array([*shape, 2], f32, -0.1, 0.7)
    return c.feed(np.concatenate([corners, corners + c.array([*shape, 2], f32, 0.2, 0.6)], -1))


def _suppression(c):
    for own_boxes, pad, (each, total) in product([False, True], [False, True], [(2, 9), (5, 4)]):
        c.op("CombinedNonMaxSuppression", boxes=_boxes(c, 2, 8, 3 if own_boxes else 1),
             scores=c.x([2, 8, 3], f32, 0, 1), max_output_size_per_class=c.p(each),
             max_total_size=c.p(total), iou_threshold=0.3, score_threshold=c.pick([-np.inf, 0.6]),
             pad_per_class=pad, clip_boxes=c.pick([False, True]))
    limits = dict(max_output_size_per_class=20, max_total_size=30, score_threshold=0.)
    for count, classes in [(70, 4), (0, 2)]:
        c.op("CombinedNonMaxSuppression", boxes=_boxes(c, 1, count, 1), iou_threshold=0.5,
             scores=c.x([1, count, classes], f32, 0, 1), **limits)
    c.bad("CombinedNonMaxSuppression", "[1,4,2,4]", boxes=_boxes(c, 1, 4, 2),
          scores=c.x([1, 4, 3]), iou_threshold=0.5, **limits)
    c.bad("CombinedNonMaxSuppression", "iou_threshold", "1.5", boxes=_boxes(c, 1, 4, 1),
          scores=c.x([1, 4, 3]), iou_threshold=1.5, **limits)
    for count, most, threshold in [(9, 4, 1.5), (9, 20, 0.), (5, 0, 1.), (0, 3, 1.)]:
        c.op("NonMaxSuppressionWithOverlaps", overlaps=c.x([count, count]), scores=c.x([count]),
             max_output_size=most, overlap_threshold=threshold, score_threshold=-2.)
    c.bad("NonMaxSuppressionWithOverlaps", "[3,4]", overlaps=c.x([3, 4]), scores=c.x([3]),
          max_output_size=2, overlap_threshold=0.5, score_threshold=0.)


def _crops(c):
    def boxes():
        return dict(boxes=c.x([3, 4], f32, -0.2, 1.2), box_ind=c.feed([1, 0, 1], i32))

    for dtype, method in product([f32, f64, f16], ["bilinear", "nearest"]):
        c.op("CropAndResizeGradImage", grads=c.x([3, c.int(1, 3), 3, 2]), **boxes(), T=dtype,
             image_size=c.p([2, 4, 3, 2]), method=method, _slack=10 if dtype != f64 else 1e6)
    c.op("CropAndResizeGradImage", grads=c.x([1, 1, 1, 137]), boxes=[[0.1, 0.2, 0.5, 0.9]],
         box_ind=[0], image_size=[1, 1, 2, 137], T=f32, _slack=10)
    c.op("CropAndResizeGradImage", grads=c.x([0, 2, 2, 1]), boxes=c.x([0, 4]),
         box_ind=c.x([0], i32), image_size=[1, 2, 2, 1], T=f32)
    for dtype in [f32, f64, f16, u8, i8, u16, i16, i32, i64]:
        c.op("CropAndResizeGradBoxes", grads=c.x([3, c.int(1, 3), c.int(1, 3), 2]), **boxes(),
             image=c.x([2, 4, 3, 2], dtype), _slack=20)
    to_the_edge = np.pad(c.array([200, 1], f32, 0, 0.9), [[0, 0], [0, 3]], constant_values=1)
    c.graph("last_row", lambda x: tf.image.crop_and_resize(x, to_the_edge, [0] * 200, [7, 1])[:, 6],
            c.feed(np.ones([1, 38, 1, 1], f32)))
    c.bad("CropAndResizeGradImage", "box_ind[0]", grads=c.x([3, 2, 2, 2]), **boxes(),
          image_size=[1, 4, 3, 2], T=f32)
    c.bad("CropAndResizeGradBoxes", "[3,2,2,1]", grads=c.x([3, 2, 2, 1]), **boxes(),
          image=c.x([2, 4, 3, 2]))


def _drawing(c):
    for channels in [1, 3, 4]:
        images = c.feed(np.full([2, 6, 7, channels], 0.25, f32))
        c.op("DrawBoundingBoxes", images=images, boxes=_boxes(c, 2, 12))
        for count in [0, 2]:
            c.op("DrawBoundingBoxesV2", images=images, boxes=c.x([2, 9, 4], f32, -0.5, 1.5),
                 colors=c.x([count, 4]))
    c.bad("DrawBoundingBoxes", "channels", images=c.x([1, 2, 2, 2]), boxes=c.x([1, 1, 4]))
    c.bad("DrawBoundingBoxesV2", "colors", images=c.x([1, 2, 2, 3]), boxes=c.x([1, 1, 4]),
          colors=c.x([1, 2]))


def _glimpses(c):
    ops, zero = ["ExtractGlimpse", "ExtractGlimpseV2"], dict(uniform_noise=False, noise="zero")
    for op, centered, normalized in product(ops, [False, True], [False, True]):
        reach = 1 if normalized else 4
        c.op(op, input=c.x([4, 4, 5, 1]), size=c.p([c.int(1, 6), c.int(1, 4)]), centered=centered,
             offsets=c.x([4, 2], f32, -reach, reach), normalized=normalized, **zero)
    # Noise stays within the image's range, so on a flat image it is known.
    for noise in ["uniform", "gaussian", ""]:
        c.op("ExtractGlimpseV2", input=np.full([1, 2, 2, 2], 5, f32), size=[3, 4],
             offsets=c.x([1, 2]), uniform_noise=False, noise=noise)
    c.op("ExtractGlimpseV2", input=c.x([1, 2, 2, 1]), size=[0, 2], offsets=c.x([1, 2]))
    c.bad("ExtractGlimpseV2", "[3,2]", input=c.x([2, 2, 2, 1]), size=[1, 1], offsets=c.x([3, 2]))


def _sampling(c):
    def boxes():
        return c.feed(np.clip(_boxes(c, 1, 2).value, 0, 1))

    for dtype in [u8, i8, i16, i32, i64]:
        size = c.x([3], dtype, 20, 120)
        c.op("SampleDistortedBoundingBox", image_size=size, bounding_boxes=boxes(), seed=3, seed2=4)
        c.op("SampleDistortedBoundingBoxV2", image_size=size, bounding_boxes=boxes(), seed=5,
             min_object_covered=0.9, max_attempts=c.int(1, 30), area_range=[0.1, 0.6])
    for dtype, ratios in product([i32, i64], [[0.75, 1.33], [0.2, 5], [3, 3], [100, 200]]):
        c.op("StatelessSampleDistortedBoundingBox", image_size=c.x([3], i32, 1, 900),
             bounding_boxes=c.x([1, 0, 4]), min_object_covered=0.3, seed=c.x([2], dtype, -99, 99),
             aspect_ratio_range=ratios, use_image_if_no_bounding_boxes=True)
    c.bad("SampleDistortedBoundingBox", "empty", image_size=[9, 9, 3],
          bounding_boxes=c.x([1, 0, 4]))
    c.bad("SampleDistortedBoundingBox", "1.5", image_size=[9, 9, 3],
          bounding_boxes=c.feed([[[0, 0, 1, 1.5]]], f32))


def _patches(c):
    for dtype, padding in zip(_REAL_TYPES, _PADDINGS * 6):
        c.op("ExtractVolumePatches", input=c.x([c.int(1, 2), 3, 2, 3, c.int(1, 2)], dtype),
             ksizes=[1, *c.shape(3, 1, 3 if padding == "SAME" else 2), 1],
             strides=[1, *c.shape(3, 1, 3), 1], padding=padding)
    c.bad("ExtractVolumePatches", "ksizes", input=c.x([2, 2, 2, 2, 1]), ksizes=[2, 1, 1, 1, 1],
          strides=[1] * 5, padding="SAME")


def _dilation(c):
    def add(images, weights, strides, rates, padding):
        window = dict(strides=[1, *strides, 1], rates=[1, *rates, 1], padding=padding)

        def build(x, w):
            y = raw.Dilation2D(input=x, filter=w, **window)
            return [y, *(op(input=x, filter=w, out_backprop=y, **window)
                         for op in [raw.Dilation2DBackpropInput, raw.Dilation2DBackpropFilter])]

        c.graph("Dilation2D", build, images, weights, slack=1 if images.value.dtype != f32 else 10)

    for dtype, padding in zip(_REAL_TYPES, _PADDINGS * 6):
        # Small integers make equal maxima, and sums that are exact in every type.
        images, weights = (c.feed(c.array(s, i32, 0, 3), dtype) for s in [[2, 5, 5, 2], [2, 3, 2]])
        add(images, weights, c.shape(2, 1, 2), c.shape(2, 1, 2), padding)
    for padding, channels in product(_PADDINGS, [1, 3]):
        add(c.x([1, 2, 39 if channels == 1 else 21, channels]), c.x([2, 3, channels]), [1, 1],
            [1, 2], padding)
    add(c.x([1, 2, 2, 19]), c.x([2, 2, 19]), [1, 1], [1, 1], "SAME")
    add(c.x([2, 3, 3, 1], i8, 90, 127), c.x([2, 2, 1], i8, 0, 30), [1, 1], [1, 1], "VALID")
    add(c.x([0, 3, 3, 1]), c.x([2, 2, 1]), [1, 1], [1, 1], "VALID")
    c.op("Dilation2D", input=c.x([1, 2, 2, 1]), filter=c.x([2, 2, 1]), strides=[1] * 4,
         rates=[1, 3, 3, 1], padding="SAME")
    c.graph("erosion", lambda x, w: tf.nn.erosion2d(x, w, [1] * 4, "SAME", "NHWC", [1] * 4),
            c.x([1, 3, 4, 2]), c.x([3, 2, 2]))
    c.bad("Dilation2D", "channels", input=c.x([1, 3, 3, 2]), filter=c.x([2, 2, 1]),
          strides=[1] * 4, rates=[1] * 4, padding="SAME")


def _argmax(c):
    for dtype, padding in zip([f32, *_REAL_TYPES, f32], _PADDINGS * 7):
        window = dict(ksize=[1, *c.shape(2, 1, 3), 1], strides=[1, *c.shape(2, 1, 2), 1],
                      padding=padding, include_batch_in_index=c.pick([False, True]))

        def build(x):
            y, indices = raw.MaxPoolWithArgmax(input=x, **window)
            return y, indices, raw.MaxPoolGradWithArgmax(input=x, grad=y, argmax=indices, **window)

        c.graph("MaxPoolWithArgmax", build, c.feed(c.array([2, 4, 3, 2], i32, 0, 5), dtype))
    window = dict(ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    c.op("MaxPoolWithArgmax", input=c.x([2, 2, 2, 19]), Targmax=i32, **window)
    # TensorFlow has no kernel for this one on a CPU.
    x, indices = c.x([2, 2, 4, 1]), np.array([[5, 2], [0, 7]], i64)
    c.graph("MaxPoolGradGradWithArgmax", lambda x: raw.MaxPoolGradGradWithArgmax(
        input=x, grad=x, argmax=indices.reshape([2, 1, 2, 1]), **window), x,
        want=[np.take_along_axis(x.value.reshape([2, 8]), indices, 1).reshape([2, 1, 2, 1])])
    c.bad("MaxPoolGradWithArgmax", "[1,2,2,1]", input=c.x([1, 2, 2, 1]), grad=c.x([1, 2, 2, 1]),
          argmax=np.zeros([1, 1, 1, 1], i64), **window)


def _fractional(c):
    forms = product([False, True], [False, True], ["Max", "Avg"])
    for (pseudo_random, overlapping, kind), dtype in zip(list(forms) * 2, [f32] * 8 + [
            f64, f64, i32, i32, i64, i64]):
        attrs = dict(pooling_ratio=[1, *c.array([2], f64, 1, 2.6), 1], pseudo_random=pseudo_random,
                     overlapping=overlapping, deterministic=True, seed=c.int(1, 99), seed2=7)

        def build(x):
            y, rows, columns = getattr(raw, f"Fractional{kind}Pool")(value=x, **attrs)
            original = dict(orig_input=x, orig_output=y) if kind == "Max" else dict(
                orig_input_tensor_shape=tf.shape(x, i64))
            # TensorFlow infers sequences that are one too short, so their shapes are hidden.
            rows, columns = (tf1.placeholder_with_default(t, None) for t in [rows, columns])
            return y, rows, columns, getattr(raw, f"Fractional{kind}PoolGrad")(
                **original, out_backprop=y, row_pooling_sequence=rows,
                col_pooling_sequence=columns, overlapping=overlapping)

        shape = c.pick([[2, 7, 9, 1], [1, 5, 4, 5]])
        c.graph(f"Fractional{kind}Pool", build, c.feed(c.array(shape, i32, -40, 40), dtype))
    c.bad("FractionalMaxPool", "pooling_ratio", value=c.x([1, 2, 2, 1]), pooling_ratio=[1, 3, 1, 1])
    c.bad("FractionalAvgPool", "deterministic", value=c.x([1, 4, 4, 1]),
          pooling_ratio=[1, 2, 2, 1], seed=1)


def _conv(c):
    for dtype, padding in zip([f32, f32, f64, f16, bf16, i32], _PADDINGS * 3):
        for batch, sides in [([2], [4, 3]), ([2, 1, 2], [3, 3]), ([1], [3, 2, 3])]:
            c.op("Conv", input=c.x([*batch, *sides, 2], dtype), batch_dims=len(batch), _slack=10,
                 filter=c.x([2] * len(sides) + [2, 2], dtype), padding=padding,
                 strides=[1, *c.shape(len(sides), 1, 2), 1])
    c.op("Conv", input=c.x([1, 4, 4, 2]), filter=c.x([2, 2, 2, 3]), strides=[1] * 4, _slack=10,
         dilations=[1, 2, 1, 1], padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0])
    # TensorFlow's Conv takes neither groups nor channels first on a CPU, so its Conv2D answers.
    x, w = c.x([2, 2, 4, 3, 3]), c.array([2, 2, 2, 6])
    with tf.Graph().as_default(), tf1.Session() as session:
        halves = zip(np.split(np.moveaxis(x.value, 2, -1), 2, -1), np.split(w, 2, -1))
        want = np.concatenate(session.run([tf.nn.conv2d(a, b, 1, "SAME") for a, b in halves]), -1)
    c.graph("Conv", lambda x: raw.Conv(input=x, filter=w, strides=[1] * 4, padding="SAME", groups=2,
                                       data_format="CHANNELS_FIRST", batch_dims=2),
            x, want=[np.moveaxis(want, -1, 2)], slack=10, declared="unknown")
    c.bad("Conv", "[1,3,3,4]", input=c.x([1, 3, 3, 4]), filter=c.x([1, 1, 2, 2]), strides=[1] * 4,
          padding="SAME")


def _fused(c):
    for (mode, padding), dtype in zip(list(product(["REFLECT", "SYMMETRIC"], _PADDINGS)) * 2,
                                      [f32] * 4 + [f64, f64, f16]):
        def common(given):
            pads = [[0, 0], c.shape(2, 0, 2), c.shape(2, 0, 2), [0, 0]]
            return dict(input=c.x([1, 3, 3, 2], dtype, -1, 1), paddings=given(pads, i32),
                        filter=c.pick([c.x, c.array])([3, 2, 2, 2], dtype, -1, 1), _slack=10,
                        strides=[1, *c.shape(2, 1, 2), 1], padding=padding, mode=mode)

        c.op("FusedPadConv2D", **common(np.array))  # TensorFlow cannot be fed its paddings.
        c.op("FusedResizeAndPadConv2D", size=c.p([5, 4]), **common(c.p),
             resize_align_corners=c.pick([False, True]))
    # TensorFlow's kernel takes rows of one image for those of the next, so its plain ops answer.
    x, w, pads = c.x([3, 2, 2, 2]), c.array([2, 2, 2, 1]), [[0, 0], [1, 0], [0, 2], [0, 0]]
    with tf.Graph().as_default(), tf1.Session() as session:
        padded = tf.pad(tf1.image.resize_bilinear(x.value, [3, 4]), pads, "REFLECT")
        want = session.run([tf.nn.conv2d(padded, w, 1, "SAME")])
    c.graph("FusedResizeAndPadConv2D", lambda x: raw.FusedResizeAndPadConv2D(
        input=x, size=[3, 4], paddings=pads, filter=w, mode="REFLECT", strides=[1] * 4,
        padding="SAME"), x, want=want, slack=10)
    c.bad("FusedPadConv2D", "REFLECT", input=c.x([1, 2, 2, 1]), filter=c.x([1, 1, 1, 1]),
          paddings=[[0, 0], [2, 0], [0, 0], [0, 0]], mode="REFLECT", strides=[1] * 4,
          padding="SAME")


def _global_norm(c):
    forward = gen_nn_ops._batch_norm_with_global_normalization
    backward = gen_nn_ops.batch_norm_with_global_normalization_grad
    for dtype, scales in product([f32, f64, f16], [False, True]):
        attrs = dict(variance_epsilon=0.001, scale_after_normalization=scales)
        x, statistics = c.x([2, 2, 1, 3], dtype), [c.x([3], dtype), c.x([3], dtype, 0.5, 2)]
        c.graph("BatchNormWithGlobalNormalization", in_version(8, forward, **attrs),
                x, *statistics, c.x([3], dtype), c.x([3], dtype), slack=4)
        c.graph("BatchNormWithGlobalNormalizationGrad", in_version(8, backward, **attrs),
                x, *statistics, c.x([3], dtype), c.x([2, 2, 1, 3], dtype), slack=10)
    for scales in [False, True]:
        def layer(x):
            y = tf.nn.conv2d(x, c.array([3, 3, 2, 4]), 1, "SAME")
            vectors = [c.array([4]), c.array([4], f32, 0.5, 2), c.array([4]), c.array([4])]
            return tf.nn.relu(forward(y, *vectors, 0.001, scales))

        c.graph("inception_layer", in_version(1, layer), c.x([1, 3, 3, 2]), slack=10)
    c.graph("BatchNormWithGlobalNormalization", in_version(8, forward, **attrs), c.x([1, 1, 1, 2]),
            c.x([2]), c.x([2, 1]), c.x([2]), c.x([2]), refused=True, mentions=["[2,1]"])
