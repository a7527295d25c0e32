#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

TEST(AbsorbSlicesTest, AFormulaReadsTheGatesOfASplitWhereTheyLie) {
  TestGraph g;
  Node* split = g.Add("Split", {g.Const(Tensor(1)), g.Feed({5, 63})}, {{"num_split", 3}}).node;
  const Endpoint gated = g.Add("Mul", {g.Add("Sigmoid", {{split, 2}}), {split, 0}});
  g.ExpectRewrite({g.Add("Sub", {gated, {split, 1}})}, "_FusedElementwise", 0);
}

TEST(AbsorbSlicesTest, AnEllipsisIsNeverTakenForTheColumns) {
  TestGraph g;
  const Endpoint x = g.Feed({4, 64});
  const auto tanh_of = [&](const std::vector<int32_t>& begin, const std::vector<int32_t>& end,
                           int ellipsis) {
    return g.Add("Tanh", {g.Add("StridedSlice", {x, g.Ints(begin), g.Ints(end), g.Ints({1, 1, 1})},
                                {{"ellipsis_mask", 1 << ellipsis}})});
  };
  g.ExpectRewrite({tanh_of({1 << 28, 0, -40}, {0, 4, -8}, 0)}, "_FusedElementwise", 0);
  g.ExpectRewrite({tanh_of({0, 16, 1 << 28}, {4, 32, 0}, 2)}, "StridedSlice Tanh", 0);
}

}  // namespace
}  // namespace runnel::test
