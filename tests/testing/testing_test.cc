#include "runnel/testing/testing.h"

#include <cmath>

#include "gtest/gtest-spi.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel::test {
namespace {

TEST(TestTensors, AreFilledInRowMajorOrder) {
  Tensor iota(DT_HALF, {2, 2});
  FillIota(&iota, half(1));
  Tensor listed(DT_HALF, {2, 2});
  FillValues<half>(&listed, {1, 2, 3, 4});
  EXPECT_EQ(iota.matrix<half>()(1, 0), 3);
  ExpectEqual(iota, listed);
  ExpectEqual(iota, IotaTensor(DT_HALF, {2, 2}, 1));
  ExpectEqual(TensorOf(DT_STRING, {2}, {1, 2}), AsTensor<std::string>({"1", "2"}));
  EXPECT_THROW(AsTensor<float>({1, 2, 3}, {2, 2}), std::invalid_argument);
}

TEST(TestTensors, RandomOnesFollowTheirSeed) {
  ExpectEqual(RandomTensor(DT_FLOAT, {9}, 1), RandomTensor(DT_FLOAT, {9}, 1));
  EXPECT_NONFATAL_FAILURE(
      ExpectEqual(RandomTensor(DT_FLOAT, {9}, 1), RandomTensor(DT_FLOAT, {9}, 2)), "9 of 9");
}

TEST(ExpectTensor, ReportsEachKindOfDifference) {
  const Tensor x = AsTensor<int64_t>({1, 2, 3, INT64_MAX}, {2, 2});
  EXPECT_NONFATAL_FAILURE(ExpectEqual(x, AsTensor<int64_t>({1, 2, 3, INT64_MAX - 1}, {2, 2})),
                          "first at [1,1]");
  EXPECT_NONFATAL_FAILURE(ExpectEqual(x, *x.Reshaped({4})), "shapes differ");
  EXPECT_NONFATAL_FAILURE(ExpectEqual(x, Tensor(DT_FLOAT, {2, 2})), "types differ");
  EXPECT_NONFATAL_FAILURE(ExpectTensorEqual<float>(x, x), "holds int64");
  EXPECT_NONFATAL_FAILURE(ExpectEqual(x.Reshaped({5}), x), "cannot give 4 elements");
}

TEST(ExpectTensor, KeepsToItsTolerance) {
  const Tensor one(1.f), next(std::nextafter(1.f, 2.f));
  ExpectEqual(one, next);
  ExpectEqual(Tensor(NAN), Tensor(NAN));
  ExpectTensorNear<float>(one, Tensor(1.05f), 0.1);
  ExpectClose(Tensor(100.f), Tensor(101.f), 0, 0.02);
  EXPECT_NONFATAL_FAILURE(ExpectEqual(one, next, Tolerance::kNone), "differ");
  EXPECT_NONFATAL_FAILURE(ExpectEqual(one, Tensor(-1.f)), "differ");
  EXPECT_NONFATAL_FAILURE(ExpectClose(one, Tensor(1.001f)), "differ");
  EXPECT_NONFATAL_FAILURE(ExpectClose(Tensor(INFINITY), one), "differ");
}

TEST(ExpectTensor, TakesNoTwoListsForEqual) {
  const auto list = [](float value) {
    return RunOp("TensorListFromTensor", {AsTensor<float>({value}), Tensor(-1)}).value();
  };
  EXPECT_NONFATAL_FAILURE(ExpectEqual(list(1), list(2)), "cannot be compared");
}

TEST(ExpectStatus, NeedsAnErrorWithEveryPart) {
  EXPECT_TRUE(IsError(InvalidArgument("a and b"), "INVALID_ARGUMENT", "a and"));
  EXPECT_FALSE(IsError(InvalidArgument("a and b"), "a and", "c"));
  EXPECT_FALSE(IsError(absl::OkStatus()));
  EXPECT_FALSE(IsOk(InvalidArgument("a")));
}

TEST(RunOp, RunsAndInfers) {
  const Tensor x = AsTensor<float>({1, 2});
  ExpectEqual(RunOp("Identity", {x}), x);
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto both,
                              RunOpOutputs("IdentityN", {x, Tensor(3)}, {}, Inputs::kFed));
  ExpectEqual(both[1], AsScalar(3));
  ExpectShapes(InferShapes("IdentityN", {{DT_FLOAT, {2, -1}}, x, DT_BOOL}), "[2,?] [2] <unknown>");
  RUNNEL_EXPECT_ERROR(RunOp("Identity", {x, x}), "takes 1 input, got 2");
  RUNNEL_EXPECT_ERROR(RunOp("Identity", {x}, {{"axis", 1}}), "no attr \"axis\"");
  RUNNEL_EXPECT_ERROR(RunOp("Unheard", {}), "no op Unheard");
}

TEST(NodeDefBuilder, FillsInAttrsAndReportsMistakes) {
  NodeDef def;
  RUNNEL_ASSERT_OK(NodeDefBuilder("p", "PreventGradient")
                       .Input("x", 1, DT_INT8)
                       .ControlInput("c")
                       .Attr("_sizes", {1, 2})
                       .Finalize(&def));
  EXPECT_EQ(def.input(0), "x:1");
  EXPECT_EQ(def.input(1), "^c");
  EXPECT_EQ(def.attr().at("T").type(), DT_INT8);
  EXPECT_EQ(def.attr().at("_sizes").list().i(1), 2);
  EXPECT_TRUE(def.attr().contains("message"));
  RUNNEL_EXPECT_ERROR(NodeDefBuilder("i", "Identity").Finalize(&def), "1 input arguments, got 0");
  RUNNEL_EXPECT_ERROR(NodeDefBuilder("i", "Identity").Input(FakeInput()).Finalize(&def), "type");
  RUNNEL_EXPECT_ERROR(
      NodeDefBuilder("i", "Identity").Input(FakeInput(DT_INT8)).Attr("T", DT_BOOL).Finalize(&def),
      "both DT_INT8 and DT_BOOL");
  RUNNEL_EXPECT_ERROR(NodeDefBuilder("u", "Unheard").Input(FakeInput()).Finalize(&def), "Unheard");
}

TEST_F(OpsTestBase, RunsOneOp) {
  RUNNEL_EXPECT_ERROR(RunOpKernel(), "InitOp");
  RUNNEL_ASSERT_OK(NodeDefBuilder("pair", "IdentityN")
                       .Input(FakeInput({DT_FLOAT, DT_STRING}))
                       .Finalize(node_def()));
  RUNNEL_ASSERT_OK(InitOp());
  AddInput<float>({3}, [](int i) { return 2.f * i; });
  RUNNEL_EXPECT_ERROR(RunOpKernel(), "node \"pair\"", "takes 2 inputs, got 1");
  AddInputFromArray<std::string>({}, {"text"});
  RUNNEL_ASSERT_OK(RunOpKernel());
  ExpectTensorEqual<float>(*GetOutput(0), AsTensor<float>({0, 2, 4}));
  ExpectEqual(*GetOutput(1), Tensor("text"));
}

}  // namespace
}  // namespace runnel::test
