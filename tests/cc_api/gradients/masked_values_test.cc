// A value that takes no part in a gradient does not spoil it, though it be infinite.

#include <gtest/gtest.h>

#include <cmath>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {
namespace {

class MaskedValues : public testing::Test {
 protected:
  // The gradient for the scalar `x_`.
  float Gradient(const Operation& op, const Output& weights) {
    OutputList gradients;
    std::vector<Tensor> results;
    RUNNEL_EXPECT_OK(AddSymbolicGradients(root_, {op.output(0)}, {x_}, {weights}, &gradients));
    RUNNEL_EXPECT_OK(ClientSession(root_).Run(gradients, &results));
    return results.at(0).scalar<float>()();
  }

  const Scope root_ = Scope::NewRootScope();
  const Output x_ = ops::Const(root_, 7.f);
};

TEST_F(MaskedValues, APaddingValueGetsOnlyTheGradientOfThePadding) {
  const Operation pad =
      AddOp(root_, "PadV2", {ops::Const(root_, {5.f}), ops::Const(root_, {1, 1}, {1, 2}), x_});
  EXPECT_EQ(Gradient(pad, ops::Const(root_, {1.f, INFINITY, 2.f})), 3);
  EXPECT_EQ(Gradient(pad, ops::Const(root_, {1.f, 1e12f, 2.f})), 3);
}

TEST_F(MaskedValues, AnOffValueGetsNothingFromTheHotElement) {
  const Operation hot = AddOp(
      root_, "OneHot", {ops::Const(root_, 1), ops::Const(root_, 3), ops::Const(root_, 5.f), x_});
  EXPECT_EQ(Gradient(hot, ops::Const(root_, {1.f, INFINITY, 2.f})), 3);
}

}  // namespace
}  // namespace runnel::test
