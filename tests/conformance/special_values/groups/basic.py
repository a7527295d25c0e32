"""Arithmetic, arrays, reductions and the common layers."""

from functools import partial
from itertools import product

import numpy as np
import tensorflow as tf

from conformance.dtypes import FLOATS, INTS, bf16, c64, f16, f32, f64
from conformance.special_values import graphs, notation, sweep, trials

_UNARY = """Abs Acos Acosh Angle Asin Asinh Atan Atanh Ceil ComplexAbs Conj Cos Cosh Digamma Elu Erf
    Erfc Exp Expm1 Floor Imag Inv IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Neg OnesLike Real
    Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square
    Tan Tanh ZerosLike""".split()
_BINARY = """Add AddN AddV2 ApproximateEqual Atan2 Complex Div DivNoNan Equal FloorDiv FloorMod
    Greater GreaterEqual Less LessEqual Maximum Minimum Mod Mul MulNoNan NotEqual Polygamma Pow
    RealDiv SquaredDifference Sub TruncateDiv TruncateMod Xdivy Xlog1py Xlogy""".split()
_BACKWARD = """EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad
    SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad""".split()
ELEMENTWISE = dict.fromkeys(_UNARY, 1) | dict.fromkeys(_BINARY + _BACKWARD, 2) | {"ClipByValue": 3}

_REDUCTIONS = "Sum Mean Prod Max Min EuclideanNorm ArgMax ArgMin Cumsum Cumprod"
_SEGMENTS = "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd"
_UNSORTED = "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin"
_SCATTERS = " ".join(
    f"{kind}Scatter{how}" for kind in ["", "Resource"] for how in "Add Sub Mul Div Min Max".split()
)
_WINDOW = "ksize=1,2,2,1 strides=1,2,2,1 padding=VALID"
_BOXES = "k4,4:0,0,1,1,0,0.1,1,1.1,0,2,1,3,0,4,1,5"
_FED_BOXES = "v3,4:0,0,1,1,0,0.125,1,1.125,0,2,1,3 k:0.9,0.8,0.7"

# Beside the lines of the gradients' cases: longer rows, and the ops that have no gradient.
LINES = [
    *[(_REDUCTIONS, arguments) for arguments in ["p2 i:1", "p37 i:1", "q2 i:0", "q5 i:0"]],
    ("Sum Mean Prod Max Min EuclideanNorm ArgMax ArgMin", "x70:0.9,1.1 i:0"),
    ("Softmax LogSoftmax", "p2"), ("Softmax LogSoftmax", "p37"), ("L2Loss", "x37"),
    ("SoftmaxCrossEntropyWithLogits", "x2,19 x2,19:0,0.1"),
    ("SparseSoftmaxCrossEntropyWithLogits", "x2,19 i:0,7"),
    (_SEGMENTS, "q2 i:0,0"), (_SEGMENTS, "x5 i:0,0,0,2,2"),
    (_UNSORTED, "q2 i:0,0 i:2"), (_UNSORTED, "x5 i:1,1,-1,0,1 i:3"),
    ("TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", "x1,19 i1,1:0 x1,19"),
    ("TopKV2", "p2 i:1"), ("TopKV2", "p5 i:2"), ("TopKV2", "p5 i:5"),
    ("InTopK", "f2,4 i:0,3 k=2"), ("InTopKV2", "f2,4 i:0,3 i:1"),
    ("Unique UniqueWithCounts Where", "x7"), ("ListDiff", "x5 x3"),
    ("LowerBound UpperBound", "k1,7:-inf,-1,-0,0,1,inf,inf x1,3"),
    ("LowerBound UpperBound", "k1,4:-1,0,1,nan x1,3"),
    ("Bucketize", "x3 boundaries=-inf,-0.5,0,0.5,inf"),
    ("Bincount", "i:0,2,2 i:3 x3"), ("DenseBincount", "i:0,2,2 i:3 x3"),
    ("SparseBincount", "l3,1:0,1,2 i:0,2,2 l:3, i:3 x3"),
    ("RaggedBincount", "l:0,3 i:0,2,2 i:3 x3"),
    ("RaggedGather", "l:0,1,3 x3 i:1,0 OUTPUT_RAGGED_RANK=1"),
    ("RaggedTensorToSparse", "l:0,1,3 x3"),
    ("RaggedTensorToTensor", "l:2,3 x3 x l:0,1,3 row_partition_types=ROW_SPLITS"),
    ("RaggedRange", "v:0.25 v:2 v:0.5"),
    ("MaxPool AvgPool", f"x1,2,4,19 {_WINDOW}"), ("MaxPool AvgPool", f"x1,2,2,16 {_WINDOW}"),
    ("MaxPool", "x1,1,1,4 ksize=1,1,1,2 strides=1,1,1,2 padding=VALID"),
    ("BatchMatMulV3", "f1,2,3 f1,3,2 Tout=float"), ("ConcatV2", "x2,1 x2,3 i:1"),
    ("TensorStridedSliceUpdate", "x4 i:1, i:3, i:1, x2"), ("RFFT2D", "x2,4 i:2,4"),
    ("RFFT", "x2,4 i:4,"), ("MatMul", "x3,5 x5,19"), ("MatMul", "x1,19 x19,3"),
    ("Conv2D DepthwiseConv2dNative", "x1,3,3,4 x3,3,4,1 strides=1,1,1,1 padding=SAME"),
    ("DepthwiseConv2dNative", "x1,2,3,19 x2,2,19,1 strides=1,1,1,1 padding=SAME"),
    ("Conv2D", "x1,2,3,8 x2,2,8,17 strides=1,1,1,1 padding=SAME"),
    ("LRN", "x1,1,1,19 depth_radius=2"), ("LRNGrad", "x1,1,1,5 x1,1,1,5 x1,1,1,5 depth_radius=1"),
    ("FusedBatchNormV3", "x1,1,2,19 x19 x19 x19 x19:1,2 is_training=false"),
    ("ClipByValue", "x19 v:-0.5 v:0.5"), ("DynamicStitch", "i:0,2 i:1, x2 x1"),
    ("MatrixDiagV2", "x3 i:0 i:3 i:3 x"), ("MatrixDiagPartV2", "x3,3 i:0 x"),
    ("FusedBatchNormGrad", "x2,1,2,2 x2,1,2,2 x2 x2 x2:1,2"),
    ("FakeQuantWithMinMaxArgs", "x19 min=-0.5 max=0.75"),
    ("FakeQuantWithMinMaxArgsGradient", "x5 x5 min=-0.5 max=0.75"),
    ("FakeQuantWithMinMaxVars", "x19 v:-0.5 v:0.75"),
    ("FakeQuantWithMinMaxVarsGradient", "x5 x5 v:-0.5 v:0.75"),
    ("FakeQuantWithMinMaxVarsPerChannel", "x3,2 v2:-0.5,-1 v2:0.75,1"),
    ("FakeQuantWithMinMaxVarsPerChannelGradient", "x3,2 x3,2 v2:-0.5,-1 v2:0.75,1"),
    ("ResizeBilinear ResizeBicubic ResizeArea", "x1,2,3,3 i:4,6"),
    ("ResizeBilinear ResizeBicubic ResizeArea", "x1,3,3,1 i:3,3"), ("ResizeArea", "x1,4,5,1 i:2,2"),
    ("CropAndResize", "x1,3,3,2 f1,4:0,1 i:0, i:2,3"), ("RGBToHSV HSVToRGB", "x3,3:0,1"),
    ("NonMaxSuppression", f"{_BOXES} x4 i:4"), ("NonMaxSuppressionV2", f"{_BOXES} x4 i:4 v:0.5"),
    ("NonMaxSuppressionV3 NonMaxSuppressionV4", f"{_BOXES} x4 i:4 v:0.5 v:-0.875"),
    ("NonMaxSuppressionV3", f"{_FED_BOXES} i:3 k:0.5 k:0"),
    ("NonMaxSuppressionV5", f"{_BOXES} x4:0,1 i:4 v:0.5 v:0.0625 v:0.5"),
    ("AudioSpectrogram", "f8,1 window_size=4 stride=4"), ("EncodeWav", "f4,1 i:8000"),
    ("Mfcc", "f1,1,33:0,1 i:8000 filterbank_channel_count=4 dct_coefficient_count=3"),
    ("AsString SerializeTensor Shape Size Rank StopGradient PreventGradient", "x3"),
    ("AsString", "x2 scientific=true width=9"), ("ShapeN", "x2 x3"), ("Bitcast", "f3 type=int32"),
    ("RandomShuffle", "x1,3 seed=1"),
    ("Multinomial", "x2,3 i:6 seed=1 seed2=2"), ("StatelessMultinomial", "x2,3 i:6 i:1,2"),
    ("Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp",
     "x19 x19"),
    ("IsVariableInitialized RefIdentity", "x2"),
    ("ResourceGather", "x3,2 i:2,0"), ("ResourceGatherNd", "x3,2 i1,1:2"),
    (f"{_SCATTERS} ScatterUpdate ResourceScatterUpdate", "x1,19 i:0, x1,19"),
    ("ScatterNdUpdate ScatterNdAdd ScatterNdSub", "x2,3 i1,1:1 x1,3"),
    ("ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub", "x2,3 i1,1:1 x1,3"),
    ("ApplyGradientDescent ResourceApplyGradientDescent", "x19 v:0.125 x19"),
    ("ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum",
     "x19 x19 v:0.125 x19 v:0.75"),
    ("ResourceApplyMomentum ResourceApplyKerasMomentum",
     "x5 x5 v:0.125 x5 v:0.75 use_nesterov=true"),
    ("ApplyAdagrad ResourceApplyAdagrad", "x19 x19:1,2 v:0.125 x19"),
    ("ApplyAdagradV2 ResourceApplyAdagradV2", "x19 x19:1,2 v:0.125 v:0.25 x19"),
    ("ApplyRMSProp ResourceApplyRMSProp", "x19 x19:1,2 x19 v:0.125 v:0.75 v:0.5 v:0.25 x19"),
    ("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp",
     "x19 x19:0,0.5 x19:1,2 x19 v:0.125 v:0.75 v:0.5 v:0.25 x19"),
    ("ApplyAdam ResourceApplyAdam",
     "x19 x19 x19:1,2 v:0.5 v:0.75 v:0.125 v:0.75 v:0.875 v:0.25 x19"),
    ("ResourceApplyAdam",
     "x5 x5 x5:1,2 v:0.5 v:0.75 v:0.125 v:0.75 v:0.875 v:0.25 x5 use_nesterov=true"),
]


# The gradients' cases give these ops a pooled input that is made up, or arguments for which
# TensorFlow's gradient is wrong at any value.
NOT_SHARED = {"Cast", "DynamicStitch", "MatrixDiagV2", "MatrixDiagPartV2", *graphs.AFTER_POOLING}


def calls():
    yield from _with_constants()
    yield from _casts()
    yield from _graphs()


def _with_constants():
    """A constant scalar operand invites a rewrite, or a loop of its own."""
    def build(op, constants, x):
        constants = [tf.constant(value, x.dtype) for value in constants]
        return [notation.apply(op, pair) for k in constants for pair in [(x, k), (k, x)]]

    for op in "AddV2 Sub Mul RealDiv Maximum Minimum Pow SquaredDifference".split():
        constants = trials.SPECIAL + [1, -1] + [2, 3, 0.5, -0.5] * (op == "Pow")
        graph = partial(build, op, constants)
        yield partial(sweep.of_elements, op, "constant", graph, [f32], False)


def _cast(source, target, truncate=False, gradient=False):
    build = notation.builder("Cast", DstT=tf.as_dtype(target), Truncate=truncate)
    detail = f"{'cut ' * truncate}to {np.dtype(target)}"
    return partial(sweep.of_elements, "Cast", detail, build, [source], gradient)


def _casts():
    for source, target in product([*FLOATS, c64], [*FLOATS, c64, bool, *INTS]):
        yield _cast(source, target)
    for source, target in [(f32, f16), (f32, bf16), (f64, f32)]:
        yield _cast(source, target, truncate=True)
    yield _cast(f32, f64, gradient=True)


def _graphs():
    for (name, build), gradient in product(graphs.ELEMENTWISE.items(), [False, True]):
        yield partial(sweep.of_elements, name, "", build, [f32], gradient)
    for (name, (build, *shapes)), gradient in product(graphs.OF_TENSORS.items(), [False, True]):
        rng = sweep.generator(name)
        values = [np.array(trials.ordinary_values(shape, -1, 1, rng), f32) for shape in shapes]
        yield partial(sweep.of_tensors, name, "", build, values, gradient)
