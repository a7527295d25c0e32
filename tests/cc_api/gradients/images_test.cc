// Gradients of image ops, where finite differences cannot speak.

#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

TEST(ProjectiveTransformTest, TheGradientOfATransformWithNoInverseIsAnError) {
  const Scope root = Scope::NewRootScope();
  const Output images = ops::Const(root, RandomTensor(DT_FLOAT, {1, 3, 3, 1}, 1));
  const Operation warp =
      AddOp(root, "ImageProjectiveTransformV2",
            {images, AsTensor<float>({1, 0, 1, 0, 1, 0, 1, 0}, {1, 8}), AsTensor<int32_t>({3, 3})},
            {{"interpolation", "BILINEAR"}});
  OutputList gradients;
  RUNNEL_ASSERT_OK(AddSymbolicGradients(root, {warp.output(0)}, {images}, &gradients));
  std::vector<Tensor> results;
  RUNNEL_EXPECT_ERROR(ClientSession(root).Run(gradients, &results), "invertible");
}

}  // namespace
}  // namespace runnel::test
