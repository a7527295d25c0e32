"""complex128, in every kind of op that takes complex64."""

from itertools import product

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1

from conformance.dtypes import bf16, c64, c128, f16, f32, f64, i32, i64


def record(c):
    for part in [_elements, _extremes, _parts, _moves, _sums, _products, _transforms, _state]:
        part(c)


def _elements(c):
    for op in """Exp Expm1 Log Log1p Sqrt Rsqrt Square Neg Reciprocal Sign Sigmoid Sin Cos Tan Sinh
            Cosh Tanh Asin Acos Atan Asinh Acosh Atanh ZerosLike OnesLike""".split():
        c.op(op, x=c.x([19], c128))
    for op in """Add AddV2 Sub Mul RealDiv DivNoNan MulNoNan Pow SquaredDifference Xlogy Xdivy
            Equal NotEqual""".split():
        c.op(op, x=c.x([2, 1, 5], c128), y=c.x(c.pick([[], [3, 1], [5]]), c128))
    for op in "Tanh Sigmoid Sqrt Rsqrt Reciprocal".split():
        c.op(op + "Grad", y=c.x([9], c128), dy=c.x([9], c128))
    c.op("AddN", inputs=[c.x([7], c128) for _ in range(11)])
    c.op("SelectV2", condition=c.x([3, 1], bool), t=c.x([3, 19], c128), e=c.x([], c128))
    c.op("Select", condition=c.x([3], bool), x=c.x([3, 2], c128), y=c.x([3, 2], c128))
    c.graph("fused", lambda x, y: tf.abs(tf.exp(x * y - 1) / (y + 5)), *[c.x([300], c128)] * 2)


def _extremes(c):
    """The squares of these overflow or vanish. Each result is scaled back to an ordinary size."""
    for size in [1e-200, 1e200]:
        z = c.feed(c.array([9], c128) * size)
        c.graph("abs", lambda z: tf.abs(z) / size, z, want=[np.abs(z.value) / size])
        c.graph("root", lambda z: tf.sqrt(z) * size**-0.5, z, want=[np.sqrt(z.value / size)])
        c.graph("inverse", lambda z: tf.math.reciprocal(z) * size, z, want=[size / z.value])
        c.graph("quotient", lambda z: z[:4] / z[5:], z, want=[z.value[:4] / z.value[5:]])


def _parts(c):
    z = c.x([3, 7], c128)
    for op in ["Real", "Imag", "Angle"]:
        c.op(op, input=z, Tout=f64)
    c.op("ComplexAbs", x=z, Tout=f64)
    c.op("Conj", input=z)
    c.op("Complex", real=c.x([3, 1], f64), imag=c.x([7], f64), Tout=c128)
    for other in [c64, f64, f32, f16, i32, bool]:
        c.op("Cast", x=z, DstT=other)
        c.op("Cast", x=c.x([9], other), DstT=c128)
    for x, other in [*product([z, c.x([21], c64)], [c64, f32, f16, bf16]), (c.x([21], f64), bf16)]:
        # One digit is within the tolerance, so this asks where cutting and rounding agree.
        c.graph("cut", lambda x: tf.equal(tf.raw_ops.Cast(x=x, DstT=other, Truncate=True),
                                          tf.raw_ops.Cast(x=x, DstT=other)), x)
    c.op("Bitcast", input=z, type=f64)
    c.op("Bitcast", input=c.x([3, 2], f64), type=c128)
    c.op("AsString", input=c.x([3], c128), precision=3)
    c.op("DecodeRaw", bytes=c.feed([z.value.tobytes()], object), out_type=c128)
    c.graph("serialized", lambda z: tf.io.parse_tensor(tf.io.serialize_tensor(z), c128), z)
    c.graph("constant", lambda: tf.constant([1 + 2j, 3 - 1e-300j], c128))


def _moves(c):
    moves = dict(
        transpose=lambda z: tf.transpose(z, [2, 0, 1]), adjoint=tf.linalg.adjoint,
        pad=lambda z: tf.pad(z, [[1, 0], [0, 2], [1, 1]]), reverse=lambda z: z[:, ::-2, ::-1],
        mirror=lambda z: tf.pad(z, [[0, 0], [2, 1], [1, 1]], "REFLECT"),
        tile=lambda z: tf.tile(z[..., :1], [2, 1, 5]), stack=lambda z: tf.stack([z, -z], -1),
        unstack=lambda z: tf.unstack(z, 3, axis=-1), concat=lambda z: tf.concat([z, z], 2),
        gather=lambda z: tf.gather(z, [2, 0, 2], axis=2), roll=lambda z: tf.roll(z, 1, 1),
        diag=tf.linalg.diag, diag_part=tf.linalg.diag_part,
        band=lambda z: tf.linalg.band_part(z, 1, 0), fill=lambda z: tf.fill([3, 5], z[0, 0, 0]),
        one_hot=lambda z: tf.one_hot([2, 0], 3, z[0, 0, 0], z[0, 0, 1]),
        scatter=lambda z: tf.scatter_nd([[3], [3]], z, [4, 4, 3]),
        scatter_sub=lambda z: tf.tensor_scatter_nd_sub(z, [[1, 2]], z[0, :1]),
        mirror_gradient=lambda z: tf.raw_ops.MirrorPadGrad(
            input=z, paddings=[[0, 0], [1, 0], [0, 1]], mode="SYMMETRIC"),
    )
    for name, move in moves.items():
        c.graph(name, move, c.x([2, 4, 3], c128))
    c.op("Where", condition=c.feed([[0, 1j], [-0.0, 2], [complex(0, -0.0), 1e-300j]], c128))


def _sums(c):
    for op, axes in product("Sum Mean Prod EuclideanNorm".split(), [[0], [2], [0, 2], [0, 1, 2]]):
        c.op(op, input=c.x([3, 2, 9], c128, -1, 1), axis=c.p(axes))
    for op, (shape, axis) in product(["Cumsum", "Cumprod"], [([20, 5], 1), ([5, 3], 0)]):
        c.op(op, x=c.x(shape, c128), axis=c.p(axis), reverse=bool(axis), exclusive=not axis)
    for op in ["SegmentSum", "SegmentMean", "SegmentProd"]:
        c.op(op, data=c.x([4, 3], c128), segment_ids=c.feed([0, 0, 2, 2], i32))
    for op in ["UnsortedSegmentSum", "UnsortedSegmentProd"]:
        c.op(op, data=c.x([4, 3], c128), segment_ids=c.feed([2, 0, -1, 2], i32), num_segments=4)
    c.op("BiasAdd", value=c.x([4, 3], c128), bias=c.x([3], c128))


def _products(c):
    sizes = [(2, 3, 2), (9, 7, 11), (1, 9, 5)]
    for (m, k, n), adj_x, adj_y in product(sizes, [False, True], [False, True]):
        c.op("BatchMatMulV2", x=c.x([2, k, m] if adj_x else [2, m, k], c128),
             y=c.x([n, k] if adj_y else [k, n], c128), adj_x=adj_x, adj_y=adj_y)
    c.op("MatMul", a=c.x([5, 3], c128), b=c.array([5, 9], c128), transpose_a=True)
    c.op("Einsum", inputs=[c.x([2, 3, 4], c128), c.x([4, 3], c128)], equation="abc,cb->ba")
    for adjoint in [False, True]:
        c.op("SparseTensorDenseMatMul", a_indices=np.array([[0, 1], [2, 0], [2, 2]], i64),
             a_values=c.x([3], c128), a_shape=np.array([3, 3], i64), b=c.x([3, 3], c128),
             adjoint_a=adjoint, adjoint_b=adjoint)


def _transforms(c):
    for suffix, lengths in [("", [67]), ("", [96]), ("2D", [5, 6]), ("3D", [2, 3, 7])]:
        for op in ["FFT", "IFFT"]:
            c.op(op + suffix, input=c.x([2, *lengths], c128))
        c.op("RFFT" + suffix, input=c.x([2, *lengths], f64), fft_length=lengths, Tcomplex=c128)
        c.op("IRFFT" + suffix, input=c.x(lengths, c128), fft_length=lengths, Treal=f64)
    c.bad("RFFT", "double", "complex64", input=c.x([4], f64), fft_length=[4], Tcomplex=c64)
    c.bad("Real", "complex128", "float", input=c.x([4], c128), Tout=f32)


def _state(c):
    def update(z):
        variable = tf1.Variable(c.array([3, 2], c128), use_resource=True)
        with tf.control_dependencies([variable.assign_add(z)]):
            tf1.add_to_collection("step", variable.scatter_sub(tf.IndexedSlices(z[:1], [2])).op)
        return tf.identity(variable)

    c.graph("variable", update, c.x([3, 2], c128), steps=2)
    c.graph("loop", lambda z: tf.scan(lambda total, row: total * row, z), c.x([4, 3], c128))
