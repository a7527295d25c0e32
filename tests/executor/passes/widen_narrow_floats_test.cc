#include <random>

#include "runnel/simd/cpu/targets.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

class WidenNarrowFloatsTest : public ::testing::TestWithParam<DataType> {
 protected:
  Tensor Random(const TensorShape& shape) {
    return RandomTensor(GetParam(), shape, ++seed_, -3, 3);
  }
  Endpoint Cast(Endpoint x, DataType type, bool truncate = false) {
    return g_.Add("Cast", {x}, {{"DstT", type}, {"Truncate", truncate}});
  }

  TestGraph g_;
  uint64_t seed_ = 0;
};

TEST_P(WidenNarrowFloatsTest, FusesAFormulaWithItsCastsAndRoundsEachStep) {
  const Endpoint x = g_.Feed(Random({301, 70}));
  const Endpoint scaled = g_.Add("Mul", {x, g_.Const(Random({70}))});
  const Endpoint sum = g_.Add("AddV2", {g_.Add("Tanh", {scaled}), x});
  g_.ExpectRewrite({g_.Add("Floor", {g_.Add("Mul", {sum, g_.Const(Random({}))})})},
                   "_FusedElementwise", 0);
}

TEST_P(WidenNarrowFloatsTest, OverflowsWhereTheNarrowTypeDoes) {
  const Endpoint x = Cast(g_.Feed(AsTensor<float>({65520, 3.4e38f, 1e-8f, 257})), GetParam());
  g_.ExpectRewrite({Cast(g_.Add("Sqrt", {x}), DT_FLOAT)}, "_FusedElementwise", 0);
}

TEST_P(WidenNarrowFloatsTest, FoldsTheCastOfWeights) {
  const Endpoint product = g_.Add("MatMul", {g_.Feed(Random({9, 20})), g_.Const(Random({20, 33}))});
  // Otherwise the tiles on bfloat16 may take the product.
  internal::simd::RestrictExtensions(0);
  g_.ExpectRewrite({g_.Add("Relu", {g_.Add("BiasAdd", {product, g_.Const(Random({33}))})})},
                   "Cast MatMul _FusedElementwise", 0);
  internal::simd::RestrictExtensions(internal::simd::AvailableExtensions());
}

TEST_P(WidenNarrowFloatsTest, LeavesOpsThatNeedTheirTypeOrTheirParameters) {
  const Endpoint x = g_.Feed(Random({2}));
  g_.ExpectRewrite({g_.Add("UnsortedSegmentMax", {x, g_.Ints({0, 2}), g_.Const(Tensor(3))})},
                   "UnsortedSegmentMax", 0);
  const auto number = [&](float value) { return Cast(g_.Scalar(value), GetParam()); };
  g_.ExpectSameAsPlain({g_.Add("Mul", {g_.Add("Range", {number(1), number(3), number(1)}), x})}, 0);
}

TEST_P(WidenNarrowFloatsTest, DoesNotRoundWhereACastTruncates) {
  const Endpoint x = Cast(g_.Add("Exp", {g_.Feed({50})}), GetParam(), true);
  g_.ExpectRewrite({g_.Add("Sqrt", {x})}, "_FusedElementwise", 0);
}

TEST_P(WidenNarrowFloatsTest, RandomFormulasOfMixedTypesKeepTheirBits) {
  const DataType types[] = {GetParam(), DT_HALF, DT_BFLOAT16, DT_FLOAT};
  const TensorShape shapes[] = {{37, 130}, {37, 130}, {130}, {37, 1}, {}};
  const char* const unary[] = {"Abs", "Atan", "Floor", "Sigmoid", "Square"};
  const char* const binary[] = {"AddV2", "Maximum", "Mul", "RealDiv", "Sub"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    g_ = TestGraph();
    Endpoints values = {g_.Feed(Random(shapes[0]))};
    for (int step = 0; step < 24; ++step) {
      const Endpoint last =
          random() % 4 == 0 ? Cast(values.back(), types[random() % 4]) : values.back();
      const Endpoint other = random() % 2 == 0 ? values[random() % values.size()]
                                               : g_.Feed(Random(shapes[random() % 5]));
      values.push_back(random() % 3 == 0
                           ? g_.Add(unary[random() % 5], {last})
                           : g_.Add(binary[random() % 5], {last, Cast(other, last.type())}));
    }
    const Endpoints fetches = {values.back(), values[random() % values.size()]};
    ASSERT_NE(g_.OptimizedOps(fetches).find("_FusedElementwise"), std::string::npos);
    g_.ExpectSameAsPlain(fetches, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Types, WidenNarrowFloatsTest, ::testing::Values(DT_HALF, DT_BFLOAT16));

}  // namespace
}  // namespace runnel::test
