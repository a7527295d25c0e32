#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/grad_op_registry.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/graph/schema/op_builder.h"
#include "runnel/ops/builtin_ops.h"
#include "runnel/testing/expect_status.h"

namespace runnel::test {
namespace {

absl::Status PassOn(const Scope&, const Operation&, const OutputList& given, OutputList* results) {
  *results = given;
  return absl::OkStatus();
}

REGISTER_GRADIENT_OP("TestTwoGradients", PassOn);
REGISTER_NO_GRADIENT_OP("TestTwoGradients");
// As when two files include one header.
REGISTER_GRADIENT_OP("TestOneGradientTwice", PassOn);
REGISTER_GRADIENT_OP("TestOneGradientTwice", PassOn);

const bool kDefined = [] {
  for (const char* name : {"TestTwoGradients", "TestOneGradientTwice"}) {
    GlobalOpRegistry().Define(name).Input("x: float").Output("y: float").Identity();
  }
  return true;
}();

absl::Status Differentiate(const char* op) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Const(root, 1.f);
  OutputList gradients;
  return AddSymbolicGradients(root, {AddOp(root, op, {x}).output(0)}, {x}, &gradients);
}

TEST(GradientMacros, TwoFunctionsForOneOpAreAnError) {
  ops::GradFunc function = nullptr;
  RUNNEL_EXPECT_ERROR(Differentiate("TestTwoGradients"), "two different gradients");
  RUNNEL_EXPECT_ERROR(ops::GradOpRegistry::Global()->Lookup("TestTwoGradients", &function),
                      "two different gradients", "TestTwoGradients");
  RUNNEL_EXPECT_OK(Differentiate("TestOneGradientTwice"));
}

}  // namespace
}  // namespace runnel::test
