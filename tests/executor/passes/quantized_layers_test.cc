// Graphs in the spelling of quantisation become layers in 8 bits, within a step of that spelling.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using internal::Text;
using Ints = std::vector<int64_t>;

// The parameter is the type of the codes. Those of uint8 are the older kind, whose weights have one
// scale and a zero point; int8 weights have a scale for each channel.
class QuantizedLayersTest : public ::testing::TestWithParam<DataType> {
 protected:
  float lowest() const { return GetParam() == DT_INT8 ? -128 : 0; }

  Tensor Codes(const TensorShape& shape) {
    return RandomTensor(GetParam(), shape, ++seed_, lowest(), lowest() + 256);
  }
  // `zero` counts from the lowest code.
  Endpoint Dequantize(Endpoint codes, float scale = 0.01f, float zero = 117) {
    return Scaled(codes, g_.Scalar(scale), lowest() + zero);
  }
  Endpoint Scaled(Endpoint codes, Endpoint scale, float zero) {
    Endpoint x = g_.Add("Cast", {codes}, {{"DstT", DT_FLOAT}});
    if (zero != 0) x = g_.Add("Sub", {x, g_.Scalar(zero)});
    return g_.Add("Mul", {x, scale});
  }
  Endpoint Quantize(Endpoint x, float scale = 0.05f, float zero = 101) {
    x = g_.Add("Round", {g_.Add("RealDiv", {x, g_.Scalar(scale)})});
    if (lowest() + zero != 0) x = g_.Add("AddV2", {x, g_.Scalar(lowest() + zero)});
    x = g_.Add("ClipByValue", {x, g_.Scalar(lowest()), g_.Scalar(lowest() + 255)});
    return g_.Add("Cast", {x}, {{"DstT", GetParam()}});
  }
  Endpoint Input(const TensorShape& shape) { return Dequantize(g_.Feed(Codes(shape))); }
  Endpoint Weights(const TensorShape& shape, const TensorShape& scales) {
    const Endpoint codes = g_.Const(Codes(shape));
    if (GetParam() == DT_UINT8) return Scaled(codes, g_.Scalar(0.003f), 133);
    return Scaled(codes, g_.Weights(scales, 0.001, 0.005), 0);
  }
  Endpoint Biased(Endpoint x, double size = 1) {
    return g_.Add("BiasAdd", {x, g_.Weights({x.shape().dim(-1)}, -size, size)});
  }
  static AttrMap Window(int64_t stride, const char* padding = "SAME", int64_t dilation = 1) {
    return {{"strides", Ints{1, stride, stride, 1}},
            {"padding", padding},
            {"dilations", Ints{1, dilation, dilation, 1}}};
  }
  Endpoint Convolve(Endpoint x, int64_t size, int64_t outputs, AttrMap window = Window(1),
                    int64_t groups = 1) {
    return g_.Add("Conv2D",
                  {x, Weights({size, size, x.shape().dim(3) / groups, outputs}, {outputs})},
                  std::move(window));
  }
  Endpoint Fake(Endpoint x, float min, float max, bool narrow = false) {
    return g_.Add("FakeQuantWithMinMaxVars", {x, g_.Scalar(min), g_.Scalar(max)},
                  {{"narrow_range", narrow}});
  }
  Endpoint FakeLayer(Endpoint x) {
    const Endpoint filter = Fake(g_.Weights({3, 3, 4, 4}, -0.3, 0.3), -0.3, 0.3, true);
    return Fake(g_.Add("Conv2D", {x, filter}, Window(1)), -4, 4);
  }

  void ExpectNansAsWritten(const Endpoints& fetches, int byte_layers) {
    const std::vector<std::string> ops = absl::StrSplit(g_.OptimizedOps(fetches), ' ');
    EXPECT_EQ(std::ranges::count(ops, "_QuantizedConv2D"), byte_layers);
    const std::vector<Tensor> want = g_.Run(fetches, {.optimize = false}).value();
    const std::vector<Tensor> got = g_.Run(fetches).value();
    for (size_t i = 0; i < want.size(); ++i) {
      EXPECT_TRUE(
          std::ranges::any_of(want[i].flat<float>(), [](float x) { return std::isnan(x); }));
      ExpectClose(want[i], got[i], 0.1, 0);
    }
  }

  // Few results may differ, since only a sum that is nearly a tie can round the other way.
  void Expect(Endpoint y, absl::string_view ops, float step = 1) {
    EXPECT_EQ(g_.OptimizedOps({y}), ops);
    y = g_.Add("Cast", {y}, {{"DstT", DT_FLOAT}});
    AllowManyThreads();
    const Tensor want = g_.Run({y}, {.optimize = false}).value()[0];
    const Tensor got = g_.Run({y}, {.num_threads = 1}).value()[0];
    ExpectClose(want, got, 1.001 * step, 0);
    int64_t differing = 0;
    for (int64_t i = 0; i < want.NumElements(); ++i) {
      differing += std::abs(want.flat<float>()(i) - got.flat<float>()(i)) > step / 2;
    }
    EXPECT_LE(differing, 1 + want.NumElements() / 50);
    for (const int threads : {2, 5})
      ExpectEqual(got, g_.Run({y}, {.num_threads = threads}).value()[0]);
  }

  TestGraph g_;
  uint64_t seed_ = 0;
};

TEST_P(QuantizedLayersTest, AProductTakesItsBiasClampAndQuantise) {
  for (const int64_t columns : {1, 3, 10, 70}) {
    const Endpoint plain = g_.Add("MatMul", {Input({12, 37}), Weights({37, columns}, {columns})});
    Expect(Quantize(g_.Add("Relu6", {Biased(plain)})), "_QuantizedMatMul");
    const Endpoint turned =
        g_.Add("BatchMatMulV2", {Input({2, 3, 9}), Weights({columns, 9}, {columns, 1})},
               {{"adj_y", true}});
    Expect(Quantize(Biased(turned, 500), 3), "_QuantizedMatMul");
  }
}

TEST_P(QuantizedLayersTest, AProductOfTwoBatchesNeedsInt8OnTheRight) {
  for (const bool transposed : {false, true}) {
    const Endpoint codes = g_.Feed(
        RandomTensor(DT_INT8, {2, 3, transposed ? 70 : 21, transposed ? 21 : 70}, 9, -128, 128));
    const Endpoint b = Scaled(codes, g_.Scalar(0.004f), -5);
    Expect(Quantize(g_.Add("BatchMatMulV2", {Input({2, 3, 50, 21}), b}, {{"adj_y", transposed}})),
           "_QuantizedBatchMatMul");
  }
}

TEST_P(QuantizedLayersTest, AQuantiseIsFoundBehindAReshape) {
  const Endpoint y = g_.Add("MatMul", {Input({6, 20}), Weights({20, 24}, {24})});
  Expect(Quantize(Biased(g_.Add("Reshape", {y, g_.Ints({2, 3, 24})}))), "_QuantizedMatMul Reshape");
}

TEST_P(QuantizedLayersTest, ConvolutionsOfEveryWidthPadWithTheZeroPoint) {
  for (const int64_t inputs : {1, 3, 8, 70}) {
    for (const int64_t outputs : {2, 8, 33}) {
      SCOPED_TRACE(Text(inputs, " to ", outputs));
      for (const AttrMap& window : {Window(1), Window(2), Window(1, "VALID", 2)}) {
        Expect(Quantize(Biased(Convolve(Input({2, 7, 8, inputs}), 3, outputs, window))),
               "_QuantizedConv2D");
      }
      Expect(Quantize(Convolve(Input({1, 3, 4, inputs}), 1, outputs)), "_QuantizedConv2D");
    }
  }
}

TEST_P(QuantizedLayersTest, GroupedDeepAndLargeConvolutions) {
  Expect(Quantize(Convolve(Input({1, 5, 5, 12}), 3, 21, Window(1), 3)), "_QuantizedConv2D");
  Expect(Quantize(Convolve(Input({1, 4, 4, 300}), 3, 20), 0.2), "_QuantizedConv2D");
  // These are too large to be copied with their padding.
  Expect(Quantize(Convolve(Input({1, 50, 50, 16}), 3, 32)), "_QuantizedConv2D");
  Expect(Quantize(Convolve(Input({2, 80, 80, 3}), 3, 2, Window(2))), "_QuantizedConv2D");
  Expect(Quantize(Convolve(Input({1, 20, 20, 90}), 3, 17)), "_QuantizedConv2D");
}

TEST_P(QuantizedLayersTest, DepthwiseConvolutions) {
  for (const auto& [inputs, multiplier] : {std::pair{1, 8}, {8, 1}, {5, 2}, {40, 1}}) {
    for (const int64_t stride : {1, 2}) {
      const Endpoint filter = Weights({3, 3, inputs, multiplier}, {inputs, multiplier});
      const Endpoint y =
          g_.Add("DepthwiseConv2dNative", {Input({2, 19, 30, inputs}), filter}, Window(stride));
      Expect(Quantize(g_.Add("Relu", {Biased(y)}), 0.02), "_QuantizedDepthwiseConv2D");
    }
  }
}

TEST_P(QuantizedLayersTest, TransposedConvolutions) {
  for (const int size : {1, 2, 3, 5}) {
    for (const int stride : {1, 2, 3}) {
      for (const bool same : {true, false}) {
        SCOPED_TRACE(Text("size ", size, ", stride ", stride, ", same ", same));
        const int extra = same ? 0 : size - 1;
        const Endpoint y = g_.Add("Conv2DBackpropInput",
                                  {g_.Ints({2, 3 * stride + extra, 3 * stride + 1 + extra, 7}),
                                   Weights({size, size, 7, 6}, {7, 1}), Input({2, 3, 4, 6})},
                                  Window(stride, same ? "SAME" : "VALID"));
        Expect(Quantize(g_.Add("Relu", {Biased(y)}), 0.02), "_QuantizedConv2DTranspose");
      }
    }
  }
}

TEST_P(QuantizedLayersTest, AnEmptyImageGivesTheBias) {
  AttrMap padded = Window(1, "EXPLICIT");
  padded.Set("explicit_paddings", Ints{0, 0, 2, 2, 2, 2, 0, 0});
  for (const TensorShape& shape : {TensorShape{1, 0, 3, 6}, TensorShape{1, 3, 0, 6}}) {
    const Endpoint x = Input(shape);
    const Endpoint plain = Convolve(x, 3, 5, padded);
    const Endpoint depthwise =
        g_.Add("DepthwiseConv2dNative", {x, Weights({3, 3, 6, 1}, {6, 1})}, padded);
    const Endpoint sizes = g_.Ints(
        {1, static_cast<int32_t>(shape.dim(1) + 2), static_cast<int32_t>(shape.dim(2) + 2), 7});
    const Endpoint transposed = g_.Add(
        "Conv2DBackpropInput", {sizes, Weights({3, 3, 7, 6}, {7, 1}), x}, Window(1, "VALID"));
    g_.ExpectSameAsPlain(
        {Quantize(Biased(plain)), Quantize(Biased(depthwise)), Quantize(Biased(transposed))});
  }
}

TEST_P(QuantizedLayersTest, OnlyPaddingWithTheZeroPointIsAbsorbed) {
  for (const int code : {117, 118}) {
    const Endpoint amounts = g_.Const(AsTensor<int32_t>({0, 0, 1, 2, 0, 1, 0, 0}, {4, 2}));
    const Endpoint value = g_.Const(IotaTensor(GetParam(), {}, lowest() + code));
    const Endpoint padded = g_.Add("PadV2", {g_.Feed(Codes({1, 5, 5, 4})), amounts, value});
    Expect(Quantize(Convolve(Dequantize(padded), 3, 16, Window(2, "VALID"))),
           code == 117 ? "_QuantizedConv2D" : "PadV2 _QuantizedConv2D");
  }
}

TEST_P(QuantizedLayersTest, ALayerAddsAResidualToItsOwnRoundedCodes) {
  for (const int64_t channels : {3, 8, 24}) {
    const Endpoint x = Input({1, 6, 6, channels});
    const Endpoint y = Dequantize(Quantize(Convolve(x, 3, channels), 0.0113f), 0.0113f, 101);
    Expect(Quantize(g_.Add("Relu", {g_.Add("AddV2", {x, y})}), 0.0171f), "_QuantizedConv2D");
  }
}

TEST_P(QuantizedLayersTest, WhatAFloatLayerAbsorbsIsAbsorbedToo) {
  const Endpoint amounts = g_.Const(AsTensor<int32_t>({0, 0, 1, 1, 1, 1, 0, 0}, {4, 2}));
  const Endpoint y =
      Convolve(g_.Add("Pad", {Input({1, 5, 4, 6}), amounts}), 3, 20, Window(1, "VALID"));
  Expect(Quantize(Biased(g_.Add("Mul", {y, g_.Weights({20}, 0.5, 1)}))), "_QuantizedConv2D");
}

TEST_P(QuantizedLayersTest, ALayerWithNoQuantiseGivesFloats) {
  const Endpoint y =
      g_.Add("AddV2", {Biased(Convolve(Input({1, 5, 4, 6}), 3, 20)), g_.Feed({1, 5, 4, 20})});
  g_.ExpectRewrite({g_.Add("Tanh", {y})}, "_QuantizedConv2D");
}

TEST_P(QuantizedLayersTest, AFetchedValueIsNotAbsorbed) {
  const Endpoint y = Convolve(Input({1, 2, 2, 6}), 1, 5);
  EXPECT_EQ(g_.OptimizedOps({y, Quantize(y)}), "_QuantizedConv2D _FusedElementwise");
}

TEST_P(QuantizedLayersTest, WhatDoesNotMatchRunsInFloatWithFoldedWeights) {
  const Endpoint by_depth = Scaled(g_.Const(Codes({9, 9})), g_.Weights({9, 1}, 0.001, 0.002), 0);
  g_.ExpectRewrite({g_.Add("MatMul", {Input({3, 9}), by_depth})}, "_FusedElementwise MatMul");
  g_.ExpectRewrite({g_.Add("MatMul", {Input({1, 40000}), Weights({40000, 2}, {2})})},
                   "_FusedElementwise MatMul", 1e-3);
  const Endpoint between_codes = Dequantize(g_.Feed(Codes({3, 9})), 0.01f, 100.5f);
  g_.ExpectRewrite({g_.Add("MatMul", {between_codes, Weights({9, 4}, {4})})},
                   "_FusedElementwise MatMul");
}

TEST_P(QuantizedLayersTest, FakeQuantOpsMeanTheSame) {
  const Endpoint x = Fake(g_.Feed({1, 8, 8, 5}), -0.9, 1);
  const Endpoint filter = GetParam() == DT_UINT8
                              ? Fake(g_.Weights({3, 3, 5, 16}), -0.8, 1, true)
                              : g_.Add("FakeQuantWithMinMaxVarsPerChannel",
                                       {g_.Weights({3, 3, 5, 16}), g_.Weights({16}, -1, -0.5),
                                        g_.Weights({16}, 0.5, 1)});
  const Endpoint y = Fake(g_.Add("Relu", {Biased(g_.Add("Conv2D", {x, filter}, Window(1)))}), 0, 6);
  Expect(y,
         "FakeQuantWithMinMaxVars Reshape Sum IsNan _FusedElementwise _QuantizedConv2D "
         "_FusedElementwise _If",
         6.f / 255);
  AttrMap pool = {{"ksize", Ints{1, 2, 2, 1}}, {"strides", Ints{1, 2, 2, 1}}, {"padding", "VALID"}};
  const Endpoint flat = g_.Add("Reshape", {g_.Add("MaxPool", {y}, pool), g_.Ints({1, 256})});
  const Endpoint logits = g_.Add("MatMul", {flat, Fake(g_.Weights({256, 10}), -1, 1, true)});
  g_.ExpectRewrite({logits},
                   "FakeQuantWithMinMaxVars Reshape Sum IsNan _FusedElementwise _QuantizedConv2D "
                   "MaxPool Reshape _QuantizedMatMul _If",
                   0.05);
}

TEST_P(QuantizedLayersTest, ANanPassesThroughFakeQuantisedLayers) {
  Tensor image = RandomTensor(DT_FLOAT, {2, 6, 6, 4}, 1);
  image.flat<float>()(5) = NAN;
  const Endpoint first = FakeLayer(Fake(g_.Feed(image), -1, 1)), second = FakeLayer(first);
  ExpectNansAsWritten({first, second}, 2);
}

TEST_P(QuantizedLayersTest, SoDoesANanThatArisesBetweenThem) {
  const Endpoint first = FakeLayer(Fake(g_.Feed({1, 6, 6, 4}), -1, 1));
  ExpectNansAsWritten({FakeLayer(Fake(g_.Add("Sqrt", {first}), 0, 2))}, 2);
}

TEST_P(QuantizedLayersTest, APoolDoesNotHideANanFromTheSearch) {
  Tensor image = RandomTensor(DT_FLOAT, {1, 4, 4, 4}, 1);
  for (const int pixel : {0, 1, 4, 5}) image.flat<float>()(4 * pixel) = NAN;
  const Endpoint pooled =
      g_.Add("MaxPool", {Fake(g_.Feed(image), -1, 1)},
             {{"ksize", Ints{1, 2, 2, 1}}, {"strides", Ints{1, 2, 2, 1}}, {"padding", "VALID"}});
  g_.ExpectSameAsPlain({FakeLayer(pooled)});
}

TEST_P(QuantizedLayersTest, AStatefulNodeBetweenFakeQuantisedLayersSeesTheNan) {
  Tensor image = RandomTensor(DT_FLOAT, {1, 30, 30, 4}, 1);
  image.flat<float>()(0) = NAN;
  Endpoint x = g_.Feed(image);
  for (int stages = 1; stages <= 10; ++stages) {
    // A batch of one stays as it is.
    x = g_.Add("RandomShuffle", {FakeLayer(Fake(x, -4, 4))});
    if (stages == 2 || stages == 10) ExpectNansAsWritten({x}, std::min(stages, 8));
  }
}

TEST_P(QuantizedLayersTest, NoNanIsSoughtUnlessFakeQuantisedFloatsBecomeCodes) {
  EXPECT_EQ(g_.OptimizedOps({Fake(Convolve(Input({1, 4, 4, 3}), 3, 8), -1, 1)}),
            "_QuantizedConv2D _FusedElementwise");
}

TEST_P(QuantizedLayersTest, AChainFromCodesToCodesIsOneTableWithTheSameBits) {
  const Endpoint x = Input({7, 100});
  const Endpoint gate = Dequantize(Quantize(g_.Add("Sigmoid", {x}), 1.f / 256, 0), 1.f / 256, 0);
  g_.ExpectRewrite({Quantize(g_.Add("Mul", {x, gate}), 0.004f)}, "_ByteLookup");
  g_.ExpectRewrite({Quantize(x, 0.01f, 117)}, "");
}

TEST_P(QuantizedLayersTest, ArithmeticBroadcastsCodesAndConstants) {
  for (const char* op : {"AddV2", "Sub", "Mul", "SquaredDifference"}) {
    for (const TensorShape& shape : {TensorShape{3, 700}, TensorShape{3, 1}, TensorShape{700}}) {
      const Endpoint x = Input({3, 700}), y = Dequantize(g_.Feed(Codes(shape)), 0.0137f, 60);
      Expect(Quantize(g_.Add("Relu", {g_.Add(op, {x, y})}), 0.0213f), "_QuantizedArithmetic");
      Expect(Quantize(g_.Add(op, {g_.Weights(shape), x}), 0.0213f), "_QuantizedArithmetic");
    }
  }
}

TEST_P(QuantizedLayersTest, AConcatenationMovesCodes) {
  const Endpoint other = Dequantize(g_.Feed(Codes({4, 3})), 0.02f, 9);
  const Endpoint joined = g_.Add("ConcatV2", {Input({4, 5}), other, g_.Const(Tensor(1))});
  g_.ExpectRewrite({Quantize(joined, 0.02f, 9)}, "_ByteLookup ConcatV2");
}

TEST_P(QuantizedLayersTest, ABatchOfAnySizeSharesOneGraph) {
  const Endpoint x =
      g_.Add("Placeholder", {}, {{"dtype", GetParam()}, {"shape", PartialShape{-1, 8}}});
  const Endpoint y = Quantize(g_.Add("MatMul", {Dequantize(x), Weights({8, 4}, {4})}));
  Session session(g_.graph()), plain(g_.graph(), {.optimize = false});
  for (const int64_t batch : {4, 0, 1, 6}) {
    const Tensor feed = Codes({batch, 8});
    std::vector<Tensor> got, want;
    RUNNEL_ASSERT_OK(session.Run({{x.name(), feed}}, {y.name()}, {}, &got));
    RUNNEL_ASSERT_OK(plain.Run({{x.name(), feed}}, {y.name()}, {}, &want));
    ExpectEqual(want[0], got[0]);
  }
}

TEST_P(QuantizedLayersTest, TheWeightsStayCodesWhileTheInputsRankIsUnknown) {
  const Endpoint x = g_.Add("Placeholder", {}, {{"dtype", GetParam()}});
  const Endpoint y = g_.Add("MatMul", {Dequantize(x), Weights({8, 4}, {4})});
  internal::Subgraph subgraph =
      internal::ExtractSubgraph(*g_.graph(), {{x, x.type(), x.shape()}}, {y}, {}).value();
  internal::SimplifyForAnyShape(subgraph);
  internal::FuseForAnyShape(subgraph, /*allows_bfloat16=*/false);
  EXPECT_EQ(subgraph.results->input(0).node->input(1).node->type_string(), "Mul");
}

INSTANTIATE_TEST_SUITE_P(Codes, QuantizedLayersTest, ::testing::Values(DT_INT8, DT_UINT8));

}  // namespace
}  // namespace runnel::test
