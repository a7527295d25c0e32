// The limits on the handles of old arrays, which are strings in name only.

#include "runnel/graph/inference/shape_context.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/tests/executor/test_graph.h"

namespace runnel::test {
namespace {

class OldArrayTest : public testing::Test {
 protected:
  Endpoint SizeOf(const Endpoint& handle) {
    return g_.Add("TensorArraySizeV2", {handle, g_.Scalar(0)});
  }

  TestGraph g_;
  const Endpoint handle_ = g_.Add("TensorArrayV2", {g_.Const(Tensor(3))}, {{"dtype", DT_FLOAT}});
};

TEST_F(OldArrayTest, AHandlePassesThroughIdentity) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto out, g_.Run({SizeOf(g_.Add("Identity", {handle_}))}));
  ExpectEqual(out[0], Tensor(3));
}

TEST_F(OldArrayTest, AHandleCannotBeFetchedOrReadAsStrings) {
  RUNNEL_EXPECT_ERROR(g_.Run({handle_}), "handle", "cannot be a result");
  RUNNEL_EXPECT_ERROR(g_.Run({g_.Add("StringLength", {handle_})}), "StringLength", "as strings");
}

TEST_F(OldArrayTest, OtherStringsAreNoHandle) {
  const Endpoint words = g_.Const(AsTensor<std::string>({"_tensor_arrays", "TensorArrayV2"}));
  RUNNEL_EXPECT_ERROR(g_.Run({SizeOf(words)}), "must come from the op that makes the array");
}

TEST_F(OldArrayTest, AnOpThatIsOnlyNamedLikeAStackStays) {
  GlobalOpRegistry()
      .Define("StackedLayer")
      .Input("x: float")
      .Output("y: float")
      .Shape(internal::UnchangedShape);
  RUNNEL_EXPECT_ERROR(g_.Run({g_.Add("StackedLayer", {g_.Feed({2})})}), "StackedLayer",
                      "no kernel");
}

}  // namespace
}  // namespace runnel::test
