"""Strings: numbers, characters, tokens, patterns, hashes and encodings."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import bf16, c64, f16, f32, f64, i8, i16, i32, i64, string, u8, u32, u64

_LINES = ["The  quick, brown fox", "", " Lead and trail \t\n", "Żółw ÉTÉ", "a,b,,c,", ",", " "]
_MALFORMED = [b"a\xffb", b"\xe2\x82", b"\xe2\x82x", b"\xf0\x9f\x98", b"\xc0\x80", b"\xed\xa0\x80"]


def record(c):
    _numbers(c)
    _csv(c)
    _characters(c)
    _unicode(c)
    _joins(c)
    _splits(c)
    _ngrams(c)
    _patterns(c)
    _hashes(c)
    _encodings(c)


def _texts(c, texts):
    return c.feed([t.encode() if isinstance(t, str) else t for t in texts], string)


def _numbers(c):
    for dtype in [i8, u8, i32, i64, u64, f16, bf16, f32, f64, c64, bool, string]:
        c.op("AsString", input=c.x([4], dtype, -120, 120))
        c.op("AsString", input=c.x([4], dtype, -120, 120), width=11, fill=c.pick(" +-0"))
    extremes = c.feed([0, -0.0, 1e-30, 123456789, 3e38, np.inf, -np.inf, np.nan, 0.125], f32)
    for form in [{}, dict(scientific=True), dict(shortest=True), dict(shortest=True, fill="#")]:
        c.op("AsString", input=extremes, **form)
        c.op("AsString", input=extremes, precision=c.int(0, 3), width=9, **dict(form, fill="0"))
    c.bad("AsString", "precision", "int32", input=c.x([1], i32), precision=2)
    c.bad("AsString", "fill", '"x"', input=c.x([1]), fill="x")

    reals = ["1.5", "-2e3", " 7\n", "+.5", "1.", "1e400", "1e-400", "-inf", "NaN", "0x1p3"]
    for dtype in [f32, f64]:
        c.op("StringToNumber", string_tensor=_texts(c, reals), out_type=dtype)
    for dtype in [i32, i64, u32, u64]:
        limits = [str(np.iinfo(dtype).min), str(np.iinfo(dtype).max)]
        c.op("StringToNumber", string_tensor=_texts(c, [" +12 ", "007", *limits]), out_type=dtype)
    for text, dtype in [("1,5", f32), ("", f32), ("1e", f64), ("1.0", i32), ("2147483648", i32)]:
        c.bad("StringToNumber", f'"{text}"', string_tensor=_texts(c, ["1", text]), out_type=dtype)


def _csv(c):
    defaults = [np.array([-1], i32), np.zeros([0], f32), np.array(b"none", string), i64(7), f64(2)]
    lines = ['1,2.5,"a,""b""",9000000000,1e-200', ",7,plain,,", '"3", 4 ,"",NA,"5"', '1,2,"x\ny",,']
    c.op("DecodeCSV", records=_texts(c, lines), record_defaults=defaults, na_value="NA")
    c.op("DecodeCSV", records=_texts(c, lines), record_defaults=defaults[1:3], select_cols=[1, 2])
    words = [np.array([b"-"], string)] * 2
    tabbed = c.feed([[b'"a\tb"'], [b"\t"]], string)
    tabs = dict(field_delim="\t", use_quote_delim=False)
    c.op("DecodeCSV", records=tabbed, record_defaults=words, **tabs)
    for line, mentions in [
        ("1", ["2 fields, got 1"]),
        ("1,2,3", ["2 fields, got 3"]),
        ("1,", ["field 1", "no default"]),
        ("x,2", ["field 0", '"x"', "int32"]),
        ('1,"2', ["closing quote"]),
        ('1,2"', ["must be quoted"]),
    ]:
        records = _texts(c, ["1,2", line])
        c.bad("DecodeCSV", "record 1", *mentions, records=records, record_defaults=defaults[:2])


def _characters(c):
    lines = _texts(c, _LINES)
    special = _texts(c, ["ßẞ ŉ ǆǅ ﬁ ᾳᾈ ΐ", "İı ΟΔΟΣ Σ ΑΣ.Α ΑΣ' ΆΣ", "😀Aa", *_MALFORMED])
    c.op("StringStrip", input=lines)
    for op, encoding in product(["StringLower", "StringUpper"], ["", "utf-8"]):
        c.op(op, input=lines, encoding=encoding)
        c.op(op, input=special, encoding=encoding)
    c.bad("StringLower", "latin-1", input=lines, encoding="latin-1")
    words = _texts(c, ["abcdef", "żółwie"])
    for unit in ["BYTE", "UTF8_CHAR"]:
        c.op("StringLength", input=special, unit=unit)
        for pos, length in [(0, 0), (1, 3), (-3, 2), (-6, 99), (6, 1), (2, -1)]:
            c.op("Substr", input=words, pos=c.p(pos), len=c.p(length), unit=unit)
        for shape in [[2], [3, 1], [3, 2]]:
            pos, length = c.x(shape, i64, -6, 6), c.x(shape, i64, 0, 4)
            c.op("Substr", input=words, pos=pos, len=length, unit=unit)
        c.bad("Substr", "[-6, 6]", "got 7", input=words, pos=i32(7), len=i32(1), unit=unit)


def _unicode(c):
    texts = _texts(c, [*_LINES, *_MALFORMED, "😀"])
    # Told to ignore errors, TensorFlow still replaces a surrogate, which Runnel drops.
    for errors, dtype, invalid in [("replace", i64, 0xD800), ("ignore", i32, 2**30)]:
        codes = c.feed([97, 0x17C, 0x1F600, invalid, -1, 0x110000, 0], i32)
        repair = dict(errors=errors, replacement_char=63)
        for controls in [False, True]:
            options = dict(repair, replace_control_characters=controls, Tsplits=dtype)
            c.op("UnicodeDecode", input=texts, input_encoding="UTF-8", **options)
        rows = dict(input_values=codes, input_splits=c.feed([0, 2, 2, 7], dtype))
        c.op("UnicodeEncode", output_encoding="UTF-8", **rows, **repair)
    c.bad("UnicodeDecode", "element 7", input=texts, input_encoding="UTF-8", errors="strict")
    c.graph("unicode_split", lambda x: tf.strings.unicode_split(x, "UTF-8").to_tensor(), texts)


def _joins(c):
    lines = _texts(c, _LINES)
    c.op("StringJoin", inputs=[lines, c.x([], string), lines], separator="-")
    c.op("StringJoin", inputs=[c.x([], string), c.x([], string)])
    c.bad("StringJoin", "[7]", "[2]", inputs=[lines, c.x([2], string)])
    for axes, keep in product([0, [1], [-1], [0, 2], [2, 0], [2, 1, 0], []], [False, True]):
        options = dict(reduction_indices=c.p(axes), separator="|", keep_dims=keep)
        c.op("ReduceJoin", inputs=c.x([2, 3, 2], string), **options)
    c.op("ReduceJoin", inputs=c.x([2, 0], string), reduction_indices=c.p(1))
    for shape in [[6], [6, 2]]:
        segments = dict(segment_ids=c.x(shape, i32, 0, 2), num_segments=c.p(4), separator="|")
        c.op("UnsortedSegmentJoin", inputs=c.x([6, 2], string), **segments)
    c.bad("UnsortedSegmentJoin", "got 2", inputs=c.x([1], string), segment_ids=[2], num_segments=2)
    c.bad("ReduceJoin", "twice", inputs=c.x([2, 3], string), reduction_indices=c.p([1, -1]))


def _splits(c):
    lines = _texts(c, _LINES)
    for delimiter, skip in product(["", ",", ", "], [False, True]):
        c.op("StringSplit", input=lines, delimiter=delimiter, skip_empty=skip)
    for separator, most in product(["", ",", ", "], [-1, 0, 1, 3]):
        c.op("StringSplitV2", input=lines, sep=separator, maxsplit=most)
    c.op("StringSplitV2", input=c.x([0], string), sep="")


def _ngrams(c):
    marks = dict(separator=" ", left_pad="<", right_pad=">")
    for widths, padding, keep in product([[1, 2], [5]], [-1, 0, 1, 2], [False, True]):
        rows = dict(data=c.x([7], string), data_splits=c.feed([0, 4, 4, 5, 7], c.pick([i32, i64])))
        options = dict(ngram_widths=widths, pad_width=padding, preserve_short_sequences=keep)
        c.op("StringNGrams", **rows, **options, **marks)
    options = dict(marks, ngram_widths=[2], pad_width=1, preserve_short_sequences=False)
    c.op("StringNGrams", data=c.x([0], string), data_splits=c.feed([0, 0], i64), **options)
    for splits, mention in [([1, 3], "begin"), ([0, 2, 1, 3], "decrease"), ([0, 4], "end")]:
        rows = dict(data=c.x([3], string), data_splits=c.feed(splits, i64))
        c.bad("StringNGrams", "data_splits", mention, **rows, **options)


def _patterns(c):
    lines = _texts(c, _LINES)
    for pattern in [".*,.*", "[a-c,]*", r"\pL+ \pL+"]:
        c.op("StaticRegexFullMatch", input=lines, pattern=pattern)
        c.op("RegexFullMatch", input=lines, pattern=c.feed(pattern.encode(), string))
    rules = [(r"(\w+),", r"<\1>"), (" *", "_")]
    for (pattern, rewrite), everywhere in product(rules, [False, True]):
        options = dict(pattern=pattern, rewrite=rewrite, replace_global=everywhere)
        c.op("StaticRegexReplace", input=lines, **options)
        c.op("RegexReplace", input=lines, **options)
    c.bad("RegexFullMatch", '"(a"', "missing )", input=lines, pattern="(a")


def _hashes(c):
    texts = _texts(c, [c.rng.bytes(size) for size in [*range(20), 33, 65, 200]])
    for buckets in [7, 2**63 - 1]:
        c.op("StringToHashBucketFast", input=texts, num_buckets=buckets)
        c.op("StringToHashBucket", string_tensor=texts, num_buckets=buckets)
        c.op("StringToHashBucketStrong", input=texts, num_buckets=buckets, key=[-5, 2**40])


def _encodings(c):
    blobs = _texts(c, [c.rng.bytes(size) for size in [0, 1, 2, 3, 100]])
    for pad in [False, True]:
        c.op("EncodeBase64", input=blobs, pad=pad)
        c.graph("base64", lambda x: tf.io.decode_base64(tf.io.encode_base64(x, pad)), blobs)
    for text, mention in [("YQ+/", '"+"'), ("YQ=", '"="'), ("Y Q", "byte 1"), ("YWJjZ", "5")]:
        c.bad("DecodeBase64", mention, input=_texts(c, [text]))

    raw = _texts(c, [c.array([16], u8, 1, 60).tobytes() for _ in range(2)])
    for dtype, little in product([u8, i16, i64, f16, f32, f64, c64], [False, True]):
        c.op("DecodeRaw", bytes=raw, out_type=dtype, little_endian=little)
    c.op("DecodeRaw", bytes=c.x([0, 2], string), out_type=i32)
    c.bad("DecodeRaw", "one length", bytes=blobs, out_type=u8)
    c.bad("DecodeRaw", "multiple of 4", "got 3", bytes=_texts(c, ["abc"]), out_type=f32)
    for dtype in [u8, i32]:
        c.op("DecodePaddedRaw", input_bytes=blobs, fixed_length=c.p(8), out_type=dtype)

    for shape, dtype in [([2, 3], f32), ([], i64), ([0], f64), ([3], string), ([2], bool)]:
        x = c.x(shape, dtype)
        c.op("SerializeTensor", tensor=x)
        proto = tf.make_tensor_proto(x.value).SerializeToString()
        c.op("ParseTensor", serialized=c.feed(proto, string), out_type=tf.as_dtype(x.value.dtype))
    c.bad("ParseTensor", "bool", "float", serialized=c.feed(proto, string), out_type=f32)
