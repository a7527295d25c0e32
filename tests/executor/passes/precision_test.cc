// The passes that give layers narrower arithmetic: bfloat16, and bytes under float activations.

#include <cmath>

#include "gmock/gmock.h"
#include "runnel/simd/cpu/targets.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

namespace simd = internal::simd;
using ::testing::HasSubstr;
using ::testing::Not;

double RelativeDistance(const Tensor& want, const Tensor& got) {
  double error = 0, norm = 0;
  for (int64_t i = 0; i < want.NumElements(); ++i) {
    const double x = want.flat<float>().data()[i], y = got.flat<float>().data()[i];
    error += (x - y) * (x - y);
    norm += x * x;
  }
  return std::sqrt(error / norm);
}

class PrecisionTest : public ::testing::Test {
 protected:
  Endpoint Cast(Endpoint x, DataType type) { return g_.Add("Cast", {x}, {{"DstT", type}}); }
  Endpoint Relu(Endpoint x) { return g_.Add("Relu", {x}); }
  Endpoint Biased(Endpoint x) { return g_.Add("BiasAdd", {x, g_.Weights({x.shape().dim(-1)})}); }
  Endpoint Convolve(Endpoint x, Endpoint filter, const char* op = "Conv2D", int64_t stride = 1) {
    return g_.Add(op, {x, filter},
                  {{"strides", std::vector<int64_t>{1, stride, stride, 1}}, {"padding", "SAME"}});
  }
  Endpoint Conv(Endpoint x, int side, int outputs) {
    return Convolve(x, g_.Weights({side, side, x.shape().dim(-1), outputs}, -0.1, 0.1));
  }
  Endpoint Dense(Endpoint x, int outputs) {
    return g_.Add("MatMul", {x, g_.Weights({x.shape().dim(-1), outputs}, -0.1, 0.1)});
  }
  Endpoint Einsum(const char* equation, Endpoint a, Endpoint b) {
    return g_.Add("Einsum", {a, b}, {{"equation", equation}});
  }
  Tensor Codes(const TensorShape& shape) {
    return RandomTensor(DT_INT8, shape, ++seed_, -127, 128);
  }
  Endpoint Dequantized(const TensorShape& shape, const TensorShape& scales) {
    return g_.Add("Mul",
                  {Cast(g_.Const(Codes(shape)), DT_FLOAT), g_.Weights(scales, 0.001, 0.002)});
  }

  // Expects the same bits on any number of threads, and returns the distance from the written
  // graph.
  double Error(Endpoint y, Precision precision) {
    AllowManyThreads();
    const Tensor one = g_.Run({y}, {.num_threads = 1, .precision = precision}).value().at(0);
    for (const int threads : {2, 5}) {
      ExpectEqual(one, g_.Run({y}, {.num_threads = threads, .precision = precision}).value().at(0));
    }
    return RelativeDistance(g_.Run({y}, {.optimize = false}).value().at(0), one);
  }

  // A layer's operands and results are each off by up to 2^-9.
  void ExpectRounded(Endpoint y, absl::string_view ops) {
    EXPECT_THAT(g_.OptimizedOps({y}), Not(HasSubstr("Bfloat16")));
    const double error = Error(y, Precision::kBfloat16);
    EXPECT_LT(error, 0.01);
    if (!simd::Uses(simd::kAvx512Bf16)) return;
    EXPECT_EQ(g_.OptimizedOps({y}, true), ops);
    EXPECT_GT(error, 1e-4);
  }

  // An even spread of activations is off by 1/255 of its size.
  void ExpectQuantized(Endpoint y, absl::string_view ops) {
    EXPECT_LT(Error(y, Precision::kFloat32), 0.01);
    if (simd::Uses(simd::kAvx512Vnni)) {
      EXPECT_EQ(g_.OptimizedOps({y}), ops);
    }
  }

  TestGraph g_;
  uint64_t seed_ = 0;
};

TEST_F(PrecisionTest, ValuesStayRoundedThroughDepthwiseLayersAndResiduals) {
  const Endpoint x = Conv(g_.Feed({2, 9, 9, 64}), 1, 96);
  const Endpoint wide = Relu(Biased(Conv(x, 1, 136)));
  const Endpoint mixed = Relu(Convolve(wide, g_.Weights({3, 3, 136, 1}), "DepthwiseConv2dNative"));
  ExpectRounded(g_.Add("AddV2", {Conv(mixed, 1, 96), x}),
                "_Bfloat16Conv2D _Bfloat16Conv2D _Bfloat16DepthwiseConv2D _Bfloat16Conv2D");
}

TEST_F(PrecisionTest, ValuesStayRoundedThroughPoolingResizingAndJoining) {
  const Endpoint x = Relu(Conv(g_.Feed({1, 16, 16, 12}), 3, 8));
  const std::vector<int64_t> window = {1, 2, 2, 1};
  const Endpoint pooled =
      g_.Add("MaxPool", {x}, {{"ksize", window}, {"strides", window}, {"padding", "VALID"}});
  const Endpoint resized = g_.Add("ResizeNearestNeighbor", {pooled, g_.Ints({16, 16})});
  ExpectRounded(
      Conv(g_.Add("ConcatV2", {x, resized, g_.Const(Tensor(3))}), 3, 4),
      "Cast _Bfloat16Conv2D _Bfloat16MaxPool ResizeNearestNeighbor ConcatV2 _Bfloat16Conv2D");
}

TEST_F(PrecisionTest, AValueThatIsAlsoFetchedIsNotRounded) {
  const Endpoint hidden = Dense(g_.Feed({40, 128}), 128), y = Dense(hidden, 128);
  const SessionOptions options = {.precision = Precision::kBfloat16};
  ExpectEqual(g_.Run({hidden}, options).value().at(0), g_.Run({hidden, y}, options).value().at(0));
}

TEST_F(PrecisionTest, DeepSumsAndOtherActivationsAreRoundedOnlyAtTheEnd) {
  ExpectRounded(Dense(g_.Add("Tanh", {Dense(g_.Feed({130, 1100}), 100)}), 90),
                "_Bfloat16MatMul _Bfloat16MatMul");
}

TEST_F(PrecisionTest, TransposedConvolutionsAreRounded) {
  for (const int stride : {1, 2}) {
    const Endpoint x = Relu(Conv(g_.Feed({2, 9, 7, 128}), 1, 67));
    const AttrMap attrs = {{"strides", std::vector<int64_t>{1, stride, stride, 1}},
                           {"padding", "SAME"}};
    ExpectRounded(
        g_.Add("Conv2DBackpropInput",
               {g_.Ints({2, 9 * stride, 7 * stride, 40}), g_.Weights({3, 3, 40, 67}), x}, attrs),
        "_Bfloat16Conv2D _Bfloat16Conv2DBackpropInput");
  }
}

TEST_F(PrecisionTest, WinogradsProductsAreRounded) {
  ExpectRounded(Relu(Biased(Conv(g_.Feed({1, 14, 13, 200}), 3, 210))), "_FusedConv2D");
}

TEST_F(PrecisionTest, AttentionThatIsWrittenWithEinsumIsRounded) {
  const Endpoint x = g_.Feed({1, 96, 128});
  const auto heads = [&] {
    return Einsum("abc,cde->abde", x, g_.Weights({128, 2, 64}, -0.1, 0.1));
  };
  const Endpoint scores = Einsum("aecd,abcd->acbe", heads(), heads());
  const Endpoint mixed = Einsum("acbe,aecd->abcd", scores, heads());
  const Endpoint y = Einsum("abcd,ecd->abe", mixed, g_.Weights({72, 2, 64}));
  EXPECT_LT(Error(y, Precision::kBfloat16), 0.01);
  EXPECT_THAT(g_.OptimizedOps({y}), Not(HasSubstr("Bfloat16")));
  if (!simd::Uses(simd::kAvx512Bf16)) return;
  EXPECT_THAT(g_.OptimizedOps({y}, true), Not(testing::ContainsRegex("Einsum|Transpose|Fused")));
}

TEST_F(PrecisionTest, PixelsThatAStridePassesOverAreNotComputed) {
  for (const int side : {12, 13}) {
    const Endpoint x = g_.Feed({2, side, side + 3, 64});
    const Endpoint block = Relu(g_.Add("AddV2", {Conv(Relu(Conv(x, 4, 64)), 1, 64), x}));
    const auto shrunk = [&] { return Convolve(block, g_.Weights({1, 1, 64, 96}), "Conv2D", 2); };
    const Endpoint y = g_.Add("AddV2", {shrunk(), shrunk()});
    EXPECT_THAT(g_.OptimizedOps({y}), HasSubstr("StridedSlice"));
    EXPECT_LT(Error(y, Precision::kFloat32), 1e-5);
    ExpectRounded(
        y, "Cast _Bfloat16Conv2D StridedSlice _Bfloat16Conv2D _Bfloat16Conv2D _Bfloat16Conv2D");
  }
}

TEST_F(PrecisionTest, LayersThatWouldNotGainStayExact) {
  const Endpoint tiny = Dense(g_.Feed({2, 3}), 3), blur = Conv(g_.Feed({1, 64, 64, 1}), 3, 1);
  EXPECT_EQ(g_.OptimizedOps({tiny, blur}, true), g_.OptimizedOps({tiny, blur}));
}

TEST_F(PrecisionTest, WithoutTheInstructionsNothingChanges) {
  const Endpoint y = Einsum("ab,bc->ac", Dense(g_.Feed({64, 128}), 128), g_.Weights({128, 128}));
  simd::RestrictExtensions(0);
  EXPECT_EQ(g_.OptimizedOps({y}, true), "MatMul MatMul");
  simd::RestrictExtensions(simd::AvailableExtensions());
}

TEST_F(PrecisionTest, AModelInBfloat16GetsTheTilesUnasked) {
  Endpoint y = g_.Feed(RandomTensor(DT_BFLOAT16, {30, 160}, 1));
  // The large weights stay narrow, and the small ones have been folded to floats.
  for (const int outputs : {160, 64}) {
    y = g_.Add("MatMul", {y, g_.Const(RandomTensor(DT_BFLOAT16, {160, outputs}, 2))});
  }
  EXPECT_LT(Error(Cast(y, DT_FLOAT), Precision::kFloat32), 0x1p-9);
  if (!simd::Uses(simd::kAvx512Bf16)) return;
  EXPECT_EQ(g_.OptimizedOps({y}), "_Bfloat16MatMul _Bfloat16MatMul");
}

TEST_F(PrecisionTest, ProductsWithByteWeightsQuantizeTheirRows) {
  const Endpoint x = g_.Feed({37, 203});
  const Endpoint product =
      g_.Add("MatMul", {x, Dequantized({150, 203}, {150, 1})}, {{"transpose_b", true}});
  ExpectQuantized(Relu(g_.Add("AddV2", {Biased(product), g_.Feed({37, 150})})),
                  "_QuantizingMatMul");
}

TEST_F(PrecisionTest, ConvolutionsWithByteWeightsQuantizeTheirImages) {
  const Endpoint x =
      Convolve(g_.Feed({3, 21, 19, 34}), Dequantized({3, 3, 34, 100}, {100}), "Conv2D", 2);
  const Endpoint normalized = Biased(g_.Add("Mul", {x, g_.Weights({100}, 1, 3)}));
  ExpectQuantized(Convolve(Relu(normalized), Dequantized({1, 1, 100, 130}, {})),
                  "_QuantizingConv2D _QuantizingConv2D");
}

TEST_F(PrecisionTest, ByteWeightsThatWouldNotGainGiveTheFloatResults) {
  g_.ExpectRewrite({g_.Add("MatMul", {g_.Feed({2, 3}), Dequantized({3, 4}, {4})})}, "MatMul");
  g_.ExpectRewrite({g_.Add("MatMul", {g_.Feed({50, 2}), Dequantized({2, 9000}, {9000})})},
                   "_FusedMatMul");
  g_.ExpectRewrite({Convolve(g_.Feed({1, 3, 3, 1000}), Dequantized({3, 3, 1000, 2}, {1000, 2}),
                             "DepthwiseConv2dNative")},
                   "_FusedDepthwiseConv2D");
}

TEST_F(PrecisionTest, ActivationsOf16BitsAreNotQuantizedAgain) {
  const Endpoint codes = g_.Feed(RandomTensor(DT_INT16, {40, 200}, 1, -30000, 30000));
  const Endpoint x = g_.Add("Mul", {Cast(codes, DT_FLOAT), g_.Scalar(0x1p-15f)});
  g_.ExpectSameAsPlain({g_.Add("MatMul", {x, Dequantized({200, 150}, {150})})});
}

TEST_F(PrecisionTest, OneRowOrImageOfABatchNeverAffectsAnother) {
  for (const bool convolves : {false, true}) {
    const TensorShape shape = convolves ? TensorShape{6, 8, 8, 12} : TensorShape{6, 768};
    const Endpoint weights =
        Dequantized(convolves ? TensorShape{3, 3, 12, 64} : TensorShape{768, 64}, {64});
    const auto run = [&](const Tensor& x) {
      const Endpoint fed = g_.Feed(x);
      return g_.Run({Relu(convolves ? Convolve(fed, weights) : g_.Add("MatMul", {fed, weights}))})
          .value()
          .at(0);
    };
    Tensor spoiled = RandomTensor(DT_FLOAT, shape, 1);
    float* const rows = spoiled.flat<float>().data();
    rows[5] = NAN;
    rows[768 + 767] = -INFINITY;
    rows[2 * 768] = 1e30f;
    std::fill_n(rows + 3 * 768, 768, 0.0f);
    const Tensor got = run(spoiled), want = run(RandomTensor(DT_FLOAT, shape, 1));
    const int64_t size = got.NumElements() / 6;
    const float* const y = got.flat<float>().data();
    for (const int row : {0, 1, 2}) {
      const auto is_finite = [](float x) { return std::isfinite(x); };
      EXPECT_EQ(std::all_of(y + row * size, y + (row + 1) * size, is_finite), row == 2);
    }
    EXPECT_EQ(std::count(y + 3 * size, y + 4 * size, 0.0f), size);
    EXPECT_TRUE(std::equal(y + 4 * size, y + 6 * size, want.flat<float>().data() + 4 * size));
  }
}

TEST_F(PrecisionTest, KerasIntegerProductsKeepTheirExactResults) {
  const Endpoint x = g_.Feed(Codes({2, 9, 70}));
  const Endpoint sums =
      g_.Add("BatchMatMulV3", {x, g_.Const(Codes({70, 40}))}, {{"Tout", DT_INT32}});
  g_.ExpectRewrite({Cast(sums, DT_FLOAT)}, "_QuantizingMatMul", 0);
  g_.ExpectRewrite({Cast(g_.Add("Reshape", {sums, g_.Ints({2, 9, 4, 10})}), DT_FLOAT)},
                   "_QuantizingMatMul Reshape", 0);
  g_.ExpectRewrite(
      {Einsum("abc,cde->abde", Cast(x, DT_FLOAT), Cast(g_.Const(Codes({70, 4, 10})), DT_FLOAT))},
      "Reshape _QuantizingMatMul Reshape", 0);
}

TEST_F(PrecisionTest, TheIdentityOfACustomGradientDoesNotKeepOpsApart) {
  const Endpoint x = g_.Add("Softmax", {g_.Feed({4, 8})}), y = g_.Add("Exp", {x});
  g_.ExpectRewrite({Relu(g_.Add("IdentityN", {y, x, g_.Scalar(1)}))}, "Softmax _FusedElementwise");
  const Endpoint unrelated = g_.Add("Softmax", {g_.Feed({4, 8})});
  EXPECT_THAT(g_.OptimizedOps({g_.Add("IdentityN", {y, unrelated})}), HasSubstr("IdentityN"));
}

}  // namespace
}  // namespace runnel::test
