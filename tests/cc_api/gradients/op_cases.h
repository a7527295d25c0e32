// The nodes whose gradients are checked. Each word of a case is an attr, as in `axis=1`, or an
// input. An input is a letter, a shape, and after a colon some numbers:
//
//   x2,3         differentiated, with random values from -1 to 1
//   x2,3:1,4     the same, from 1 to 4; f is the same but always float, and c always complex
//   v3:1,0,2     differentiated, with these values
//   i2,2:0,1,1,0 a constant of int32; l is int64, b is bool, and k has the type of x
//   i:4  i:4,    a constant with no shape is a scalar, or a vector if it has a comma
//
// tests/conformance/special_values reads these lines too.
#pragma once

namespace runnel::test {

enum class Types { kDouble, kFloat, kComplexToo };

struct OpCase {
  const char* ops;
  const char* arguments;
  Types types = Types::kDouble;
  int orders = 2;   // How often it is differentiated.
  int outputs = 9;  // How many outputs are, at most.
};

inline constexpr Types kFloat = Types::kFloat;
inline constexpr Types kComplexToo = Types::kComplexToo;

// clang-format off
inline constexpr OpCase kOpCases[] = {
    {"Identity Snapshot Neg Square Exp Sin Cos Sinh Cosh Sigmoid", "x2,3", kComplexToo},
    {"Tan Tanh Asin Acos Atan Asinh Atanh Expm1 Log1p", "x2,3:-0.5,0.5", kComplexToo},
    {"Inv Reciprocal Sqrt Rsqrt Log Acosh Sign", "x2,3:1.2,2", kComplexToo},
    {"Abs Erf Erfc Relu Elu Selu Softplus Softsign L2Loss Softmax LogSoftmax", "x2,3:-3,3"},
    {"Relu6", "v4:-1,2,5,7"},
    {"LeakyRelu", "x2,3 alpha=0.3"},
    {"Lgamma Digamma", "v4:-1.5,1.2,3,40"},
    {"Polygamma", "k:1,2 x3,1:1,4"},
    {"Cast", "x3 DstT=float", kFloat},
    {"Cast", "x3 DstT=complex64", kFloat},
    {"Cast", "c3 DstT=double", kFloat},
    {"IdentityN", "x2 x3"},
    {"PlaceholderWithDefault EnsureShape", "x2 shape=2"},
    {"Print", "x2 k:1 first_n=0"},
    {"CheckNumerics", "x2 message=m"},
    {"Print", "x2 x3 first_n=0"},
    {"Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan Pow Xlogy Xlog1py Xdivy", "x2,1,3:0.8,1.3 x2,1:0.8,1.3", kComplexToo},
    {"Maximum Minimum SquaredDifference Atan2", "x2,1,3 x2,1:0.2,1"},
    {"Mod FloorMod TruncateMod", "x2,3:-5,5 x3:1,2"},
    {"Mul", "x x2,3"}, {"Mul", "x1,3 x2,3"}, {"Mul", "x2,3 x2,3"}, {"Mul", "x1,1 x"}, {"Mul", "x0,3 x1,3"},
    {"AddN", "x2 x2 x2"},
    {"Select", "b:1,0 x2,3 x2,3"},
    {"SelectV2", "b2,1:1,0 x3 x"},
    {"ClipByValue", "x8 v:-0.4 v:0.5"},
    {"ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", "x6 x6"},
    {"TanhGrad SigmoidGrad SqrtGrad RsqrtGrad InvGrad ReciprocalGrad", "x3:0.5,0.9 x3", kComplexToo},

    {"Reshape", "x2,3 i:3,-1"}, {"ExpandDims", "x2,3 i:-1"}, {"Squeeze", "x2,1,3"},
    {"Concat", "i:1 x2,1 x2,3"}, {"ConcatV2", "x2,1 x2,0 x2,3 l:-1"},
    {"Split", "i:-1 x2,4 num_split=2"}, {"Split", "i:0 x2 num_split=1"},
    {"SplitV", "x2,4 i:1,-1 i:1 num_split=2"},
    {"Pack", "x2 x2 x2 axis=-1"}, {"Unpack", "x2,3 num=3 axis=1", Types::kDouble, 2, 2},
    {"Slice", "x3,4 l:1,1 l:2,-1"},
    {"StridedSlice", "x3,4 i:1,0,3 i:2,0,0 i:1,1,-2 shrink_axis_mask=1 new_axis_mask=2"},
    {"StridedSliceGrad", "i:5, i:0, i:5, i:2, x3"},
    {"TensorStridedSliceUpdate", "x3,4 i:1,0 i:3,4 i:1,2 x1,1,2"},
    {"Pad", "x2,3 l2,2:1,0,2,1"}, {"PadV2", "x2,3 i2,2:1,0,2,1 x"},
    {"MirrorPad", "x2,3 i2,2:1,0,2,1 mode=REFLECT"},
    {"MirrorPadGrad", "x5,3 i2,2:2,1,0,1 mode=SYMMETRIC"},
    {"Tile", "x2,3 l:2,2"}, {"BroadcastTo", "x3,1 i:2,3,2"}, {"Fill", "i:2,3 x"},
    {"OneHot", "i:0,2,-1 i:3 x x"},
    {"LinSpace", "x x i:4"}, {"Range", "v:0.2 v:2 v:0.5"},
    {"Transpose ConjugateTranspose", "x2,3,2 i:2,0,1", kComplexToo},
    {"Reverse", "x2,3 b:0,1"}, {"ReverseV2", "x2,3 i:-1,"},
    {"ReverseSequence", "x2,3 i:2,3 seq_dim=1"}, {"Roll", "x2,3 i:1,2 i:0,1"},
    {"SpaceToDepth", "x1,2,4,1 block_size=2"}, {"DepthToSpace", "x1,1,2,4 block_size=2"},
    {"SpaceToBatch", "x1,3,2,1 i2,2:1,0,0,0 block_size=2"},
    {"BatchToSpace", "x4,2,1,1 i2,2:1,0,0,0 block_size=2"},
    {"SpaceToBatchND", "x1,5,2 i:3, i1,2:1,0"}, {"BatchToSpaceND", "x3,2,2 i:3, i1,2:1,0"},
    {"Diag MatrixDiag", "x2,2"}, {"DiagPart", "x3,3"}, {"MatrixDiagPart", "x2,2,3"},
    {"MatrixDiagV2 MatrixDiagV3", "x2,3 i:0,1 i:3 i:3 x"},
    {"MatrixDiagPartV2 MatrixDiagPartV3", "x3,3 i:-1,1 x"},
    {"MatrixSetDiag", "x2,3 x2"}, {"MatrixSetDiagV2 MatrixSetDiagV3", "x3,3 x2,3 i:-1,0"},
    {"MatrixBandPart", "x3,3 i:1 i:0"},

    {"Gather", "x3,2 i2,2:2,0,2,1"}, {"GatherV2", "x3,2 l:1 i:0"},
    {"GatherV2", "x2,3,2 i2,2:2,0,2,1 i:-2"},
    {"GatherV2", "x2,2,3 i2,2:2,2,0,1 i:2 batch_dims=1"},
    {"GatherV2", "x2,3 i2,2:2,2,0,1 i:1 batch_dims=-1"},
    {"GatherNd", "x2,3,2 l3,2:0,1,1,2,0,1"}, {"ScatterNd", "i3,1:2,0,2 x3,2 i:3,2"},
    {"TensorScatterUpdate", "x3,2 i2,1:2,0 x2,2"},
    {"TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", "x3,2 i3,1:2,0,2 x3,2"},
    {"TopK", "x2,4 k=2"}, {"TopKV2", "x5 i:3"}, {"ListDiff", "x4 k:5,"},
    {"DynamicPartition", "x4,2 i:1,0,2,1 num_partitions=3"},
    {"DynamicStitch", "i:0,1,0 i:1 i1,1:3 x3,2 x2 x1,1,2"},
    {"ParallelDynamicStitch", "i:2,0 i:1, x2 x1"},
    {"ExtractImagePatches", "x2,3,3,2 ksizes=1,2,2,1 strides=1,2,1,1 rates=1,1,2,1 padding=SAME"},

    {"Sum Mean Prod EuclideanNorm", "x2,2,2 i:-1,0", kComplexToo},
    {"Sum Mean Max Min Prod", "x2,3 l:1 keep_dims=true"},
    {"Sum Mean Max Min Prod", "x2,3 i:0,1"}, {"Sum Mean Max Prod", "x2,3 i0:"}, {"Max", "x2,3 i:-1"},
    {"Sum Mean Prod", "x i0:"}, {"Sum Mean Prod", "x0,2 i:1"},
    {"Prod", "v3,3:0,2,3,0,0,1,2,3,1 i:1"},
    {"Cumsum Cumprod", "x2,3:0.5,1 i:1", kComplexToo},
    {"Cumsum Cumprod", "x3,2:0.5,1 i:-2 exclusive=true reverse=true"},
    {"Cumprod", "v5:2,0,3,0,2 i:0", Types::kDouble, 1},
    {"SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", "x4,2:0.2,1 i:0,0,0,2"},
    {"UnsortedSegmentSum UnsortedSegmentProd", "x4,2:0.2,1 l:2,-1,0,2 i:4"},
    {"UnsortedSegmentMax UnsortedSegmentMin", "x2,2,2 i2,2:1,-1,0,1 i:2"},
    {"SegmentProd", "v5:0,2,0,0,3 i:0,0,1,1,1", Types::kDouble, 1},

    {"MatMul", "x2,3 x3,2", kComplexToo}, {"MatMul", "x3,2 x3,4 transpose_a=true", kComplexToo},
    {"MatMul", "x2,3 x4,3 transpose_b=true"}, {"MatMul", "x3,2 x1,3 transpose_a=true transpose_b=true"},
    {"BatchMatMul", "x2,1,3 x2,3,2", kComplexToo},
    {"BatchMatMulV2", "x2,1,3,2 x2,1,3 adj_x=true adj_y=true", kComplexToo},
    {"BatchMatMulV2", "x2,2,3 x3,2", kComplexToo}, {"BatchMatMulV2", "x3,2 x2,3,1 adj_x=true"},
    {"BatchMatMulV3", "x2,3 x2,1,3 adj_y=true Tout=double"},
    {"Einsum", "x2,2,3 x3,2 equation=abc,cd->abd", kComplexToo},
    {"Einsum", "x2,2,3 equation=iij->j"}, {"Einsum", "x2,3 x2,2 equation=ab,cc->a"},
    {"Einsum", "x2,1,3 x2,3,2 equation=...j,...jk->k..."},
    {"Einsum", "x3,1,2 x2,3 equation=i...j,...i->..."}, {"Einsum", "x3 x2,3 equation=j,...j->..."},
    {"Einsum", "x2,3,2 equation=a...b->...a"}, {"Einsum", "x2 x2 equation=...a,a->"},
    {"Conv2D DepthwiseConv2dNative", "x2,3,4,2 x2,2,2,2 strides=1,2,2,1 padding=SAME"},
    {"Conv2D", "x1,4,3,3 x2,1,2,2 strides=1,1,1,1 padding=EXPLICIT explicit_paddings=0,0,0,0,1,2,0,1 data_format=NCHW dilations=1,1,2,1"},
    {"Conv3D", "x1,3,2,2,2 x2,1,2,2,2 strides=1,2,1,1,1 padding=SAME"},
    {"Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput", "i:1,3,3,1 x2,2,1,2 x1,2,2,2 strides=1,1,1,1 padding=VALID"},
    {"Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", "x1,3,3,1 i:2,2,1,2 x1,2,2,2 strides=1,1,1,1 padding=VALID"},
    {"Conv3DBackpropInputV2", "i:1,3,2,2,1 x2,1,1,1,2 x1,2,2,2,2 strides=1,1,1,1,1 padding=VALID"},
    {"Conv3DBackpropFilterV2", "x1,3,2,2,1 i:2,1,1,1,2 x1,2,2,2,2 strides=1,1,1,1,1 padding=VALID"},

    {"BiasAdd BiasAddV1", "x2,2,3 x3"}, {"BiasAdd", "x2,3,2,2 x3 data_format=NCHW"},
    {"BiasAddGrad", "x2,3,2 data_format=NCHW"},
    {"SoftmaxCrossEntropyWithLogits", "x2,3 k2,3:0.2,0.3,0.5,0,1,0"},
    {"SoftmaxCrossEntropyWithLogits", "k1,3:1,-1,2 x2,3"},
    {"SparseSoftmaxCrossEntropyWithLogits", "x2,3 i:2,0"},
    {"MaxPool AvgPool", "x2,3,4,2 ksize=1,2,3,1 strides=1,2,1,1 padding=SAME"},
    {"MaxPool AvgPool", "x1,2,3,3 ksize=1,1,2,2 strides=1,1,1,1 padding=VALID data_format=NCHW"},
    {"MaxPoolV2", "x1,4,4,1 i:1,2,2,1 i:1,2,2,1 padding=VALID"},
    {"MaxPool3D AvgPool3D", "v1,3,2,1,2:.1,.9,.5,.3,-.2,.7,.8,-.6,.4,.2,-.9,.6 ksize=1,2,2,1,1 strides=1,1,2,1,1 padding=SAME", kFloat},
    {"MaxPoolGrad", "x1,3,1,1 k1,2,1,1:0,0 x1,2,1,1 ksize=1,2,1,1 strides=1,1,1,1 padding=VALID"},
    {"MaxPoolGradGrad", "x1,3,1,1 k1,2,1,1:0,0 x1,3,1,1 ksize=1,2,1,1 strides=1,1,1,1 padding=VALID"},
    {"MaxPoolGradV2", "x1,3,1,1 k1,2,1,1:0,0 x1,2,1,1 i:1,2,1,1 i:1,1,1,1 padding=VALID"},
    {"MaxPoolGradGradV2", "x1,3,1,1 k1,2,1,1:0,0 x1,3,1,1 i:1,2,1,1 i:1,1,1,1 padding=VALID"},
    {"MaxPool3DGrad", "x1,3,1,1,1 k1,2,1,1,1:0,0 x1,2,1,1,1 ksize=1,2,1,1,1 strides=1,1,1,1,1 padding=VALID", kFloat},
    {"MaxPool3DGradGrad", "x1,3,1,1,1 k1,2,1,1,1:0,0 x1,3,1,1,1 ksize=1,2,1,1,1 strides=1,1,1,1,1 padding=VALID", kFloat},
    {"AvgPoolGrad", "i:1,3,2,1 x1,2,1,1 ksize=1,2,2,1 strides=1,1,1,1 padding=VALID"},
    {"AvgPool3DGrad", "i:1,3,2,1,1 x1,2,1,1,1 ksize=1,2,2,1,1 strides=1,1,1,1,1 padding=VALID"},
    {"LRN", "x1,1,2,5 depth_radius=1 beta=0.75", kFloat, 1},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "x2,2,2,2 x2 x2 x2 x2:1,2 exponential_avg_factor=0.3", kFloat, 2, 5},
    {"FusedBatchNorm FusedBatchNormV3", "x2,2,1,3 x2 x2 x2 x2:1,2 is_training=false data_format=NCHW", kFloat, 2, 5},
    {"FusedBatchNormGrad FusedBatchNormGradV2", "x2,1,2,2 x2,1,2,2 x2 x2 x2:1,2 is_training=false", kFloat},
    {"FusedBatchNormGradV3", "x2,1,2,2 x2,1,2,2 x2 x2 x2:1,2 k:0 is_training=false", kFloat},
    {"ResizeBilinear ResizeBicubic ResizeNearestNeighbor", "x1,3,2,2 i:4,3 half_pixel_centers=true", kFloat},
    {"ResizeBilinear ResizeNearestNeighbor", "x2,4,3,1 i:2,5 align_corners=true", kFloat},
    {"ResizeBilinearGrad ResizeBicubicGrad", "x1,4,3,1 x1,2,2,1", kFloat},
    {"ResizeNearestNeighborGrad", "x1,4,3,1 i:2,2"},

    {"Conj Real Imag Angle ComplexAbs", "c2,3:0.5,1", kFloat}, {"Complex", "x2,3 x3", kFloat},
    {"FFT IFFT FFT2D IFFT2D", "c2,3:-0.3,0.3", kFloat},
    {"RFFT", "x2,5 i:4,", kFloat}, {"RFFT", "x2,5 i:5,", kFloat}, {"RFFT2D", "x3,4:-0.3,0.3 i:2,3", kFloat},
    {"IRFFT", "c2,4 i:4,", kFloat}, {"IRFFT", "c3 i:5,", kFloat}, {"IRFFT2D", "c2,3,3 i:3,4", kFloat},
    {"FFT3D IFFT3D", "c2,2,3:-0.2,0.2", kFloat}, {"RFFT3D", "x2,3,4:-0.2,0.2 i:2,2,3", kFloat}, {"IRFFT3D", "c2,3,3 i:2,3,4", kFloat},

    {"SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", "x3,2 i:2,0,2,1 l:0,0,0,2"},
    {"SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments", "x3,2 i:2,0,1 i:1,1,2 i:4"},
    {"SparseTensorDenseMatMul", "l3,2:0,0,0,2,1,1 x3 l:2,3 x3,2"},
    {"SparseTensorDenseMatMul", "l3,2:0,0,0,2,1,1 x3 l:2,3 x3,2 adjoint_a=true adjoint_b=true"},
    {"SparseToDense", "l2,2:0,1,1,0 l:2,3 x2 x"}, {"SparseToDense", "i:0,2 i:4, x x"},
    {"SparseFillEmptyRows", "l3,2:2,0,0,1,2,1 x3 l:4,2 x"},
    {"SparseReorder", "l3,2:2,0,0,1,1,1 x3 l:3,2"},
    {"SparseSlice", "l3,2:0,1,1,1,2,0 x3 l:3,2 l:1,0 l:2,2"},
};
// clang-format on

}  // namespace runnel::test
