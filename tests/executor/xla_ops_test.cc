// XLA's ops get the rewrites and the memory plans of their ordinary counterparts.

#include "runnel/tests/executor/test_functions.h"

namespace runnel::test {
namespace {

// Contracts axis 2 of the left operand with axis 0 of the right one. The first list is packed, and
// the second is not.
AttrMap DenseAttrs() {
  return {{"dimension_numbers", std::string("\x0a\x01\x02\x10\x00", 5)}, {"precision_config", ""}};
}

TEST(XlaDotTest, BecomesAFusedLayer) {
  TestGraph g;
  const Endpoint product = g.Add("XlaDot", {g.Feed({2, 5, 8}), g.Weights({8, 6})}, DenseAttrs());
  const Endpoint y = g.Add("Relu", {g.Add("AddV2", {product, g.Weights({6})})});
  EXPECT_THAT(g.OptimizedOps({y}), testing::HasSubstr("_FusedMatMul"));
  g.ExpectSameAsPlain({y});
}

TEST(XlaDotTest, StaysAsItIsWhereItWidensItsOperands) {
  TestGraph g;
  AttrMap attrs = DenseAttrs();
  attrs.Set("preferred_element_type", DT_DOUBLE);
  g.ExpectRewrite({g.Add("XlaDotV2", {g.Feed({2, 5, 8}), g.Weights({8, 6})}, attrs)}, "XlaDotV2");
}

TEST(XlaDynamicUpdateSliceTest, FillsALoopsCacheAndLeavesTheFeedUnchanged) {
  TestGraph g;
  const Body step = [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("XlaDynamicUpdateSlice", {in[0], in[1], in[2]}), f.Add("Neg", {in[1]}),
                     f.Add("AddV2", {in[2], f.Ints({0, 1})})};
  };
  const Endpoint cache = g.Feed(AsTensor<float>({0, 0, 0, 0, 9, 9, 9, 9}, {2, 4}));
  Node* loop = Repeat(g, g.Feed(Tensor(3)),
                      {cache, g.Feed(AsTensor<float>({1, 2}, {2, 1})), g.Ints({0, 0})}, step);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g.Run({{loop, 2}}));
  ExpectEqual(out[0], AsTensor<float>({1, -1, 1, 0, 2, -2, 2, 9}, {2, 4}));
  ExpectEqual(g.feed_values()[0], AsTensor<float>({0, 0, 0, 0, 9, 9, 9, 9}, {2, 4}));
}

}  // namespace
}  // namespace runnel::test
