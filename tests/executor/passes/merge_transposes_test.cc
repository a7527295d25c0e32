#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

Endpoint Transpose(TestGraph& g, Endpoint x, std::vector<int32_t> permutation,
                   std::vector<Node*> after = {}) {
  return g.Add("Transpose", {x, g.Ints(std::move(permutation))}, {}, std::move(after));
}

TEST(MergeTransposesTest, MergesAChainIntoOne) {
  TestGraph g;
  const Endpoint x = Transpose(g, Transpose(g, g.Feed({2, 3, 4, 5}), {1, 2, 0, 3}), {0, -1, 1, 2});
  g.ExpectRewrite({Transpose(g, x, {1, 0, 3, 2})}, "Transpose", 0);
}

TEST(MergeTransposesTest, CancelsInversesAndDropsTheIdentity) {
  TestGraph g;
  const Endpoint x = Transpose(g, Transpose(g, g.Feed({2, 3, 4}), {1, 2, 0}), {2, 0, 1});
  g.ExpectRewrite({g.Add("Softmax", {Transpose(g, x, {0, 1, 2})})}, "Softmax", 0);
}

TEST(MergeTransposesTest, ReachesAcrossUnaryOpsCastsAndScalarOperands) {
  TestGraph g;
  const Endpoint x = g.Add("Sub", {g.Scalar(1), Transpose(g, g.Feed({2, 3, 4}), {1, 2, 0})});
  const Endpoint y = g.Add("Cast", {g.Add("Relu", {x})}, {{"DstT", DT_DOUBLE}});
  g.ExpectRewrite({Transpose(g, y, {2, 0, 1})}, "_FusedElementwise", 0);
  g.ExpectRewrite({Transpose(g, y, {1, 2, 0})}, "_FusedElementwise Transpose", 0);
}

TEST(MergeTransposesTest, StopsAtAnOpThatDependsOnTheLayout) {
  TestGraph g;
  const Endpoint x = Transpose(g, g.Feed({3, 3}), {1, 0});
  g.ExpectRewrite({Transpose(g, g.Add("Softmax", {x}), {1, 0})}, "Transpose Softmax Transpose");
  g.ExpectRewrite({Transpose(g, g.Add("Mul", {x, g.Weights({3})}), {1, 0})},
                  "Transpose Mul Transpose");
}

TEST(MergeTransposesTest, DoesNotComputeASharedValueTwice) {
  TestGraph g;
  const Endpoint x = g.Add("Tanh", {Transpose(g, g.Feed({2, 3}), {1, 0})});
  g.ExpectRewrite({x, Transpose(g, x, {1, 0})}, "Transpose Tanh Transpose");
}

TEST(MergeTransposesTest, KeepsControlEdges) {
  TestGraph g;
  const Endpoint x = g.Feed({2, 3});
  Node* side = g.Add("Softmax", {x}).node;
  g.ExpectRewrite({Transpose(g, Transpose(g, x, {1, 0}, {side}), {1, 0})},
                  "Softmax Transpose Transpose");
  g.ExpectRewrite({Transpose(g, Transpose(g, x, {1, 0}), {1, 0}, {side})}, "Softmax IdentityN");
}

TEST(MergeTransposesTest, LeavesAFedPermutation) {
  TestGraph g;
  const Endpoint x = g.Add("Transpose", {g.Feed({2, 3}), g.Feed(AsTensor<int32_t>({1, 0}))});
  g.ExpectRewrite({Transpose(g, x, {1, 0})}, "Transpose Transpose");
}

TEST(MergeTransposesTest, CancelsReshapesThatComeBackToTheirStart) {
  TestGraph g;
  const Endpoint flat = g.Add("Reshape", {g.Add("Tanh", {g.Feed({2, 3})}), g.Ints({1, 6})});
  const Endpoint back = g.Add("Reshape", {g.Add("Squeeze", {flat}), g.Ints({2, -1})});
  g.ExpectRewrite({g.Add("Relu", {back})}, "_FusedElementwise", 0);
}

}  // namespace
}  // namespace runnel::test
