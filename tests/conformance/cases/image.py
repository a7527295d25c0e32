"""Image files, resizing and its gradients, boxes and colour spaces."""

import io
import struct
import zlib
from itertools import product

import numpy as np
import tensorflow as tf
from PIL import Image

from conformance.dtypes import FLOATS, bf16, f16, f32, f64, i8, i16, i32, i64, string, u8, u16

_PIXEL_TYPES = [f32, u8, f64, f16, bf16, i8, i16, u16, i32, i64]
_ALIGNMENTS = [
    dict(align_corners=corners, half_pixel_centers=centres)
    for corners, centres in [(False, False), (True, False), (False, True)]
]


def record(c):
    _png(c)
    _jpeg(c)
    _other_formats(c)
    _encoding(c)
    _resizing(c)
    _boxes(c)
    for dtype, op in product([f32, f64], ["RGBToHSV", "HSVToRGB"]):
        c.op(op, images=c.x([4, 5, 3], dtype, 0, 1))
        c.op(op, images=c.feed(list(product([0, 0.5, 1], repeat=3)), dtype))
    c.bad("RGBToHSV", "3 channels", "[2,4]", images=c.x([2, 4]))


def _picture(c, mode, height=7, width=10):
    image = Image.fromarray(c.array([height, width, 4], u8, 0, 255))
    return image.convert("RGB").quantize(200) if mode == "P" else image.convert(mode)


def _saved(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def _interlaced_png(pixels):
    """RGB bytes in Adam7's seven passes, which Pillow cannot write."""
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 1)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + data, b"IEND"]))


def _decode(c, op, file, **attrs):
    c.op(op, contents=c.feed(file, string), **attrs)


def _refuse(c, op, file, *mentions, **attrs):
    c.bad(op, *mentions, contents=c.feed(file, string), **attrs)


def _png(c):
    files = [_saved(_picture(c, mode), "PNG") for mode in ["RGB", "RGBA", "L", "LA", "P"]]
    files.append(_saved(_picture(c, "P"), "PNG", transparency=3))
    files.append(_saved(Image.fromarray(c.array([5, 6], u8, 0, 3)), "PNG", transparency=2))
    files.append(_saved(Image.fromarray(c.array([5, 6], u16, 0, 65535)), "PNG"))
    files.append(tf.io.encode_png(c.array([5, 6, 4], u16, 0, 65535)).numpy())
    files.append(_interlaced_png(c.array([9, 10, 3], u8, 0, 255)))
    for file, channels, dtype in product(files, [0, 1, 3, 4], [u8, u16]):
        _decode(c, "DecodePng", file, channels=channels, dtype=dtype)
    # With fewer than 8 bits, TensorFlow's fourth channel is not opaque.
    few_colors = _picture(c, "RGB").quantize(11)
    for image, channels in product([_picture(c, "1"), few_colors], [0, 1, 3]):
        _decode(c, "DecodePng", _saved(image, "PNG"), channels=channels)
    _refuse(c, "DecodePng", files[0][:-60], "truncated")


def _jpeg(c):
    kinds = [("RGB", dict(subsampling=s)) for s in range(3)]
    kinds += [("RGB", dict(progressive=True)), ("L", {}), ("CMYK", {})]
    for mode, options in kinds:
        file = _saved(_picture(c, mode, 21, 35), "JPEG", **options)
        for channels in [0, 1, 3]:
            _decode(c, "DecodeJpeg", file, channels=channels, _slack=2)
        _decode(c, "DecodeJpeg", file, dct_method="INTEGER_ACCURATE", fancy_upscaling=False)
        _decode(c, "DecodeJpeg", file, ratio=c.pick([2, 4, 8]), _slack=2)
        _decode(c, "ExtractJpegShape", file, output_type=c.pick([i32, i64]))
        window = [c.int(0, 17), c.int(0, 25), c.int(1, 4), c.int(5, 10)]
        _decode(c, "DecodeAndCropJpeg", file, crop_window=c.p(window), channels=3, _slack=2)
    file = _saved(_picture(c, "RGB", 48, 16), "JPEG", subsampling=0)
    _decode(c, "DecodeAndCropJpeg", file, crop_window=[9, 1, 7, 5], ratio=2, _slack=2)

    def before_the_cut(contents):
        # From the cut on, TensorFlow's pixels may be noise.
        image = tf.io.decode_jpeg(contents, try_recover_truncated=True)
        return image[:16], tf.shape(image)

    half = file[: (file.index(b"\xff\xda") + len(file)) // 2]
    c.graph("recovered_jpeg", before_the_cut, c.feed(half, string), slack=2)
    _decode(c, "DecodeJpeg", file[:-40], acceptable_fraction=0.5, _slack=2)
    _refuse(c, "DecodeJpeg", file[:-40], "truncated")
    _refuse(c, "DecodeAndCropJpeg", file, "[40,0,9,1]", "48 high", crop_window=[40, 0, 9, 1])


def _other_formats(c):
    frames = [_picture(c, "P", 18, 5) for _ in range(3)]
    still = _saved(frames[0], "GIF")
    moving = _saved(frames[0], "GIF", save_all=True, append_images=frames[1:])
    patched = frames[0].copy()
    patched.paste(frames[1].crop((0, 0, 2, 3)), (1, 2))
    partial = _saved(frames[0], "GIF", save_all=True, append_images=[patched])
    png, jpeg, bmp = (_saved(_picture(c, "RGB"), form) for form in ["PNG", "JPEG", "BMP"])
    for file in [still, moving, partial, png, jpeg, bmp]:
        for op in ["DecodePng", "DecodeJpeg", "DecodeGif", "DecodeBmp"]:
            _decode(c, op, file, _slack=2)
        for dtype, expand in product([u8, u16, f32], [False, True]):
            if file is not jpeg or dtype is u8:  # Its slack holds only for bytes.
                _decode(c, "DecodeImage", file, dtype=dtype, expand_animations=expand, _slack=2)
    for mode, channels in product(["L", "RGB", "RGBA"], [0, 3, 4]):
        _decode(c, "DecodeBmp", _saved(_picture(c, mode, 3, 5), "BMP"), channels=channels)
    _refuse(c, "DecodePng", moving, "3 frames")
    _refuse(c, "DecodeJpeg", bmp, "BMP", "DecodeImage")
    _refuse(c, "DecodeBmp", bmp[:-1], "truncated")
    _refuse(c, "DecodeImage", b"plain text", "plain text")


def _encoding(c):
    # Compressed bytes depend on the library's version, so the pixels are compared.
    for channels, dtype in product([1, 2, 3, 4], [u8, u16]):
        def round_trip(x):
            files = tf.raw_ops.EncodePng(image=x, compression=c.int(-1, 9))
            return tf.io.decode_png(files[1], dtype=dtype), tf.shape(files)

        c.graph("EncodePng", round_trip, c.x([2, 4, 5, channels], dtype, 0, np.iinfo(dtype).max))
    variants = [
        {}, dict(quality=30, optimize_size=True), dict(progressive=True),
        dict(chroma_downsampling=False, xmp_metadata="<x/>", density_unit="cm"),
    ]
    for channels, attrs in product([1, 3], variants):
        def round_trip(x):
            file = tf.raw_ops.EncodeJpeg(image=x, **attrs)
            return tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE")

        c.graph("EncodeJpeg", round_trip, c.x([11, 19, channels], u8, 0, 255), slack=2)
    c.bad("EncodeJpeg", "[2,2,4]", image=c.x([2, 2, 4], u8))


def _resizing(c):
    def images(height, width, dtype):
        return c.x([c.int(1, 2), height, width, c.pick([1, 2, 3, 5])], dtype, 0, 100)

    sizes = [([4, 5], [7, 9]), ([9, 11], [4, 3]), ([3, 4], [1, 1]), ([1, 6], [3, 6])]
    for (old, new), alignment in product([*sizes, ([3, 4], [3, 4])], _ALIGNMENTS):
        for op in ["ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"]:
            c.op(op, images=images(*old, c.pick(_PIXEL_TYPES)), size=c.p(new), **alignment)
        c.op(
            "ResizeArea", images=images(*old, c.pick(_PIXEL_TYPES)), size=c.p(new),
            align_corners=alignment["align_corners"],
        )
        grads = c.x([2, *new, 3])
        for op, dtype in product(["ResizeBilinearGrad", "ResizeBicubicGrad"], [f32, f64]):
            # The gradients are floats, and so is the arithmetic.
            original = c.feed(np.zeros([2, *old, 3]), dtype)
            slack = 1e5 if dtype is f64 else 1
            c.op(op, grads=grads, original_image=original, **alignment, _slack=slack)
        grads = c.x([2, *new, 2], c.pick([f32, f64, i32, u8]))
        c.op("ResizeNearestNeighborGrad", grads=grads, size=c.p(old), **alignment)
    for dtype in FLOATS:
        original = c.feed(np.zeros([1, 5, 5, 1]), dtype)
        grads = c.feed(c.array([1, 2, 2, 1], i32), f32)
        c.op("ResizeBilinearGrad", grads=grads, original_image=original)
    c.op("ResizeBilinear", images=c.x([0, 2, 2, 3]), size=[3, 3])
    c.bad("ResizeBilinear", "positive", "got 0", images=c.x([1, 2, 2, 1]), size=c.feed([0, 3], i32))
    c.bad("ResizeArea", "[1,0,2,1]", images=c.x([1, 0, 2, 1]), size=[3, 3])


def _boxes(c):
    for method, size in product(["bilinear", "nearest"], [[4, 3], [1, 1], [1, 6]]):
        for dtype in [f32, c.pick(_PIXEL_TYPES)]:
            c.op(
                "CropAndResize", image=c.x([2, 6, 7, c.pick([1, 3, 4])], dtype, 0, 100),
                boxes=c.x([6, 4], f32, -0.2, 1.2), box_ind=c.x([6], i32, 0, 1),
                crop_size=c.p(size), method=method, extrapolation_value=9.0,
            )
    one = dict(image=c.x([1, 3, 3, 1]), boxes=c.feed([[0, 0, 1, 1]], f32), crop_size=[5, 5])
    c.op("CropAndResize", box_ind=[0], **one)
    c.bad("CropAndResize", "box_ind[0] is 1", box_ind=c.feed([1], i32), **one)

    for count, most in [(0, 3), (9, 0), (50, 12), (50, 60)]:
        # Few distinct scores give ties. Some boxes are flipped, and some have no area.
        boxes = c.feed(c.array([count, 4], i32, 0, 9) / 8, f32)
        scores = c.feed(c.array([count], i32, -3, 12) / 8, f32)
        given = dict(boxes=boxes, scores=scores, max_output_size=c.p(most))
        c.op("NonMaxSuppression", iou_threshold=0.25, **given)
        given["iou_threshold"] = f32(c.pick([0, 0.25, 0.5]))
        c.op("NonMaxSuppressionV2", **given)
        given["score_threshold"] = f32(0.25)
        c.op("NonMaxSuppressionV3", **given)
        for pad in [False, True]:
            c.op("NonMaxSuppressionV4", pad_to_max_output_size=pad, **given)
            c.op("NonMaxSuppressionV5", soft_nms_sigma=f32(0), pad_to_max_output_size=pad, **given)
        given["scores"] = c.x([count], f32, 0, 1)
        c.op("NonMaxSuppressionV5", soft_nms_sigma=f32(0.5), **given)
    given = dict(boxes=c.x([9, 4], f16), scores=c.x([9], f16), max_output_size=4)
    c.op("NonMaxSuppressionV2", iou_threshold=f16(0.3), **given)
    c.bad("NonMaxSuppressionV2", "iou_threshold", "1.5", iou_threshold=f32(1.5), **given)
