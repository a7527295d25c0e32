// The passes that grow products and convolutions into fused ops.

#include <cmath>

#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

using Ints = std::vector<int64_t>;

class LayerPassesTest : public testing::Test {
 protected:
  Endpoint Dense(const Endpoint& x) {
    return g.Add("MatMul", {x, g.Weights({x.shape().dim(1), 12})});
  }

  Endpoint Convolve(const Endpoint& x, const TensorShape& filter, const char* padding = "SAME",
                    const char* op = "Conv2D") {
    return g.Add(op, {x, g.Weights(filter, -0.3, 0.3)},
                 {{"strides", Ints{1, 1, 1, 1}}, {"padding", padding}});
  }

  Endpoint BatchNorm(const Endpoint& x, bool training = false) {
    const TensorShape n = {x.shape().dim(-1)};
    return g.Add("FusedBatchNormV3",
                 {x, g.Weights(n), g.Weights(n), g.Weights(n), g.Weights(n, 0.5, 2)},
                 {{"is_training", training}});
  }

  Endpoint Pairs(const std::vector<int32_t>& values) {
    return g.Const(AsTensor<int32_t>(values, {std::ssize(values) / 2, 2}));
  }

  TestGraph g;
};

TEST_F(LayerPassesTest, EveryKindOfLayerTakesANormAResidualAndAnActivation) {
  const Endpoint x = g.Feed({1, 12, 13, 16});
  const auto finish = [&](const Endpoint& y) {
    return g.Add("Relu6", {g.Add("AddV2", {x, BatchNorm(y)})});
  };
  g.ExpectRewrite({finish(Convolve(x, {1, 1, 16, 16}))}, "_FusedConv2D");
  g.ExpectRewrite({finish(Convolve(x, {3, 3, 16, 16}))}, "_FusedConv2D", 5e-5);
  g.ExpectRewrite({finish(Convolve(x, {3, 3, 16, 1}, "SAME", "DepthwiseConv2dNative"))},
                  "_FusedDepthwiseConv2D");
  g.ExpectRewrite({finish(g.Add("BatchMatMulV2", {x, g.Weights({16, 16})}))}, "_FusedMatMul");
}

TEST_F(LayerPassesTest, LayersOfDoublesFuseAndKeepTheirPrecision) {
  const auto constant = [&](const TensorShape& shape) {
    return g.Const(RandomTensor(DT_DOUBLE, shape, shape.num_elements()));
  };
  const Endpoint x = g.Feed(RandomTensor(DT_DOUBLE, {1, 12, 13, 16}, 1));
  const auto finish = [&](Endpoint y) {
    y = g.Add("Mul", {g.Add("BiasAdd", {y, constant({16})}), constant({})});
    return g.Add("Relu6", {g.Add("AddV2", {x, y})});
  };
  const AttrMap same = {{"strides", Ints{1, 1, 1, 1}}, {"padding", "SAME"}};
  for (const int64_t inputs : {16, 2}) {
    g.ExpectRewrite({finish(g.Add("Conv2D", {x, constant({3, 3, inputs, 16})}, same))},
                    "_FusedConv2D", 1e-13);
  }
  g.ExpectRewrite({finish(g.Add("DepthwiseConv2dNative", {x, constant({3, 3, 16, 1})}, same))},
                  "_FusedDepthwiseConv2D", 1e-13);
  const auto dense = [&] {
    return g.Add("BatchMatMulV2", {x, constant({16, 16})}, {{"adj_y", true}});
  };
  g.ExpectRewrite({finish(dense())}, "_FusedMatMul", 1e-13);
  // A layer keeps its bounds as floats.
  g.ExpectRewrite({g.Add("Maximum", {dense(), g.Const(Tensor(0.1))})}, "BatchMatMulV2 Maximum", 0);
}

TEST_F(LayerPassesTest, TinyAndDeepProductsTakeAnEpilogue) {
  const auto finish = [&](Endpoint y) {
    const TensorShape shape = y.shape().dim_sizes();
    y = g.Add("AddV2", {g.Add("Mul", {y, g.Weights({shape.dim(-1)})}), g.Feed({shape.dim(-1)})});
    return g.Add("Tanh", {g.Add("AddV2", {y, g.Feed(shape)})});
  };
  g.ExpectRewrite({finish(g.Add("BatchMatMulV2", {g.Feed({300, 2, 3}), g.Feed({300, 3, 3})}))},
                  "_FusedMatMul");
  g.ExpectRewrite({finish(g.Add("MatMul", {g.Feed({300, 3}), g.Weights({3, 2})}))}, "_FusedMatMul");
  g.ExpectRewrite({finish(g.Add("MatMul", {g.Feed({20, 2100}), g.Feed({2100, 19})}))},
                  "_FusedMatMul", 1e-4);
}

TEST_F(LayerPassesTest, ArithmeticWithChannelConstantsFoldsInEitherOrder) {
  Endpoint y = g.Add("BiasAdd", {Dense(g.Feed({5, 7})), g.Weights({12})});
  y = g.Add("Mul", {g.Weights({1, 12}), y});
  y = g.Add("Sub", {g.Weights({12}), y});
  y = g.Add("RealDiv", {y, g.Scalar(3)});
  g.ExpectRewrite({g.Add("Sub", {y, g.Scalar(2)})}, "_FusedMatMul");
}

TEST_F(LayerPassesTest, FedWeightsAndBiasesAreFusedToo) {
  for (const auto& [m, n] : {std::pair(5, 12), {1, 12}, {12, 1}}) {
    const Endpoint product = g.Add("MatMul", {g.Feed({m, 20}), g.Feed({20, n})});
    const Endpoint y = g.Add("BiasAdd", {g.Add("Mul", {product, g.Weights({n})}), g.Feed({n})});
    g.ExpectRewrite({g.Add("Relu", {g.Add("AddV2", {y, g.Feed({m, n})})})}, "_FusedMatMul");
  }
  const Endpoint y = g.Add("DepthwiseConv2dNative", {g.Feed({1, 4, 4, 5}), g.Feed({3, 3, 5, 2})},
                           {{"strides", Ints{1, 1, 1, 1}}, {"padding", "SAME"}});
  g.ExpectRewrite({BatchNorm(y)}, "_FusedDepthwiseConv2D");
}

TEST_F(LayerPassesTest, WhatIsNotPerChannelOrNotLinearStays) {
  const Endpoint x = g.Feed({12, 7});
  g.ExpectRewrite({g.Add("Mul", {Dense(x), g.Weights({12, 1})})}, "MatMul Mul");
  g.ExpectRewrite({g.Add("Mul", {Dense(x), g.Weights({1, 1, 12})})}, "MatMul Mul");
  g.ExpectRewrite({g.Add("RealDiv", {g.Scalar(1), Dense(x)})}, "MatMul RealDiv");
  g.ExpectRewrite({g.Add("Mul", {Dense(x), g.Scalar(INFINITY)})}, "MatMul Mul");
  g.ExpectRewrite({g.Add("AddV2", {Dense(x), g.Feed({12, 1})})}, "MatMul AddV2");
  g.ExpectRewrite({g.Add("Mul", {g.Add("Relu", {Dense(x)}), g.Scalar(-2)})}, "_FusedMatMul Mul");
  g.ExpectRewrite({g.Add("Mul", {g.Add("AddV2", {Dense(x), g.Feed({12, 12})}), g.Scalar(2)})},
                  "_FusedMatMul Mul");
  g.ExpectRewrite({BatchNorm(Convolve(g.Feed({1, 3, 3, 2}), {1, 1, 2, 2}), /*training=*/true)},
                  "Conv2D FusedBatchNormV3");
}

TEST_F(LayerPassesTest, ALayerThatIsFetchedOrWaitedForKeepsItsValue) {
  const Endpoint y = Dense(g.Feed({5, 7}));
  g.ExpectRewrite({y, g.Add("Relu", {y})}, "MatMul Relu");
  g.ExpectRewrite({g.Add("AddV2", {y, y})}, "MatMul AddV2");
  g.ExpectRewrite({g.Add("Relu", {y}, {}, {y.node})}, "MatMul Relu");
}

TEST_F(LayerPassesTest, AnInputWhoseShapeBecomesKnownDuringTheRewritesIsFused) {
  const Endpoint x =
      g.Add("PlaceholderWithDefault", {g.Feed({2, 5, 7})}, {{"shape", PartialShape::OfRank(3)}});
  g.ExpectRewrite({g.Add("Relu", {g.Add("BatchMatMulV2", {x, g.Weights({7, 12})})})},
                  "_FusedMatMul");
}

TEST_F(LayerPassesTest, AMatMulStillRefusesAnOperandThatTurnsOutToBeABatch) {
  const Endpoint sizes = g.Feed(AsTensor<int32_t>({2, 2, 7}));
  const Endpoint x = g.Add("Squeeze", {g.Add("Reshape", {g.Feed({28}), sizes})});
  const Endpoint y = g.Add("Relu", {g.Add("MatMul", {x, g.Weights({7, 12})})});
  RUNNEL_EXPECT_ERROR(g.Run({y}), "must have rank 2");
}

TEST_F(LayerPassesTest, AnOpThatIsOnlyNamedLikeABatchNormStays) {
  GlobalOpRegistry()
      .Define("FusedBatchNormLike")
      .Input("x: float")
      .Output("y: float")
      .Attr("data_format: string = 'NHWC'")
      .Shape(internal::UnchangedShape);
  EXPECT_EQ(g.OptimizedOps({g.Add("FusedBatchNormLike", {Dense(g.Feed({5, 7}))})}),
            "MatMul FusedBatchNormLike");
}

TEST_F(LayerPassesTest, EveryActivationFuses) {
  const Endpoint x = g.Feed({5, 7});
  for (const char* op :
       {"Relu", "Relu6", "LeakyRelu", "Tanh", "Sigmoid", "Elu", "Selu", "Softplus"}) {
    g.ExpectRewrite({g.Add(op, {Dense(x)})}, "_FusedMatMul");
  }
  const Endpoint y = Dense(x);
  g.ExpectRewrite({g.Add("Mul", {y, g.Add("Sigmoid", {y})})}, "_FusedMatMul");
}

TEST_F(LayerPassesTest, ClampsCombineEvenWhenTheyDoNotOverlap) {
  for (const float high : {0.5f, -1.f}) {
    const Endpoint y = g.Add("Maximum", {g.Scalar(-0.5), Dense(g.Feed({5, 7}))});
    g.ExpectRewrite({g.Add("Minimum", {y, g.Scalar(high)})}, "_FusedMatMul");
  }
}

TEST_F(LayerPassesTest, AnEpilogueCrossesAReshapeThatKeepsTheChannels) {
  const Endpoint x = g.Feed({6, 7});
  Endpoint y = g.Add("Reshape", {Dense(x), g.Ints({2, 3, 12})});
  y = g.Add("AddV2", {g.Add("BiasAdd", {y, g.Weights({12})}), g.Feed({2, 3, 12})});
  g.ExpectRewrite({g.Add("Relu", {y})}, "Reshape _FusedMatMul Reshape");
  g.ExpectRewrite(
      {g.Add("BiasAdd", {g.Add("Reshape", {Dense(x), g.Ints({12, 6})}), g.Weights({6})})},
      "_FusedMatMul Reshape");
  g.ExpectRewrite(
      {g.Add("BiasAdd", {g.Add("Reshape", {Dense(x), g.Ints({9, 8})}), g.Weights({8})})},
      "MatMul Reshape BiasAdd");
}

TEST_F(LayerPassesTest, OnlyZerosAroundTheImageBecomePadding) {
  const Endpoint x = g.Feed({1, 5, 6, 3});
  const Endpoint around = Pairs({0, 0, 2, 0, 1, 3, 0, 0});
  g.ExpectRewrite({Convolve(g.Add("Pad", {x, around}), {3, 3, 3, 4}, "VALID")}, "_FusedConv2D");
  g.ExpectRewrite({Convolve(g.Add("PadV2", {x, around, g.Scalar(1)}), {3, 3, 3, 4}, "VALID")},
                  "PadV2 Conv2D");
  g.ExpectRewrite(
      {Convolve(g.Add("Pad", {x, Pairs({0, 0, 0, 0, 0, 0, 1, 0})}), {1, 1, 4, 4}, "VALID")},
      "Pad Conv2D");
}

TEST_F(LayerPassesTest, SpaceToBatchPairsBecomeDilations) {
  const Endpoint block = g.Ints({2, 3});
  Endpoint y = g.Add("SpaceToBatchND", {g.Feed({2, 7, 8, 3}), block, Pairs({2, 3, 3, 4})});
  y = Convolve(y, {3, 3, 3, 1}, "VALID", "DepthwiseConv2dNative");
  g.ExpectRewrite({g.Add("BatchToSpaceND", {y, block, Pairs({0, 1, 0, 1})})},
                  "_FusedDepthwiseConv2D");

  y = g.Add("SpaceToBatchND", {g.Feed({1, 11, 3}), g.Ints({2}), Pairs({4, 1})});
  y = Convolve(g.Add("ExpandDims", {y, g.Ints({1})}), {1, 3, 3, 4}, "VALID");
  y = g.Add("Squeeze", {y}, {{"squeeze_dims", Ints{1}}});
  g.ExpectRewrite({g.Add("BatchToSpaceND", {y, g.Ints({2}), Pairs({0, 1})})},
                  "Reshape _FusedConv2D Reshape");
}

TEST_F(LayerPassesTest, AttentionNeedsNoTransposes) {
  const auto permuted = [&](const Endpoint& x, const std::vector<int32_t>& axes) {
    return g.Add("Transpose", {x, g.Ints(axes)});
  };
  const auto heads = [&] { return g.Feed({2, 7, 3, 10}); };
  const Endpoint scores =
      g.Add("BatchMatMulV2", {permuted(heads(), {0, 2, 1, 3}), permuted(heads(), {0, 2, 3, 1})});
  const Endpoint mixed = g.Add("BatchMatMulV2", {scores, permuted(heads(), {0, 2, 1, 3})});
  g.ExpectRewrite({permuted(mixed, {2, 0, 1, 3})}, "_FusedMatMul _FusedMatMul");
  g.ExpectRewrite({permuted(mixed, {0, 1, 3, 2})}, "_FusedMatMul _FusedMatMul Transpose");
  g.ExpectRewrite({g.Add("BatchMatMulV2", {permuted(heads(), {3, 0, 1, 2}), g.Weights({3, 4})})},
                  "Transpose BatchMatMulV2");
}

TEST_F(LayerPassesTest, TheThreadCountChangesNoBit) {
  AllowManyThreads();
  const Endpoint few_tiles = Convolve(g.Feed({1, 14, 14, 64}), {3, 3, 64, 64});
  Endpoint y = Convolve(g.Feed({1, 41, 43, 3}), {3, 3, 3, 24});
  y = Convolve(Convolve(y, {3, 3, 24, 40}), {5, 5, 40, 1}, "SAME", "DepthwiseConv2dNative");
  const Endpoint in_place = g.Add("AddV2", {Convolve(g.Add("Abs", {y}), {1, 1, 40, 40}), y});
  const Endpoints fetches = {
      few_tiles,
      g.Add("Neg", {g.Add("Tanh", {in_place})}),
      g.Add("MatMul", {g.Feed({1, 600}), g.Feed({600, 1000})}),
      g.Add("MatMul", {g.Feed({900, 300}), g.Feed({300, 1})}),
      g.Add("MatMul", {g.Feed({4, 600}), g.Feed({600, 500})}),
      g.Add("MatMul", {g.Feed({2100, 29}), g.Feed({2100, 40})}, {{"transpose_a", true}}),
      g.Add("BatchMatMulV2", {g.Feed({5000, 3, 3}), g.Feed({5000, 3, 3})}),
      Convolve(g.Feed({1, 19, 17, 32}), {3, 3, 4, 32}),
      Convolve(g.Feed({2, 1, 403, 32}), {1, 5, 32, 32}),
      g.Add("Conv2DBackpropInput",
            {g.Ints({1, 41, 39, 16}), g.Weights({3, 3, 16, 24}), g.Feed({1, 21, 20, 24})},
            {{"strides", Ints{1, 2, 2, 1}}, {"padding", "SAME"}})};
  g.ExpectSameAsPlain(fetches, 1e-4);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> serial, g.Run(fetches, {.num_threads = 1}));
  for (const int threads : {2, 3, kManyThreads}) {
    for (size_t i = 0; i < fetches.size(); ++i) {
      RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs,
                                  g.Run({fetches[i]}, {.num_threads = threads}));
      ExpectEqual(outputs[0], serial[i], Tolerance::kNone);
    }
  }
}

}  // namespace
}  // namespace runnel::test
