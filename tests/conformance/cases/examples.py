"""Parsing tf.Example and tf.SequenceExample."""

import numpy as np
import tensorflow as tf

from conformance.dtypes import f32, i64, string

_FIXED, _PADDED = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature
_KINDS = {tf.string: "bytes_list", tf.float32: "float_list", tf.int64: "int64_list"}


def record(c):
    for dtype in _KINDS:
        _layouts(c, dtype)
        _sequences(c, dtype)
    _old_versions(c)
    _mistakes(c)


def _fill(c, feature, dtype, count):
    """Gives the feature `count` random values, or no kind if that is None."""
    if count is not None:
        values = c.array([count], dtype.as_numpy_dtype, -(2**40), 2**40).tolist()
        getattr(feature, _KINDS[dtype]).value.extend(values)


def _example(c, dtype, **counts):
    example = tf.train.Example()
    for key, count in counts.items():
        _fill(c, example.features.feature[key], dtype, count)
    return example.SerializeToString(deterministic=True)


def _flat(parsed):
    return tf.nest.flatten(parsed, expand_composites=True)


def _varying(dtype):
    return dict(
        sparse=tf.io.VarLenFeature(dtype),
        ragged=tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64),
        narrow=tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int32),
    )


def _layouts(c, dtype):
    default = c.array([2], dtype.as_numpy_dtype)
    spec = dict(
        _varying(dtype),
        scalar=_FIXED([], dtype),
        matrix=_FIXED([2, 3], dtype),
        a_key_that_is_longer_than_two_words=_FIXED([2], dtype, default),
        padded=_PADDED([2], dtype, True, default[0]),
    )

    def example():
        counts = {key: c.pick([None, 0, 1, 3]) for key in _varying(dtype)}
        counts.update(a_key_that_is_longer_than_two_words=c.pick([None, 2]), unused=2)
        counts.update(padded=c.pick([None, 0, 2, 6]))
        kept = {key: count for key, count in counts.items() if c.int(0, 3)}
        return _example(c, dtype, scalar=1, matrix=6, **kept)

    for size in [0, 1, 12]:
        batch = c.feed([example() for _ in range(size)], string)
        c.graph("parse_example", lambda x: _flat(tf.io.parse_example(x, spec)), batch)
    for _ in range(2):
        one = c.feed(example(), string)
        c.graph("parse_single", lambda x: _flat(tf.io.parse_single_example(x, spec)), one)
    joined = c.feed([example() + _example(c, dtype, scalar=1, sparse=2)], string)
    c.graph("concatenated", lambda x: _flat(tf.io.parse_example(x, spec)), joined)


def _sequences(c, dtype):
    default = c.array([], dtype.as_numpy_dtype)
    context = dict(_varying(dtype), pair=_FIXED([2], dtype), optional=_FIXED([], dtype, default))
    lists = dict(_varying(dtype), steps=_PADDED([2], dtype), absent=_PADDED([], dtype, True))

    def example():
        message = tf.train.SequenceExample()
        _fill(c, message.context.feature["pair"], dtype, 2)
        if c.int(0, 1):
            _fill(c, message.context.feature["optional"], dtype, 1)
        for key in _varying(dtype):
            _fill(c, message.context.feature[key], dtype, c.pick([None, 0, 2]))
        for key in [*_varying(dtype), "steps"]:
            steps = message.feature_lists.feature_list[key]
            for _ in range(c.int(0, 3)):
                _fill(c, steps.feature.add(), dtype, 2 if key == "steps" else c.pick([None, 1, 3]))
        return message.SerializeToString(deterministic=True)

    def parse_batch(x):
        return _flat(tf.io.parse_sequence_example(x, context, lists))

    def parse_one(x):
        return _flat(tf.io.parse_single_sequence_example(x, context, lists))

    for size in [1, 5]:
        c.graph("parse_sequences", parse_batch, c.feed([example() for _ in range(size)], string))
    c.graph("parse_sequence", parse_one, c.feed(example(), string))
    c.op(
        "ParseSingleSequenceExample",
        serialized=c.feed(example(), string),
        feature_list_dense_missing_assumed_empty=["absent"],
        context_sparse_keys=["absent"],
        context_sparse_types=[dtype],
        context_dense_keys=["pair", "optional"],
        context_dense_defaults=[np.zeros([0], dtype.as_numpy_dtype), default],
        context_dense_shapes=[[2], []],
        feature_list_sparse_keys=["sparse"],
        feature_list_sparse_types=[dtype],
        feature_list_dense_keys=["steps", "absent"],
        feature_list_dense_types=[dtype, dtype],
        feature_list_dense_shapes=[[2], []],
        debug_name="",
    )


def _old_versions(c):
    batch = [_example(c, tf.int64, ids=count, pair=2, more=count) for count in [3, 0, 1]]
    wanted = dict(
        sparse_keys=["ids"],
        sparse_types=[tf.int64],
        dense_keys=["pair", "absent", "more"],
        dense_defaults=[np.zeros([0], i64), c.array([1, 2]), i64(-1)],
        dense_shapes=[[2], [1, 2], [None]],
    )
    c.op("ParseExample", serialized=c.feed(batch, string), names=np.array([], string), **wanted)
    for one in batch:
        c.op("ParseSingleExample", serialized=c.feed(one, string), num_sparse=1, **wanted)


def _mistakes(c):
    good = _example(c, tf.float32, point=4)
    wanted = dict(sparse_keys=[], sparse_types=[], dense_keys=["point"])
    for example, shape, mentions in [
        (b"", [4], ['"point"', "missing"]),
        (_example(c, tf.float32, point=None), [4], ['"point"', "missing"]),
        (_example(c, tf.int64, point=4), [4], ['"point"', "int64", "float"]),
        (_example(c, tf.float32, point=3), [2, 2], ['"point"', "3 values", "[2,2] takes 4"]),
        (_example(c, tf.float32, point=5), [4], ['"point"', "5 values", "takes 4"]),
        (_example(c, tf.float32, point=3), [None, 2], ['"point"', "3 values", "multiple of 2"]),
        (_example(c, tf.float32, point=0)[:-1], [4], ["not a serialized Example"]),
    ]:
        c.bad(
            "ParseExample",
            'example 1 ("second")',
            *mentions,
            serialized=c.feed([good, example], string),
            names=["first", "second"],
            dense_defaults=[np.zeros([int(None in shape)], f32)],
            dense_shapes=[shape],
            **wanted,
        )
