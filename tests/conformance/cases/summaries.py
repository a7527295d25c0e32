"""Order statistics, histograms, isotonic fits, and sums in logarithms and across tensors."""

from itertools import product

import numpy as np

from conformance.dtypes import FLOATS, INTS, bf16, c128, f16, f32, f64, i8, i16, i32, i64


def record(c):
    for part in [_ranks, _histograms, _isotonic, _sums]:
        part(c)


def _ranks(c):
    for dtype in FLOATS + INTS:
        c.op("NthElement", input=c.x([3, 9], dtype, -9, 9), n=c.p(c.int(0, 8)),
             reverse=c.pick([False, True]))
    for shape, n in [([1], 0), ([0, 3], 2), ([2, 2, 2], 1), ([300], 150), ([40], 39)]:
        c.op("NthElement", input=c.x(shape, i32, -99, 99), n=c.p(n))
    c.bad("NthElement", "[2,3]", "3", input=c.x([2, 3]), n=c.feed(3, i32))
    c.bad("NthElement", "-1", input=c.x([2, 3]), n=c.feed(-1, i32))
    c.bad("NthElement", "rank", input=c.x([]), n=0)


def _histograms(c):
    for dtype, counts in product([f32, f64, i32, i64], [i32, i64]):
        c.op("HistogramFixedWidth", values=c.x([5, 9], dtype, -9, 9), nbins=c.p(c.int(1, 9)),
             value_range=c.feed([-5, 7], dtype), dtype=counts)
    for dtype, bins in product([f32, f64], [3, 7, 10, 29]):
        ends = np.array([-c.int(1, 50) / 10, c.int(1, 50) / 10], dtype)
        edges = np.linspace(*ends, bins + 1).astype(dtype)
        c.op("HistogramFixedWidth", values=c.feed(edges), value_range=ends, nbins=bins)
    for values, ends, dtype in [([np.inf, -np.inf], [0, 2], f32), ([1], [0, np.inf], f32),
                                ([], [0, 1], f32), (1, [0, 3], i32),
                                ([2**31 - 1, -5, 0], [-2**31, 2**31 - 1], i32),
                                (np.arange(20000) % 7, [0, 6], i32)]:
        c.op("HistogramFixedWidth", values=c.feed(values, dtype), value_range=c.feed(ends, dtype),
             nbins=3)
    for mention, values, ends, bins in [("NaN", [0, np.nan], [0, 1], 2), ("[1,1]", [], [1, 1], 2),
                                        ("[3]", [0], [0, 1, 2], 2), ("nbins", [0], [0, 1], 0)]:
        c.bad("HistogramFixedWidth", mention, values=c.feed(values, f32),
              value_range=c.feed(ends, f32), nbins=c.feed(bins, i32))


def _isotonic(c):
    for dtype, result in [(f32, f32), (f64, f64), (i8, f32), (i16, f32), (i32, f64), (i64, f64)]:
        c.op("IsotonicRegression", input=c.x([3, 11], dtype, -9, 9), output_dtype=result)
    for dtype in [f16, bf16]:
        c.op("IsotonicRegression", input=c.feed([9, 1, 3, 2, -4, 0], dtype), output_dtype=dtype)
    for shape in [[], [1], [0, 3], [3, 0], [2, 2, 5], [300]]:
        c.op("IsotonicRegression", input=c.x(shape))


def _sums(c):
    for dtype, exclusive, reverse in product(FLOATS, [False, True], [False, True]):
        c.op("CumulativeLogsumexp", x=c.x([3, 4, 5], dtype, 1, 4), axis=c.p(c.int(-3, 2)),
             exclusive=exclusive, reverse=reverse, _slack=2)
    for shape, axis in [([700], 0), ([3, 270], 0), ([200, 3], 0), ([0, 2], 0), ([2, 1], 1)]:
        c.op("CumulativeLogsumexp", x=c.feed(c.array(shape, i32, -200, 200), f32),
             axis=c.p(axis, i64), exclusive=c.pick([False, True]), reverse=c.pick([False, True]))
    c.op("CumulativeLogsumexp", x=c.feed([-np.inf, -np.inf, 0, -30, -np.inf, 1e30], f32), axis=0)
    c.bad("CumulativeLogsumexp", "axis", "2", x=c.x([2, 2]), axis=c.feed(2, i32))
    for dtype in INTS:
        limits = np.iinfo(dtype)
        values = c.rng.integers(limits.min, limits.max, 35, dtype)
        c.op("PopulationCount", x=c.feed([*values, limits.min, limits.max, 0], dtype))
    for dtype, count in [(f32, 1), (f32, 3), (f32, 20), (f64, 2), (f16, 2), (i64, 3), (c128, 2)]:
        c.op("AccumulateNV2", inputs=[c.x([2, 3], dtype) for _ in range(count)], shape=[2, 3])
    for a, b, ta, tb in product([f32, bf16], [f32, bf16], [False, True], [False, True]):
        # Whole numbers, since TensorFlow may round a float operand to bfloat16.
        c.op("SparseMatMul", a=c.feed(c.array([5, 3] if ta else [3, 5], i32), a),
             b=c.feed(c.array([4, 5] if tb else [5, 4], i32), b),
             transpose_a=ta, transpose_b=tb, a_is_sparse=ta, b_is_sparse=not tb)
    c.op("SparseMatMul", a=c.x([3, 0]), b=c.x([0, 2]))
    c.op("SparseMatMul", a=c.x([3, 7]), b=c.array([7, 2]))
    c.bad("SparseMatMul", "[2,3]", "[4,5]", a=c.x([2, 3]), b=c.x([4, 5]))
