#include <stdexcept>

#include "runnel/ops/custom/register_op.h"
#include "runnel/testing/testing.h"

namespace runnel::test {
namespace {

using shape_inference::DimensionHandle;
using shape_inference::InferenceContext;
using shape_inference::ShapeHandle;

template <typename T>
class ScaleOp : public OpKernel {
 public:
  explicit ScaleOp(OpKernelConstruction* c) : OpKernel(c) {
    OP_REQUIRES_OK(c, c->GetAttr("factor", &factor_));
    OP_REQUIRES(c, factor_ != 0, InvalidArgument("factor must not be 0"));
  }

  void Compute(OpKernelContext* c) override {
    const Tensor& x = c->input(0);
    OP_REQUIRES(c, x.dims() == 1, InvalidArgument("x must be a vector, got ", x.shape()));
    Tensor* y = nullptr;
    OP_REQUIRES_OK(c, c->forward_input_or_allocate_output({0}, 0, x.shape(), &y));
    c->ParallelFor(x.NumElements(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) y->flat<T>()(i) = x.flat<T>()(i) * factor_;
    });
  }

 private:
  int factor_ = 0;
};

// One kernel comes before its op, and one after.
REGISTER_KERNEL_BUILDER(Name("Scale").Device(DEVICE_CPU).TypeConstraint<float>("T"),
                        ScaleOp<float>);
REGISTER_OP("Scale")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: {float, double, int32}")
    .Attr("factor: int = 2")
    .SetShapeFn(shape_inference::UnchangedShape)
    .Doc("Multiplies by a whole number.");
REGISTER_KERNEL_BUILDER(Name("Scale").Device(DEVICE_CPU).TypeConstraint<int>("T").HostMemory("x"),
                        ScaleOp<int>);
REGISTER_KERNEL_BUILDER(Name("Scale").Device(DEVICE_GPU), ScaleOp<double>);

TEST(CustomOp, TypeConstraintsChooseTheKernel) {
  ExpectEqual(RunOp("Scale", {AsTensor<float>({1, 2})}), AsTensor<float>({2, 4}));
  ExpectEqual(RunOp("Scale", {AsTensor<int>({1, 2})}, {{"factor", 3}}), AsTensor<int>({3, 6}));
  RUNNEL_EXPECT_ERROR(RunOp("Scale", {AsTensor<double>({1})}), "no CPU kernel", "T = DT_DOUBLE");
  RUNNEL_EXPECT_ERROR(RunOp("Scale", {Tensor(1.f)}), "(Scale)", "x must be a vector, got []");
}

class CustomOpFixture : public OpsTestBase {};

TEST_F(CustomOpFixture, InitOpReportsTheConstructorsError) {
  RUNNEL_ASSERT_OK(NodeDefBuilder("scale", "Scale")
                       .Input(FakeInput(DT_FLOAT))
                       .Attr("factor", 0)
                       .Finalize(node_def()));
  RUNNEL_EXPECT_ERROR(InitOp(), "node \"scale\"", "factor must not be 0");
}

class CountOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* c) override { c->set_output(0, Tensor(++calls_)); }

 private:
  int calls_ = 0;
};
REGISTER_OP("Count").Output("calls: int32").SetIsStateful();
REGISTER_KERNEL_BUILDER(Name("Count").Device(DEVICE_CPU), CountOp);

TEST_F(CustomOpFixture, AKernelKeepsItsState) {
  RUNNEL_ASSERT_OK(NodeDefBuilder("count", "Count").Finalize(node_def()));
  RUNNEL_ASSERT_OK(InitOp());
  RUNNEL_ASSERT_OK(RunOpKernel());
  RUNNEL_ASSERT_OK(RunOpKernel());
  ExpectEqual(*GetOutput(0), Tensor(2));
}

REGISTER_OP("Backwards")
    .Input("tag: int32")
    .Input("values: N * float")
    .Output("same_tag: int32")
    .Output("reversed: N * float")
    .Attr("N: int")
    .SetKernelFn([](OpKernelContext* c) {
      const Tensor* tag = nullptr;
      OpInputList values;
      OpOutputList reversed;
      RUNNEL_RETURN_IF_ERROR(c->input("tag", &tag));
      RUNNEL_RETURN_IF_ERROR(c->input_list("values", &values));
      RUNNEL_RETURN_IF_ERROR(c->output_list("reversed", &reversed));
      for (int i = 0; i < values.size(); ++i) reversed.set(i, values[values.size() - 1 - i]);
      return c->set_output("same_tag", *tag);
    });

TEST(CustomOp, ListsAreFoundByName) {
  RUNNEL_ASSERT_OK_AND_ASSIGN(const auto outputs,
                              RunOpOutputs("Backwards", {Tensor(7), Tensor(1.f), Tensor(2.f)}));
  ExpectEqual(outputs[0], Tensor(7));
  ExpectEqual(outputs[1], Tensor(2.f));
  ExpectEqual(outputs[2], Tensor(1.f));
}

REGISTER_OP("Label")
    .Input("text: string")
    .Input("number: int32")
    .Output("label: string")
    .SetKernelFn([](const Tensor& text, const Tensor& number) -> absl::StatusOr<Tensor> {
      if (number.scalar<int>()() < 0) return InvalidArgument("number is negative");
      return Tensor(text.scalar<std::string>()() + std::to_string(number.scalar<int>()()));
    });

TEST(CustomOp, ALambdaOnTensorsIsAKernel) {
  ExpectEqual(RunOp("Label", {Tensor("no. "), Tensor(5)}), Tensor("no. 5"));
  RUNNEL_EXPECT_ERROR(RunOp("Label", {Tensor(""), Tensor(-1)}), "number is negative");
}

REGISTER_OP("Faulty")
    .Output("y: float")
    .Attr("fault: string")
    .SetShapeFn(shape_inference::ScalarShape)
    .SetKernelFn([](OpKernelContext* c) {
      const std::string& fault = c->op_kernel().attrs()["fault"].String();
      Tensor* y = nullptr;
      if (fault == "throws") throw std::runtime_error("out of cheese");
      if (fault == "index") c->input(3);
      if (fault == "type") c->set_output(0, Tensor(1));
      if (fault == "shape") OP_REQUIRES_OK(c, c->allocate_output(0, {2}, &y));
      if (fault == "swap" && c->allocate_output(0, {}, &y).ok()) *y = Tensor(true);
    });

TEST(CustomOp, AFaultyKernelIsAnError) {
  const auto run = [](const char* fault) { return RunOp("Faulty", {}, {{"fault", fault}}); };
  RUNNEL_EXPECT_ERROR(run("throws"), "out of cheese");
  RUNNEL_EXPECT_ERROR(run("index"), "input 3 of 0");
  RUNNEL_EXPECT_ERROR(run("type"), "int32[]", "float[]");
  RUNNEL_EXPECT_ERROR(run("shape"), "float[2]", "float[]");
  RUNNEL_EXPECT_ERROR(run("swap"), "bool[]", "float[]");
  RUNNEL_EXPECT_ERROR(run("idle"), "did not set output 0");
}

REGISTER_OP("Misspelt").Input("x: flaot");
REGISTER_OP("TwoKernels").Output("calls: int32").SetKernelFn([] { return Tensor(1); });
REGISTER_KERNEL_BUILDER(Name("TwoKernels").Device(DEVICE_CPU), CountOp);

TEST(CustomOp, AFaultyRegistrationIsAnError) {
  RUNNEL_EXPECT_ERROR(RunOp("Misspelt", {Tensor(1.f)}), "bad definition", "flaot");
  RUNNEL_EXPECT_ERROR(RunOp("TwoKernels", {}), "2 kernels are registered");
}

// [batch, 2 * n] and a count give [batch, n + count].
REGISTER_OP("HalveAndGrow")
    .Input("x: float")
    .Input("count: int32")
    .Output("y: float")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle x;
      DimensionHandle width, count;
      RUNNEL_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &x));
      RUNNEL_RETURN_IF_ERROR(c->Divide(c->Dim(x, -1), 2, true, &width));
      RUNNEL_RETURN_IF_ERROR(c->MakeDimForScalarInput(1, &count));
      RUNNEL_RETURN_IF_ERROR(c->Add(width, count, &width));
      c->set_output(0, c->MakeShape({c->Dim(x, 0), width}));
      return absl::OkStatus();
    });

TEST(InferenceContext, PassesWhatIsUnknownAndChecksTheRest) {
  ExpectShapes(InferShapes("HalveAndGrow", {{DT_FLOAT, {-1, 6}}, Tensor(2)}), "[?,5]");
  ExpectShapes(InferShapes("HalveAndGrow", {{DT_FLOAT, {4, 6}}, DT_INT32}), "[4,?]");
  ExpectShapes(InferShapes("HalveAndGrow", {DT_FLOAT, Tensor(2)}), "[?,?]");
  RUNNEL_EXPECT_ERROR(InferShapes("HalveAndGrow", {{DT_FLOAT, {6}}, Tensor(2)}), "rank 2", "[6]");
  RUNNEL_EXPECT_ERROR(InferShapes("HalveAndGrow", {{DT_FLOAT, {1, 5}}, Tensor(2)}), "of 2, got 5");
  RUNNEL_EXPECT_ERROR(InferShapes("HalveAndGrow", {DT_FLOAT, Tensor(-2)}), "negative, got -2");
}

TEST(InferenceContext, CutsAndJoinsShapes) {
  ShapeHandle shape;
  DimensionHandle dim;
  RUNNEL_ASSERT_OK(InferenceContext::Merge(ShapeHandle{2, -1, 4}, ShapeHandle{-1, 3, 4}, &shape));
  RUNNEL_ASSERT_OK(InferenceContext::Subshape(shape, -2, &shape));
  RUNNEL_ASSERT_OK(InferenceContext::Concatenate(shape, InferenceContext::Vector(5), &shape));
  RUNNEL_ASSERT_OK(InferenceContext::ReplaceDim(shape, 1, InferenceContext::UnknownDim(), &shape));
  EXPECT_EQ(shape.DebugString(), "[3,?,5]");
  RUNNEL_EXPECT_ERROR(InferenceContext::Subshape(shape, -4, &shape), "no dimension -4");
  RUNNEL_EXPECT_ERROR(InferenceContext::Subtract(2, 3, &dim), "got -1");
  RUNNEL_EXPECT_ERROR(InferenceContext::Multiply(INT64_MAX, 2, &dim), "too large");
  RUNNEL_EXPECT_ERROR(InferenceContext::WithValue(2, 3, &dim), "must be 3, got 2");
}

REGISTER_OP("Broadcasts")
    .Input("x: float")
    .Input("y: float")
    .Output("z: float")
    .SetShapeFn(shape_inference::BroadcastBinaryOpShapeFn);
REGISTER_OP("Multiplies")
    .Input("a: float")
    .Input("b: float")
    .Output("product: float")
    .Attr("transpose_b: bool = true")
    .SetShapeFn(shape_inference::MatMulShape);

TEST(ShapeFunctions, FollowTheirRules) {
  const KnownInput wide(DT_FLOAT, {2, 3}), tall(DT_FLOAT, {4, 2});
  ExpectShapes(InferShapes("Broadcasts", {{DT_FLOAT, {5, -1, 1}}, wide}), "[5,2,3]");
  RUNNEL_EXPECT_ERROR(InferShapes("Broadcasts", {wide, tall}), "[2,3] and [4,2]");
  ExpectShapes(InferShapes("Multiplies", {wide, {DT_FLOAT, {7, -1}}}), "[2,7]");
  RUNNEL_EXPECT_ERROR(InferShapes("Multiplies", {wide, tall}), "inner dimensions differ");
}

}  // namespace
}  // namespace runnel::test
