#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(CrossTest, MultipliesEachPairOfVectors) {
  const Tensor a = AsTensor<float>({1, 0, 0, 1, 2, 3}, {2, 3});
  const Tensor b = AsTensor<float>({0, 1, 0, 4, 5, 6}, {2, 3});
  ExpectEqual(RunOp("Cross", {a, b}), AsTensor<float>({0, 0, 1, -3, 6, -3}, {2, 3}));
}

TEST(CrossTest, MergesPartlyKnownShapes) {
  ExpectShapes(InferShapes("Cross", {{DT_FLOAT, {5, -1}}, {DT_FLOAT, {-1, 3}}}), "[5,3]");
}

TEST(CrossTest, RefusesVectorsOfAnotherLength) {
  const Tensor pair = AsTensor<float>({1, 2}, {2});
  RUNNEL_EXPECT_ERROR(RunOp("Cross", {pair, pair}), "must be 3", "[2]");
}

}  // namespace
}  // namespace runnel::test
