// Of two registrations for one name, neither wins without a word.

#include "runnel/ops/custom/register_op.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

Tensor Same(const Tensor& x) { return x; }

class SameOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* c) override { c->set_output(0, c->input(0)); }
};

REGISTER_OP("OwnTwice").Input("x: float").Output("y: float").SetKernelFn(Same);
REGISTER_OP("OwnTwice").Input("x: float").Output("y: float");
REGISTER_OP("Softsign").Input("x: float").Output("y: float").SetKernelFn(Same);

TEST(TakenName, ASecondOpMakesBothAnError) {
  RUNNEL_EXPECT_ERROR(RunOp("OwnTwice", {Tensor(1.f)}), "OwnTwice", "defined twice");
  RUNNEL_EXPECT_ERROR(RunOp("Softsign", {Tensor(1.f)}), "Softsign", "a name of its own");
}

REGISTER_KERNEL_BUILDER(Name("Selu").Device(DEVICE_CPU), SameOp);
REGISTER_KERNEL_BUILDER(Name("Elu").Device(DEVICE_GPU), SameOp);

TEST(TakenName, ACpuKernelForABuiltInOpIsAnError) {
  RUNNEL_EXPECT_ERROR(RunOp("Selu", {Tensor(1.f)}), "Selu", "built in and was given a kernel");
  ExpectEqual(RunOp("Elu", {Tensor(1.f)}), Tensor(1.f));
}

}  // namespace
}  // namespace runnel::test
