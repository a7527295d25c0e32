// Gradients through a vector of variants, each of which holds a row of a ragged tensor.

#include <cstdint>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::test {
namespace {

// The rows are [[1], [2, 3]], [] and [[4, 5]].
class RaggedRows : public testing::Test {
 protected:
  Output Add(const char* op, const InputList& inputs, const AttrMap& attrs = {}, int output = 0) {
    return AddOp(root, op, inputs, attrs).output(output);
  }

  Output ValuesOf(const Output& variants, int levels) {
    return Add("RaggedTensorFromVariant", {variants},
               {{"input_ragged_rank", 1}, {"output_ragged_rank", levels}, {"Tvalues", DT_FLOAT}},
               levels);
  }

  absl::StatusOr<Tensor> GradientOf(const Output& y) {
    std::vector<Output> gradients;
    RUNNEL_RETURN_IF_ERROR(AddSymbolicGradients(root, {y}, {x}, &gradients));
    std::vector<Tensor> results;
    RUNNEL_RETURN_IF_ERROR(
        ClientSession(root).Run({{x, AsTensor<float>({1, 2, 3, 4, 5})}}, gradients, &results));
    return results[0];
  }

  const Scope root = Scope::NewRootScope();
  const Output x = Add("Placeholder", {}, {{"dtype", DT_FLOAT}});
  const Output rows = Add("RaggedTensorToVariant",
                          {AsTensor<int64_t>({0, 2, 2, 3}), AsTensor<int64_t>({0, 1, 3, 5}), x},
                          {{"RAGGED_RANK", 2}, {"batched_input", true}});
};

TEST_F(RaggedRows, TwoReadersAddTheirGradients) {
  ExpectEqual(GradientOf(Add("Mul", {ValuesOf(rows, 2), ValuesOf(rows, 2)})),
              AsTensor<float>({2, 4, 6, 8, 10}));
}

TEST_F(RaggedRows, RowsThatNothingReadsHaveZeros) {
  const Output list = Add("TensorListFromTensor", {rows, -1});
  const Output last = Add("TensorListGetItem", {list, 2, -1}, {{"element_dtype", DT_VARIANT}});
  ExpectEqual(GradientOf(Add("Square", {ValuesOf(last, 1)})), AsTensor<float>({0, 0, 0, 8, 10}));
}

TEST_F(RaggedRows, AreNeitherAListNorAValueForAVariable) {
  const Output variable =
      Add("VarHandleOp", {}, {{"dtype", DT_VARIANT}, {"shape", PartialShape()}});
  const Operation assign = AddOp(root, "AssignVariableOp", {variable, rows});
  const Output length = Add("TensorListLength", {rows});
  const ClientSession session(root);
  const Tensor values = AsTensor<float>({1, 2, 3, 4, 5});
  std::vector<Tensor> results;
  RUNNEL_EXPECT_ERROR(session.Run({{x, values}}, {}, {assign}, nullptr), "one variant", "[3]");
  RUNNEL_EXPECT_ERROR(session.Run({{x, values}}, {length}, &results), "must be a scalar", "[3]");
}

}  // namespace
}  // namespace runnel::test
