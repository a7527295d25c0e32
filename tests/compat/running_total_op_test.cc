#include "tensorflow/core/framework/fake_input.h"
#include "tensorflow/core/framework/node_def_builder.h"
#include "tensorflow/core/framework/tensor_testutil.h"
#include "tensorflow/core/kernels/ops_testutil.h"
#include "tensorflow/core/lib/core/status_test_util.h"
#include "tensorflow/core/platform/test.h"

namespace tensorflow::test {
namespace {

class RunningTotalOpTest : public OpsTestBase {
 protected:
  Status MakeOp(DataType type, int start) {
    TF_RETURN_IF_ERROR(NodeDefBuilder("total", "RunningTotal")
                           .Input(FakeInput(type))
                           .Attr("start", start)
                           .Finalize(node_def()));
    return InitOp();
  }
};

TEST_F(RunningTotalOpTest, AddsUpFromTheStart) {
  TF_ASSERT_OK(MakeOp(DT_INT32, 10));
  AddInputFromArray<int32>(TensorShape({3}), {1, 2, 3});
  TF_ASSERT_OK(RunOpKernel());
  ExpectTensorEqual<int32>(*GetOutput(0), test::AsTensor<int32>({11, 13, 16}));
}

TEST_F(RunningTotalOpTest, RefusesANegativeStart) {
  const Status status = MakeOp(DT_FLOAT, -1);
  EXPECT_EQ(error::INVALID_ARGUMENT, status.code());
  EXPECT_TRUE(absl::StrContains(status.message(), "Need start >= 0, got -1")) << status;
}

}  // namespace
}  // namespace tensorflow::test
