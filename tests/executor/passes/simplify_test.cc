// Pruning, identity removal, constant folding and common subexpressions.

#include <sys/resource.h>

#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

TEST(PruningTest, DropsWhatNoFetchNeeds) {
  TestGraph g;
  const Endpoint x = g.Feed({2, 2});
  g.Add("MatMul", {x, g.Add("Placeholder", {}, {{"dtype", DT_FLOAT}})});
  g.ExpectRewrite({g.Add("Softmax", {x})}, "Softmax");
}

TEST(RemoveIdentitiesTest, RemovesIdentitiesAndReshapesThatChangeNothing) {
  TestGraph g;
  const Endpoint x = g.Add("StopGradient", {g.Add("Identity", {g.Feed({2, 3})})});
  const Endpoint y = g.Add("Softmax", {g.Add("Reshape", {x, g.Ints({-1, 3})})});
  g.ExpectRewrite({g.Add("Identity", {y}), x}, "Softmax");
}

TEST(RemoveIdentitiesTest, KeepsAControlEdgeIntoAnIdentity) {
  TestGraph g;
  const Endpoint x = g.Feed({3});
  const Endpoint side = g.Add("MatrixDiag", {x});
  g.ExpectRewrite({g.Add("Identity", {x}, {}, {side.node})}, "MatrixDiag Identity");
}

TEST(RemoveIdentitiesTest, MovesAControlEdgeOutOfAnIdentityToItsInput) {
  TestGraph g;
  const Endpoint x = g.Feed({3});
  const Endpoint side = g.Add("Identity", {g.Add("MatrixDiag", {x})});
  g.ExpectRewrite({g.Add("Softmax", {x}, {}, {side.node})}, "MatrixDiag Softmax");
}

TEST(RemoveIdentitiesTest, DropsControlEdgesThatWaitOnlyForConstants) {
  TestGraph g;
  const Endpoint read = g.Add("Identity", {g.Weights({3})});
  const Endpoint all_read = g.Add("NoOp", {}, {}, {read.node});
  g.ExpectRewrite({g.Add("Identity", {g.Add("Softmax", {g.Feed({3})})}, {}, {all_read.node})},
                  "Softmax");
}

TEST(FoldConstantsTest, ComputesConstantNodesOnce) {
  TestGraph g;
  const Endpoint rows = g.Add("Unpack", {g.Add("Softmax", {g.Weights({2, 3})})}, {{"num", 2}});
  g.ExpectRewrite({g.Add("Pack", {g.Feed({3}), {rows.node, 1}}), rows}, "Pack");
}

TEST(FoldConstantsTest, LeavesAResultThatIsFarLargerThanItsInputs) {
  TestGraph g;
  g.ExpectRewrite({g.Add("MatrixDiag", {g.Weights({100})})}, "");
  g.ExpectRewrite({g.Add("MatrixDiag", {g.Weights({1000})})}, "MatrixDiag");
}

TEST(FoldConstantsTest, LeavesALargeProductToTheRun) {
  TestGraph g;
  const Endpoint w = g.Weights({500, 500});
  EXPECT_EQ(g.OptimizedOps({g.Add("MatMul", {w, w})}), "MatMul");
}

TEST(FoldConstantsTest, DoesNotHoldEveryValueOfALongChain) {
  const auto peak_megabytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
  };
  TestGraph g;
  Endpoint y = g.Weights({512, 512});  // A megabyte.
  for (int i = 0; i < 1000; ++i) y = g.Add("Neg", {y});
  const auto before = peak_megabytes();
  g.ExpectRewrite({y}, "");
  EXPECT_LT(peak_megabytes() - before, 500);
}

TEST(FoldConstantsTest, FoldsAKnownShape) {
  TestGraph g;
  const Endpoint x = g.Feed({2, 3});
  g.ExpectRewrite({g.Add("Reshape", {g.Feed({6}), g.Add("Shape", {g.Add("Softmax", {x})})})},
                  "Reshape");
}

TEST(FoldConstantsTest, LeavesANodeThatFailsToFailInTheRun) {
  TestGraph g;
  const Endpoint quotient = g.Add("Div", {g.Ints({1}), g.Ints({0})});
  EXPECT_EQ(g.OptimizedOps({quotient}), "Div");
  RUNNEL_EXPECT_ERROR(g.Run({quotient}), quotient.node->name(), "zero");
}

TEST(FoldConstantsTest, DoesNotLookThroughAFedConstant) {
  TestGraph g;
  const Endpoint shape = g.Ints({2, 3});
  const Endpoint reshaped = g.Add("Reshape", {g.Weights({6}), shape});
  std::vector<Tensor> out;
  RUNNEL_ASSERT_OK(Session(g.graph()).Run({{shape.name(), AsTensor<int32_t>({3, 2})}},
                                          {reshaped.name()}, {}, &out));
  EXPECT_EQ(out[0].shape(), TensorShape({3, 2}));
}

TEST(FoldConstantsTest, KeepsAControlEdgeIntoAConstant) {
  TestGraph g;
  const Endpoint check = g.Add("Div", {g.Ints({1}), g.Feed(AsTensor<int32_t>({0}))});
  const Endpoint value =
      g.Add("Const", {}, {{"dtype", DT_FLOAT}, {"value", AsTensor<float>({1})}}, {check.node});
  RUNNEL_EXPECT_ERROR(g.Run({g.Add("Softmax", {value})}), "zero");
}

TEST(CommonSubexpressionsTest, MergesTwinsAndThenTheirReaders) {
  TestGraph g;
  const Endpoint x = g.Feed({4});
  const auto twin = [&] { return g.Add("Softmax", {g.Add("Reshape", {x, g.Ints({2, 2})})}); };
  g.ExpectRewrite({twin(), twin()}, "Reshape Softmax");
}

TEST(CommonSubexpressionsTest, TellsApartAttrsOperandOrderAndSignedZeros) {
  TestGraph g;
  const Endpoint a = g.Feed({2});
  const Endpoint b = g.Feed({2});
  g.ExpectRewrite(
      {g.Add("Pack", {a, b}), g.Add("Pack", {b, a}), g.Add("Pack", {a, b}, {{"axis", 1}})},
      "Pack Pack Pack");
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto zeros, g.Run({g.Scalar(0.0f), g.Scalar(-0.0f)}));
  EXPECT_NE(zeros[0].tensor_data(), zeros[1].tensor_data());
}

}  // namespace
}  // namespace runnel::test
