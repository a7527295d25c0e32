"""Images, signals and random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Build, Family
from sweep.recipes.types import COMPLEX, FLOAT, PARTS

if TYPE_CHECKING:
    from sweep.maker import Maker

IMAGES, SIGNALS, RANDOM = Family("image"), Family("signal"), Family("random")
_PHOTO = [1, -1, -1, 3]
_BYTES = ["uint8"]


def _size(m: Maker, factor: float) -> list[int]:
    return [int(size * factor) for size in m.shape(*_PHOTO)[1:3]]


def _decode(kind: str, *arguments: Any) -> Build:
    return lambda m: m.op(m.photo([-1, -1], kind), *arguments)


def _encode(m: Maker) -> Any:
    """Two encoders write different bytes, so the check decodes them."""
    contents = m.op(m.feed(m.pixels([-1, -1]), m.dtype))
    is_png = m.op_name == "EncodePng"
    m.checked = m.tf.io.decode_png(contents, dtype=m.dtype) if is_png else (
        m.tf.io.decode_jpeg(contents))
    return contents


def _suppression(*limits: float) -> Build:
    def build(m: Maker) -> Any:
        count = m.n // 40
        corners = m.array([count, 2], 0, 1)
        boxes = m.feed(corners[:, [0, 1, 0, 1]] + [0, 0, 0.125, 0.125], m.dtype)
        scores = m.feed(1.003 ** m.rng.permutation(count), m.dtype)  # They differ even in float16.
        return m.op(boxes, scores, 100, *map(m.typed, limits))
    return build


_add = IMAGES.add
_add("ResizeBilinear ResizeBicubic ResizeArea ResizeNearestNeighbor",
     down=lambda m: m.op(m.x(_PHOTO, 0, 99), _size(m, 0.6)),
     up=lambda m: m.op(m.x([1, *_size(m, 0.6), 3], 0, 99), _size(m, 1)))
_add("ResizeBilinearGrad ResizeBicubicGrad",
     lambda m: m.op(m.x(_PHOTO, dtype="float32"), m.x([1, *_size(m, 0.6), 3])))
_add("ResizeNearestNeighborGrad", lambda m: m.op(m.x(_PHOTO), _size(m, 0.6)))
_add("CropAndResize", lambda m: m.op(m.x(_PHOTO, 0, 99), m.x([4, 4], 0, 1, "float32"), [0] * 4,
                                     _size(m, 0.5)))
_add("RGBToHSV HSVToRGB", lambda m: m.op(m.x(_PHOTO, 0, 1)))
_add("NonMaxSuppression", _suppression(), types=FLOAT)
_add("NonMaxSuppressionV2", _suppression(0.5))
_add("NonMaxSuppressionV3 NonMaxSuppressionV4", _suppression(0.5, 0))
_add("NonMaxSuppressionV5", _suppression(0.5, 0, 0.5), types=FLOAT)  # In float16, scores tie.
_add("DecodeJpeg DecodeImage", _decode("JPEG"), types=_BYTES, slack=4)
_add("DecodeAndCropJpeg", _decode("JPEG", [2, 2, 12, 12]), types=_BYTES, slack=4)
_add("DecodePng", lambda m: m.op(m.photo([-1, -1], "PNG"), dtype=m.dtype))
_add("DecodeGif", _decode("GIF"), types=_BYTES)
_add("DecodeBmp", _decode("BMP"), types=_BYTES)
_add("EncodeJpeg", _encode, types=_BYTES, slack=4)
_add("EncodePng", _encode)


def _transform(*lengths: int) -> Build:
    """A batch of transforms of these lengths."""
    def build(m: Maker) -> Any:
        if "RFFT" not in m.op_name:
            return m.op(m.x([-1, *lengths]))
        part = PARTS[m.dtype]
        signal = m.x([-1, *lengths], dtype=part)
        if not m.op_name.startswith("I"):
            return m.op(signal, lengths, m.dtype)
        return m.op(m.computed(m.other_op(m.op_name[1:], signal, lengths, m.dtype)), lengths, part)
    return build


def _sound(m: Maker) -> Any:
    return m.x([-1, 1], -1, 1)


_add = SIGNALS.add
_add("FFT IFFT RFFT IRFFT", types=COMPLEX, power_of_two=_transform(256), mixed=_transform(360))
_add("FFT2D IFFT2D RFFT2D IRFFT2D", _transform(16, 32), types=COMPLEX)
_add("FFT3D IFFT3D RFFT3D IRFFT3D", _transform(4, 8, 16), types=COMPLEX)
_add("AudioSpectrogram", lambda m: m.op(_sound(m), 400, 160), types=FLOAT)
_add("Mfcc", lambda m: m.op(m.x([1, -1, 257], 0, 9), 16000), types=FLOAT)
_add("EncodeWav", lambda m: m.op(_sound(m), 16000), types=FLOAT)
_add("DecodeWav", lambda m: m.op(m.computed(m.other_op("EncodeWav", _sound(m), 16000))),
     types=FLOAT)


def _seed(m: Maker) -> Any:
    return m.indices([2], 9999)


def _philox(m: Maker) -> list[Any]:
    """A key, a counter and the algorithm's number."""
    return [m.indices([1], 9999, "uint64"), m.indices([2], 9999, "uint64"), 1]


def _limits(m: Maker) -> list[Any]:
    return [m.typed(0), m.typed(1000)]


_add = RANDOM.add
_add("RandomUniform RandomStandardNormal TruncatedNormal", lambda m: m.op([m.n], m.dtype, seed=1))
_add("RandomUniformInt", lambda m: m.op([m.n], *_limits(m), seed=1), types="Tout")
_add("RandomShuffle", lambda m: m.op(m.x(), seed=1))
_add("Multinomial", lambda m: m.op(m.x([8, -1]), 4, seed=1))
_add("StatelessMultinomial", lambda m: m.op(m.x([8, -1]), 4, _seed(m)))
_add("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal",
     lambda m: m.op([m.n], _seed(m), dtype=m.dtype))
_add("StatelessRandomUniformInt", lambda m: m.op([m.n], _seed(m), *_limits(m)))
_add("""StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2
     StatelessRandomUniformFullIntV2""", lambda m: m.op([m.n], *_philox(m), dtype=m.dtype))
_add("StatelessRandomUniformIntV2", lambda m: m.op([m.n], *_philox(m), *_limits(m)))
