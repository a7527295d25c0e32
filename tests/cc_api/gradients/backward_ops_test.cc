// The float algorithms of the backward ops against the plain loops that serve doubles, on every
// SIMD target, and with the same bits on any number of threads.

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "runnel/tensor/conversion.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/testing/run_op.h"
#include "tests/executor/test_graph.h"
#include "tests/simd/for_each_target.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

Tensor ShapeTensor(const TensorShape& shape) {
  return internal::MakeInts(DT_INT32, {shape.rank()}, shape.dim_sizes());
}

void ExpectFloatsMatchDoubles(const std::string& op, const std::vector<Tensor>& inputs,
                              const AttrMap& attrs, double tolerance) {
  SCOPED_TRACE(op);
  std::vector<Tensor> wide;
  TestGraph graph;
  Endpoints fed;
  for (const Tensor& input : inputs) {
    const bool is_float = input.dtype() == DT_FLOAT;
    wide.push_back(is_float ? *internal::Converted(input, DT_DOUBLE, internal::Conversion::kCast)
                            : input);
    fed.push_back(is_float ? graph.Feed(input) : graph.Const(input));
  }
  RUNNEL_ASSERT_OK_AND_ASSIGN(Tensor want, RunOp(op, wide, attrs));
  want = *internal::Converted(want, DT_FLOAT, internal::Conversion::kCast);
  internal::simd::ForEachTarget([&] { ExpectClose(RunOp(op, inputs, attrs), want, tolerance); });
  AllowManyThreads();
  const Endpoint result = graph.Add(op, fed, attrs);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto alone, graph.Run({result}, {.num_threads = 1}));
  ExpectClose(alone[0], want, tolerance);
  for (const int threads : {2, kManyThreads}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(const auto shared, graph.Run({result}, {.num_threads = threads}));
    EXPECT_TRUE(internal::SameBits(shared[0], alone[0])) << threads << " threads";
  }
}

void CheckConvolution(const std::string& op, const TensorShape& image, const TensorShape& filter,
                      const AttrMap& attrs) {
  SCOPED_TRACE(image.DebugString() + filter.DebugString());
  const Tensor x = RandomTensor(DT_FLOAT, image, 1), w = RandomTensor(DT_FLOAT, filter, 2);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor y, RunOp(op, {x, w}, attrs));
  const Tensor g = RandomTensor(DT_FLOAT, y.shape(), 3);
  const char* const suffix = op == "Conv3D" ? "V2" : "";
  ExpectFloatsMatchDoubles(op + "BackpropInput" + suffix, {ShapeTensor(image), w, g}, attrs, 1e-4);
  ExpectFloatsMatchDoubles(op + "BackpropFilter" + suffix, {x, ShapeTensor(filter), g}, attrs,
                           2e-4);
}

TEST(BackwardConvolutions, MatchDoublesOnRandomShapes) {
  std::mt19937 random(1);
  const auto pick = [&](const Ints& options) { return options[random() % options.size()]; };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t groups = pick({1, 1, 1, 2, 9}), stride = pick({1, 1, 2, 3});
    const int64_t inputs = groups == 9 ? 1 : pick({1, 3, 8, 17});
    const int64_t outputs = groups == 9 ? pick({1, 2}) : pick({1, 7, 16, 27, 40});
    AttrMap attrs = {{"strides", Ints{1, pick({1, stride}), stride, 1}},
                     {"dilations", Ints{1, pick({1, 2}), pick({1, 1, 2}), 1}},
                     {"padding", trial % 3 == 0   ? "SAME"
                                 : trial % 3 == 1 ? "VALID"
                                                  : "EXPLICIT"}};
    if (trial % 3 == 2) {
      attrs.Set("explicit_paddings", Ints{0, 0, pick({0, 1}), 3, pick({1, 4}), 0, 0, 0});
    }
    CheckConvolution("Conv2D", {pick({1, 3}), pick({5, 8}), pick({5, 11}), groups * inputs},
                     {pick({1, 2, 3}), pick({1, 3}), inputs, groups * outputs}, attrs);
  }
}

TEST(BackwardConvolutions, MatchDoublesWhereTheWorkIsSplit) {
  const AttrMap same = {{"strides", Ints{1, 1, 1, 1}}, {"padding", "SAME"}};
  CheckConvolution("Conv2D", {8, 20, 20, 1}, {3, 3, 1, 16}, same);
  CheckConvolution("Conv2D", {6, 14, 14, 16}, {3, 3, 16, 32}, same);
  CheckConvolution("Conv2D", {1, 4, 4, 530}, {1, 2, 530, 333}, same);
  CheckConvolution("DepthwiseConv2dNative", {4, 20, 20, 19}, {3, 3, 19, 1}, same);
  for (const int64_t stride : {1, 2}) {
    CheckConvolution("Conv3D", {2, 5, 6, 7, 9}, {3, 2, 3, 9, 10},
                     {{"strides", Ints{1, stride, 1, stride, 1}}, {"padding", "SAME"}});
  }
}

TEST(BackwardPooling, MatchesDoublesAndGivesTiesToTheFirst) {
  for (const int64_t channels : {1, 5, 16, 21}) {
    for (const auto& [size, stride] : {std::pair(2, 2), {3, 1}, {3, 2}, {1, 3}, {12, 1}}) {
      const AttrMap attrs = {{"ksize", Ints{1, size, size, 1}},
                             {"strides", Ints{1, stride, stride, 1}},
                             {"padding", "SAME"}};
      const Tensor x = *internal::Converted(RandomTensor(DT_INT32, {9, 7, 10, channels}, 1, 0, 4),
                                            DT_FLOAT, internal::Conversion::kCast);
      RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor y, RunOp("MaxPool", {x}, attrs));
      const Tensor g = RandomTensor(DT_FLOAT, y.shape(), 2);
      ExpectFloatsMatchDoubles("MaxPoolGrad", {x, y, g}, attrs, 1e-5);
      ExpectFloatsMatchDoubles("AvgPoolGrad", {ShapeTensor(x.shape()), g}, attrs, 1e-5);
    }
  }
  const Tensor zeros(DT_FLOAT, {1, 1, 2, 1}), one = AsTensor<float>({1}, {1, 1, 1, 1});
  const AttrMap pair = {
      {"ksize", Ints{1, 1, 2, 1}}, {"strides", Ints{1, 1, 1, 1}}, {"padding", "VALID"}};
  ExpectEqual(RunOp("MaxPoolGrad", {zeros, one, one}, pair), AsTensor<float>({1, 0}, {1, 1, 2, 1}));
  RUNNEL_EXPECT_ERROR(RunOp("AvgPoolGrad", {ShapeTensor(zeros.shape()), zeros}, pair), "[1,1,1,1]",
                      "got [1,1,2,1]");
}

TEST(BackwardElementwise, OpsAreFusedWithTheirNeighbours) {
  TestGraph graph;
  const Endpoint g = graph.Feed(TensorShape{4, 50}), y = graph.Feed(TensorShape{4, 50});
  const Endpoint inner = graph.Add("TanhGrad", {y, graph.Add("Mul", {g, g})});
  graph.ExpectRewrite({graph.Add("ReluGrad", {inner, y})}, "_FusedElementwise");
}

TEST(BackwardPooling, GoesAfterTheGradientsOfReluAndBias) {
  for (const bool same_features : {true, false}) {
    TestGraph graph;
    const AttrMap window = {
        {"ksize", Ints{1, 3, 3, 1}}, {"strides", Ints{1, 2, 2, 1}}, {"padding", "SAME"}};
    const Endpoint x = graph.Feed(TensorShape{2, 5, 6, 3}), g = graph.Feed(TensorShape{2, 3, 3, 3});
    const Endpoint unpooled =
        graph.Add("MaxPoolGrad", {x, graph.Add("MaxPool", {x}, window), g}, window);
    const Endpoint features = same_features ? x : graph.Feed(TensorShape{2, 5, 6, 3});
    const Endpoint gated = graph.Add("ReluGrad", {unpooled, features});
    graph.ExpectRewrite({graph.Add("BiasAddGrad", {gated}), gated},
                        same_features ? "MaxPool ReluGrad BiasAddGrad MaxPoolGrad"
                                      : "MaxPool MaxPoolGrad ReluGrad BiasAddGrad");
  }
}

TEST(BackwardProducts, AreLeftOutIfNothingReadsThem) {
  TestGraph graph;
  const Endpoint x = graph.Feed(TensorShape{2, 2});
  const Endpoint product = graph.Add("MatMul", {graph.Add("Exp", {x}), x});
  const Endpoint after = graph.Add("Neg", {x}, {}, {product.node});
  graph.ExpectRewrite({after}, "Exp IdentityN Neg");
  graph.ExpectRewrite({after, product}, "Exp MatMul Neg");
}

}  // namespace
}  // namespace runnel::test
