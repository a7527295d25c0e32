"""Updates of rows, order statistics, histograms, and sums in logarithms."""

from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla

from conformance.dtypes import f16, f32
from conformance.special_values import differences, sweep, trials

raw = tf.raw_ops

ELEMENTWISE = {}

LINES = [
    ("InplaceUpdate InplaceAdd InplaceSub", "x3,2 i:2,0 x2,2"),
    ("NthElement", "p2 i:0"), ("NthElement", "p5 i:2"),
    ("CumulativeLogsumexp", "p3 i:1"), ("CumulativeLogsumexp", "q2 i:0 exclusive=true"),
    ("IsotonicRegression", "p3"),
    ("HistogramFixedWidth", "x5 k:-1,1 i:4"),
    ("UniqueV2 UniqueWithCountsV2", "x4,2:0,0 i:0,"),
    ("ToBool", "x"), ("ParallelConcat", "x1,2 x1,2 shape=2,2"),
]
# TensorFlow no longer builds these.
NOT_SHARED = "BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag BatchMatrixBandPart".split()

_ROWS_BY_COLUMNS = dict(dimension_numbers=b"\x0a\x01\x01\x12\x01\x00", precision_config=b"")


def _parsed_default(x):
    keys = ["context_sparse_keys", "feature_list_sparse_keys", "feature_list_dense_keys",
            "feature_list_dense_missing_assumed_empty"]
    return raw.ParseSequenceExample(
        serialized=[""], debug_name=[""], context_dense_defaults=[x], context_dense_keys=["a"],
        context_dense_shapes=[[2, 2]], Ncontext_dense=1, **dict.fromkeys(keys, []))


_OF_A_MATRIX = {
    "fingerprint": tf.fingerprint,
    "parsed_default": _parsed_default,
    "xla_dot": lambda x: xla.xla_dot(x, x, **_ROWS_BY_COLUMNS),
    "xla_dot_v2": lambda x: xla.xla_dot_v2(x, x, preferred_element_type=f32, **_ROWS_BY_COLUMNS),
}


def calls():
    for name, build in _OF_A_MATRIX.items():
        x = trials.ordinary_values([2, 2], -1, 1, sweep.generator(name))
        yield partial(sweep.of_tensors, name, "", build, [np.array(x, f32)], False)
