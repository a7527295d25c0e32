#include "runnel/testing/expect_status.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

TEST(ResizeGrad, SumsInDoubleForADoubleImage) {
  // All three fall on the one pixel. In float, the 1 would be lost in the first.
  for (const TensorShape& shape : {TensorShape{1, 3, 1, 1}, TensorShape{1, 1, 3, 1}}) {
    for (const char* op : {"ResizeBilinearGrad", "ResizeBicubicGrad"}) {
      const Tensor grads = AsTensor<float>({0x1p30f, 1, -0x1p30f}, shape);
      RUNNEL_ASSERT_OK_AND_ASSIGN(
          const Tensor sum,
          RunOp(op, {grads, Tensor(DT_DOUBLE, {1, 1, 1, 1})}, {{"half_pixel_centers", true}}));
      EXPECT_EQ(sum.flat<double>()(0), 1) << op << shape.DebugString();
    }
  }
}

TEST(ResizeGrad, WeightsInDoubleForABicubicDoubleImage) {
  // The middle one of 3 x 3 pixels falls halfway between pixels 1 and 2 of four, in both
  // directions.
  Tensor grads(DT_FLOAT, {1, 3, 3, 1});
  grads.flat<float>()(4) = 0.1f;
  RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor spread,
                              RunOp("ResizeBicubicGrad", {grads, Tensor(DT_DOUBLE, {1, 4, 4, 1})},
                                    {{"align_corners", true}}));
  EXPECT_EQ(spread.flat<double>()(5), double{0.1f} * 0.59375 * 0.59375);
}

}  // namespace
}  // namespace runnel::test
