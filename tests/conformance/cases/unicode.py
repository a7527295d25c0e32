"""Encodings, scripts, fingerprints, compressed strings, and the first parser of sequences."""

import gzip
import zlib
from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import ANY, c128, f32, i32, i64, string

_TEXTS = ["", "plain", "żółw\t€", "😀 𝄞\x01", "日本語" * 70]
_OUTPUTS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]
_MALFORMED = {
    "UTF-8": [b"a\xffb", b"\xe2\x82", b"\xed\xa0\x80\n"],
    "UTF-16-BE": [b"\xd8\0\0a\xdc\0\0b\xd8\0\xd8\0\xdc\0\xd8\0\0", b"\0a\0", b"\xd8\0"],
    "UTF-16LE": [b"\0\xd8a\0\0\xdc\n\0"],
    "UTF-32-BE": [b"\0\x11\0\0\0\0\xd8\0\0\0\0a\0\0", b"\xff\xff\xff\xff"],
    "US-ASCII": [b"a\x80\xff\x1f"],
}


def record(c):
    for part in [_encodings, _scripts, _fingerprints, _compressed, _sequences]:
        part(c)


def _decode_and_transcode(c, texts, **attrs):
    texts = c.feed(texts, string)
    c.op("UnicodeDecodeWithOffsets", input=texts, **attrs)
    c.op("UnicodeTranscode", input=texts, output_encoding=c.pick(_OUTPUTS), **attrs)


def _encodings(c):
    for name in [*_OUTPUTS, "utf_16_le", "UTF-32LE"]:
        _decode_and_transcode(c, [text.encode(name) for text in _TEXTS], input_encoding=name)
    for bits in [16, 32]:
        marked = ["\ufeffa😀".encode(f"utf-{bits}-{order}") for order in ["le", "be"]]
        # One at a time, since TensorFlow reads a whole batch in the byte order of its first string.
        for text in [*marked, "ż".encode(f"utf-{bits}-be")]:
            _decode_and_transcode(c, [text], input_encoding=f"UTF-{bits}")
    for name in ["latin1", "ISO-8859-1", "windows-1252", "cp1252", "ascii"]:
        _decode_and_transcode(c, [[bytes(range(120, 170))], [b"\xff"]], input_encoding=name)
    for (name, texts), errors in product(_MALFORMED.items(), ["replace", "ignore"]):
        _decode_and_transcode(c, texts, input_encoding=name, errors=errors,
                              replacement_char=c.pick([63, 0x1F600]),
                              replace_control_characters=c.pick([False, True]))
    _decode_and_transcode(c, b"\xef\xbb\xbfa", input_encoding="utf8")
    _decode_and_transcode(c, [], input_encoding="UTF-8")
    strict = dict(errors="strict", output_encoding="UTF-8")
    for name, texts in _MALFORMED.items():
        c.bad("UnicodeTranscode", "element 0", name, input=c.feed(texts, string),
              input_encoding=name, **strict)
    controls = dict(input=c.feed([b"a\n"], string), input_encoding="UTF-8",
                    replace_control_characters=True)
    c.bad("UnicodeTranscode", "control", "byte 1", **controls, **strict)
    c.op("UnicodeDecodeWithOffsets", errors="strict", **controls)
    c.bad("UnicodeDecodeWithOffsets", "nonsense", input=c.x([1], string), input_encoding="nonsense")
    codes = [97, 0x17C, 0x1F600, 0xD800, -1, 0x110000, 0xFFFE, 0xFDD0, 0x10FFFF, 0xFFFD]
    for name, errors in product(_OUTPUTS, ["replace", "ignore"]):
        # Where it ignores errors, TensorFlow writes a lone surrogate.
        codes[3] = 0xD800 if errors == "replace" else 0xD7FF
        c.op("UnicodeEncode", input_values=c.feed(codes, i32), input_splits=c.feed([0, 3, 3, 10]),
             output_encoding=name, errors=errors)


def _scripts(c):
    """Later versions of Unicode add characters, so these are old ones, or never will be any."""
    text = "a1 é\u0301ЖΩאب中あアㄅ한กदঅஅ😀ᚠᎠ𐌰𓀀⠁ꀀ\U000e0001\U000e0100"
    codes = [*map(ord, text), 0, 0xD800, 0xE000, 0xFFFF, 0x10FFFF, -1, 0x110000, -2**31]
    c.op("UnicodeScript", input=c.feed(codes, i32))
    c.op("UnicodeScript", input=c.feed(65, i32))


def _fingerprints(c):
    for dtype in [*ANY, c128]:
        c.op("Fingerprint", data=c.x(c.shape(c.int(1, 3)), dtype), method="farmhash64")
    for shape, dtype in [([4], string), ([4, 1], string), ([2, 9], string), ([0], string),
                         ([2, 0], f32), ([0, 3], f32), ([2, 70], i32)]:
        c.op("Fingerprint", data=c.x(shape, dtype), method=c.feed(b"farmhash64", string))
    c.bad("Fingerprint", "md5", data=c.x([2]), method=c.feed(b"md5", string))
    c.bad("Fingerprint", "rank", data=c.x([]), method="farmhash64")


def _compressed(c):
    for kind, pack in [("ZLIB", zlib.compress), ("GZIP", lambda x: gzip.compress(x, mtime=0))]:
        whole = [pack(text) for text in [b"", b"word", b"a long text " * 9000]]
        odd = [b"", whole[1] * 2, pack(b"hello" * 3)[:-7]]
        c.op("DecodeCompressed", bytes=c.feed([whole, odd], string), compression_type=kind)
        c.bad("DecodeCompressed", "element 1", kind, bytes=c.feed([whole[1], b"plain"], string),
              compression_type=kind)
    c.op("DecodeCompressed", bytes=c.x([3], string))
    c.bad("DecodeCompressed", "LZ4", bytes=c.x([3], string), compression_type="LZ4")


def _sequences(c):
    def example(steps):
        message = tf.train.SequenceExample()
        message.context.feature["id"].int64_list.value.append(c.int(0, 99))
        message.context.feature["tags"].bytes_list.value.extend(c.array([steps], string))
        for _ in range(steps):
            lists = message.feature_lists.feature_list
            lists["frames"].feature.add().float_list.value.extend(c.array([2]))
            lists["words"].feature.add().int64_list.value.extend(c.array([c.int(0, 2)], i64))
        return message.SerializeToString(deterministic=True)

    arguments = dict(
        serialized=c.feed([example(2), example(0), example(3)], string),
        debug_name=np.zeros(0, string),
        context_dense_defaults=[np.zeros(0, i64), np.array([7, 8], f32)],
        context_sparse_keys=["tags"], context_sparse_types=[tf.string], Ncontext_sparse=1,
        context_dense_keys=["id", "absent"], context_dense_shapes=[[], [2]], Ncontext_dense=2,
        feature_list_sparse_keys=["words"], feature_list_sparse_types=[i64], Nfeature_list_sparse=1,
        feature_list_dense_keys=["frames"], feature_list_dense_types=[f32],
        feature_list_dense_shapes=[[2]], Nfeature_list_dense=1)
    c.op("ParseSequenceExample", feature_list_dense_missing_assumed_empty=["frames"], **arguments)
    c.bad("ParseSequenceExample", "frames", feature_list_dense_missing_assumed_empty=[],
          **arguments)
