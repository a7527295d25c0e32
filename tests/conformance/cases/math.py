"""Element-wise arithmetic, reductions, scans, segments and matrix products."""

from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import FLOATS, INTS, bf16, c64, f16, f32, f64, i8, i16, i32, i64, string, u8
from conformance.recorder import Feed

_UNARY = {
    (-3, 3): "Abs Neg Sign Square Exp Expm1 Sin Cos Atan Sinh Cosh Tanh Asinh Sigmoid "
    "Erf Erfc Floor Ceil Round Rint IsNan IsInf IsFinite",
    (0.05, 9): "Sqrt Rsqrt Log Log1p Reciprocal Inv Lgamma",
    (-0.95, 0.95): "Tan Asin Acos Atanh",
    (1.1, 9): "Acosh",
}
_EDGES = np.array(
    [0, -0.0, 0.5, 1.5, 2.5, -0.5, 1, -1, 20, -20, 100, -100, np.inf, -np.inf, np.nan], f32
)
_COMPARE = "Equal NotEqual Less LessEqual Greater GreaterEqual".split()
_DIVIDE = "Div RealDiv FloorDiv FloorMod TruncateDiv TruncateMod Mod".split()


def record(c):
    _elementwise(c)
    _reductions(c)
    _segments(c)
    _products(c)
    numbers = [bool, *FLOATS, *INTS]
    for source, target in product(numbers, numbers):
        if source != target and (f32 in (source, target) or c.rng.random() < 0.4):
            c.op(
                "Cast",
                x=c.x([c.int(1, 70)], source, 0 if np.dtype(target).kind == "u" else -100, 100),
                DstT=target,
            )
    c.op("Cast", x=c.x([40], i32, -70000, 70000), DstT=u8)


def _broadcast_pair(c):
    shape = c.shape(c.int(1, 4))[:-1] + [c.int(1, 40)]

    def thin():
        skipped = c.pick([0, 0, c.int(0, len(shape))])
        return [c.pick([d, d, 1]) for d in shape[skipped:]]

    return thin(), thin()


def _elementwise(c):
    for (low, high), names in _UNARY.items():
        for op in names.split():
            for dtype in FLOATS:
                c.op(op, x=c.x([c.int(1, 3), c.int(1, 70)], dtype, low, high))
            if op not in ("Lgamma", "Tan"):
                c.op(op, x=Feed(np.tile(_EDGES, 3)))
    for op, dtype in product(["Abs", "Neg", "Sign", "Square", "Invert"], [i32, i64, i8]):
        c.op(op, x=c.x([33], dtype, -11, 11))
    for op in ["AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference", *_COMPARE]:
        for dtype in [f32, *FLOATS, i32, i64, u8, i8, i16]:
            a, b = _broadcast_pair(c)
            c.op(op, x=c.x(a, dtype), y=c.x(b, dtype))
        c.op(op, x=Feed(_EDGES[:, None]), y=Feed(_EDGES))
    for op, dtype in product(_DIVIDE, [f32, f64, i32, i64]):
        a, b = _broadcast_pair(c)
        divisor = c.array(b, dtype, 1, 7) * np.where(c.array(b, bool), 1, -1).astype(dtype)
        c.op(op, x=c.x(a, dtype, -40, 40), y=c.feed(divisor))
    for dtype in [f32, f64]:
        c.op("Pow", x=c.x([4, 19], dtype, 0.1, 4), y=c.x([19], dtype))
        c.op("Atan2", y=c.x([4, 19], dtype), x=c.x([19], dtype))
        for op in ["DivNoNan", "MulNoNan", "Xlogy", "Xlog1py", "Xdivy"]:
            c.op(op, x=c.feed([0, 0, 1, 2.5, -3], dtype), y=c.feed([0, 2, 0, 0.5, 4], dtype))
        c.op(
            "ClipByValue",
            t=c.x([5, 9], dtype),
            clip_value_min=c.p(-1, dtype),
            clip_value_max=c.p(2, dtype),
        )
        c.op("ApproximateEqual", x=c.x([30], dtype), y=c.x([30], dtype), tolerance=1.5)
    for exponent in [2, 3, 0.5, -1, 0]:
        c.op("Pow", x=c.feed([-2, -0.5, 0, 1, 3.5], f32), y=np.float32(exponent))
    c.op("Pow", x=c.x([20], i32), y=c.x([20], i32, 0, 5))
    for op, dtype in product(
        ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"], [i32, i64, u8]
    ):
        c.op(op, x=c.x([3, 9], dtype, -100, 100), y=c.x([9], dtype, 0, 7))
    for op in ["LogicalAnd", "LogicalOr", "Equal", "NotEqual"]:
        c.op(op, x=c.x([3, 1], bool), y=c.x([37], bool))
    c.op("LogicalNot", x=c.x([37], bool))
    for op in ["Equal", "NotEqual", "Add"]:
        c.op(op, x=c.x([3, 4], string), y=c.x([4], string))
    c.op("Equal", x=c.x([2]), y=c.x([3]), incompatible_shape_error=False)
    for count, dtype in product([1, 2, 11], [f32, i32, f64]):
        c.op("AddN", inputs=[c.x([3, 13], dtype) for _ in range(count)])
    c.op("Bucketize", input=c.feed([-5, 0, 0.5, 1, 99], f32), boundaries=[0.0, 1.0, 10.0])
    c.op("AddV2", x=c.feed([2**31 - 1], i32), y=c.feed([1], i32))
    for op in ["Div", "FloorDiv", "FloorMod"]:
        c.bad(op, "zero", x=c.x([9], i32), y=c.feed(0, i32))
    c.bad("Pow", "negative", x=c.feed([2], i32), y=c.feed([-1], i32))


def _reductions(c):
    def axes(rank):
        return [a - c.pick([0, rank]) for a in range(rank) if c.rng.random() < 0.5]

    for op, dtype in product(
        ["Sum", "Mean", "Prod", "Max", "Min"], [f32, f32, f32, f32, f64, f16, i32, i64]
    ):
        rank, bound = c.int(1, 5), (1.3 if op == "Prod" else 9)
        c.op(
            op,
            input=c.x(c.shape(rank), dtype, -bound, bound),
            axis=c.p(axes(rank), c.pick([i32, i64])),
            keep_dims=c.pick([False, True]),
            _slack=8 if dtype == f16 else 1,
        )
    for op in ["Sum", "Mean", "Max", "Min"]:
        for axis in [0, 1, [0, 1]]:
            c.op(op, input=c.x([c.int(200, 300), c.int(200, 300)], f32, 0, 1), axis=c.p(axis))
        c.op(op, input=c.x([0, 3]), axis=c.p(0))
        c.op(op, input=c.feed([[np.nan, 2, 5], [2, 5, np.nan], [1, 2, 3]], f32), axis=c.p(1))
    for op, _ in product(["All", "Any"], range(3)):
        c.op(
            op,
            input=c.x(c.shape(3, 1, 3), bool),
            axis=c.p(axes(3)),
            keep_dims=c.pick([False, True]),
        )
    c.op("EuclideanNorm", input=c.x([4, 9]), axis=c.p([1]))
    # TensorFlow's own float sum over this axis is 1% off.
    c.graph(
        "long_sum",
        lambda x: tf.raw_ops.Sum(input=x, axis=0),
        Feed(np.full([1000000, 2], 0.1, f32)),
        want=[np.full([2], 100000, f32)],
        slack=3,
    )
    for op, dtype, axis in product(["ArgMax", "ArgMin"], [f32, i32, u8], [0, 1, -1]):
        c.op(op, input=c.x([3, 4, 37], dtype), dimension=c.p(axis), output_type=c.pick([i32, i64]))
    for op, exclusive, reverse in product(["Cumsum", "Cumprod"], [False, True], [False, True]):
        c.op(
            op,
            x=c.x([3, 4, 5], c.pick([f32, i32, i64])),
            axis=c.p(c.int(-3, 2)),
            exclusive=exclusive,
            reverse=reverse,
        )
    for dtype, k in product([f32, i32], [0, 1, 5, 40]):
        c.op("TopKV2", input=c.x([3, 40], dtype), k=c.p(k))
    c.bad("Sum", "Sum", input=c.x([2, 3]), axis=c.feed(2, i32))
    c.bad("ArgMax", "ArgMax", input=c.x([2, 0]), dimension=c.feed(1, i32))
    c.bad("TopKV2", "TopKV2", input=c.x([3]), k=c.feed(4, i32))


def _segments(c):
    for dtype in [f32, i32]:
        data, ids = c.x([8, 3], dtype), Feed(np.sort(c.array([8], i32, 0, 5)))
        for name in ["Sum", "Mean", "Prod", "Max", "Min"]:
            c.op("Segment" + name, data=data, segment_ids=ids)
        for name in ["Sum", "Prod", "Max", "Min"]:
            c.op(
                "UnsortedSegment" + name,
                data=data,
                segment_ids=c.x([8], i64, -1, 4),
                num_segments=c.p(6),
            )
        for weights in [c.x([20], dtype), np.zeros([0], dtype)]:
            c.op("Bincount", arr=c.x([20], i32, 0, 9), size=c.p(8), weights=weights)
        for binary in [False, True]:
            c.op(
                "DenseBincount",
                input=c.x([3, 9], i32, 0, 5),
                size=c.p(6),
                weights=np.zeros([0], dtype),
                binary_output=binary,
            )
    c.bad("SegmentSum", "SegmentSum", data=c.x([3]), segment_ids=c.feed([1, 0, 2], i32))


def _products(c):
    for dtype in [f16, bf16, c64]:
        c.op("MatMul", a=c.x([9, 17], dtype), b=c.x([17, 11], dtype), _slack=4)
    for (a, b), adj_x, adj_y in product(
        [([2, 3], [2, 3]), ([4], []), ([2, 1], [3]), ([0], [1])], [False, True], [False, True]
    ):
        m, k, n = c.shape(3, 1, 40)
        x, y = c.x(a + ([k, m] if adj_x else [m, k])), c.x(b + ([n, k] if adj_y else [k, n]))
        c.op("BatchMatMul" if a == b else "BatchMatMulV2", x=x, y=y, adj_x=adj_x, adj_y=adj_y)
    c.op("BatchMatMulV2", x=c.x([2, 3, 4], f64), y=c.x([2, 4, 5], f64))
    c.op("BatchMatMulV3", x=c.x([2, 3, 4]), y=c.x([2, 4, 5]), Tout=f32)
    size = dict(zip("abcdefijk", c.shape(9, 2, 7)))
    for equation in [
        "ij,jk->ik",
        "abc,cde->abde",
        "aecd,abcd->acbe",
        "acbe,aecd->abcd",
        "abcd,cde->abe",
        "i,j->ij",
        "ij,ij->",
        "ij->ji",
        "ii->i",
        "ijk->j",
        "...ij,...jk->...ik",
        "ab,cd->ad",
    ]:
        terms = equation.split("->")[0].replace("...", "ab").split(",")
        c.op(
            "Einsum",
            inputs=[c.x([size[letter] for letter in term]) for term in terms],
            equation=equation,
        )
