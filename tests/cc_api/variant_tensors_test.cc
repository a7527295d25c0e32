// Tensors of several variants, as a caller may feed them: any shape, and elements that are empty.

#include <cstdint>
#include <vector>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

const AttrMap kVariants = {{"element_dtype", DT_VARIANT}};

TEST(VariantTensorTest, OpsThatMoveElementsRefuseThem) {
  const Tensor three(DT_VARIANT, {3}), zero(0), one = AsTensor<int32_t>({1});
  for (const absl::StatusOr<Tensor>& result :
       {RunOp("Reshape", {three, AsTensor<int32_t>({3, 1})}), RunOp("Pack", {three, three}),
        RunOp("GatherV2", {three, zero, zero}), RunOp("Tile", {three, one}),
        RunOp("SelectV2", {Tensor(true), three, three}), RunOp("Print", {three, three}),
        RunOp("SerializeTensor", {three})}) {
    RUNNEL_EXPECT_ERROR(result, "variant");
  }
}

TEST(VariantTensorTest, ReadersOfEmptyElementsGiveAnError) {
  const Tensor three(DT_VARIANT, {3});
  RUNNEL_EXPECT_ERROR(RunOpOutputs("DeserializeSparse", {three}, {{"dtype", DT_FLOAT}}), "empty");
  RUNNEL_EXPECT_ERROR(
      RunOpOutputs("RaggedTensorFromVariant", {three},
                   {{"input_ragged_rank", 0}, {"output_ragged_rank", 1}, {"Tvalues", DT_FLOAT}}),
      "empty");
  RUNNEL_EXPECT_ERROR(RunOp("OptionalHasValue", {three}), "scalar", "[3]");
  RUNNEL_EXPECT_ERROR(RunOp("TensorListLength", {Tensor(DT_VARIANT, {0})}), "scalar", "[0]");
  EXPECT_EQ(three.DebugString(), "variant[3] <3 variants>");
}

TEST(VariantTensorTest, ListsAndArithmeticKeepTheirShape) {
  const Tensor any(-1);
  for (const TensorShape& shape :
       {TensorShape{2, 3}, TensorShape{0, 3}, TensorShape{INT32_MAX, 0}}) {
    RUNNEL_ASSERT_OK_AND_ASSIGN(Tensor x, RunOp("ZerosLike", {Tensor(DT_VARIANT, shape)}));
    RUNNEL_ASSERT_OK_AND_ASSIGN(x, RunOp("AddN", {x, x}));
    RUNNEL_ASSERT_OK_AND_ASSIGN(Tensor list, RunOp("TensorListFromTensor", {x, any}));
    RUNNEL_ASSERT_OK_AND_ASSIGN(list, RunOp("AddN", {list, *RunOp("ZerosLike", {list})}));
    const Tensor row = AsTensor<int32_t>({static_cast<int32_t>(shape.dim_size(1))});
    RUNNEL_ASSERT_OK_AND_ASSIGN(x, RunOp("TensorListStack", {list, row}, kVariants));
    EXPECT_EQ(x.shape(), shape);
  }
}

TEST(VariantTensorTest, ADefaultIsHeldToItsDeclaredShape) {
  const Scope root = Scope::NewRootScope();
  const Output x = AddOp(root, "Placeholder", {}, {{"dtype", DT_VARIANT}}).output(0);
  const Output y =
      AddOp(root, "PlaceholderWithDefault", {x}, {{"shape", PartialShape{3}}}).output(0);
  const ClientSession session(root);
  const Tensor three(DT_VARIANT, {3});
  std::vector<Tensor> results;
  RUNNEL_ASSERT_OK(session.Run({{x, three}}, {y}, &results));
  EXPECT_EQ(results[0].shape(), three.shape());
  RUNNEL_EXPECT_ERROR(session.Run({{x, Tensor(DT_VARIANT, {2})}}, {y}, &results), "[2]", "[3]");
}

TEST(VariantTensorTest, AResourceIsAScalarWhateverIsDeclared) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(
      const Tensor handle,
      RunOp("FakeParam", {}, {{"dtype", DT_RESOURCE}, {"shape", PartialShape{2}}}));
  EXPECT_EQ(handle.dims(), 0);
}

TEST(VariantTensorTest, NoInitializerListCopiesHandles) {
  const Input::Initializer none(*RunOp("OptionalNone", {}));
  RUNNEL_EXPECT_ERROR(Input::Initializer({none, none}).status, "cannot be of type variant");
}

}  // namespace
}  // namespace runnel::test
