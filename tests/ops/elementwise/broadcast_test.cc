#include <cstring>
#include <random>

#include "runnel/ops/custom/lone_node.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/testing/expect_status.h"
#include "runnel/testing/expect_tensor.h"
#include "runnel/testing/run_op.h"
#include "runnel/testing/test_tensors.h"

namespace runnel::internal {
namespace {

using test::AsTensor;
using test::ExpectEqual;
using test::ExpectShapes;
using test::InferShapes;
using test::RandomTensor;
using test::RunOp;

// Cuts every loop into ranges of `step` units, and runs them last to first, as threads might.
class ChoppingEnvironment final : public RunEnvironment {
 public:
  explicit ChoppingEnvironment(int64_t step) : step_(step) {}
  int num_threads() const override { return 2; }
  void ParallelFor(int64_t count, double, LoopBody body) override {
    for (int64_t end = count; end > 0; end -= step_) body(std::max<int64_t>(end - step_, 0), end);
  }
  absl::Status CheckInterrupt() override { return absl::OkStatus(); }

 private:
  int64_t step_;
};

absl::StatusOr<Tensor> RunChopped(absl::string_view op, const std::vector<Tensor>& inputs,
                                  int64_t step) {
  LoneNode lone;
  std::vector<LoneNode::Input> known;
  std::vector<KernelInput> described;
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) {
    described.push_back({input.dtype(), input.shape()});
    known.push_back({input.dtype(), input.shape(), input});
    pointers.push_back(&input);
  }
  RUNNEL_RETURN_IF_ERROR(lone.Build("node", op, known, {}));
  const DataType type = lone.node().output_type(0);
  RUNNEL_ASSIGN_OR_RETURN(const PreparedKernel prepared,
                          PrepareKernel({&SpecOf(lone.node()), described, {&type, 1}}));
  Tensor result;
  ChoppingEnvironment environment(step);
  RUNNEL_RETURN_IF_ERROR(prepared.Run(pointers, {&result, 1}, environment));
  return result;
}

// Broadcasts by working out every element's index.
Tensor Expand(const Tensor& input, const TensorShape& shape) {
  Tensor output(input.dtype(), shape);
  const int bytes = DataTypeSize(input.dtype());
  for (int64_t at = 0; at < shape.num_elements(); ++at) {
    int64_t from = 0;
    int64_t stride = 1;
    int64_t rest = at;
    for (int i = 1; i <= input.dims(); ++i) {
      from += rest % shape.dim(-i) % input.dim_size(-i) * stride;
      rest /= shape.dim(-i);
      stride *= input.dim_size(-i);
    }
    if (input.dtype() == DT_STRING) {
      output.flat<std::string>()(at) = input.flat<std::string>()(from);
    } else {
      std::memcpy(static_cast<char*>(output.data()) + at * bytes,
                  static_cast<char*>(input.data()) + from * bytes, bytes);
    }
  }
  return output;
}

TEST(BroadcastTest, GivesTheSameBitsAsExpandedInputsHoweverTheWorkIsCut) {
  const std::vector<std::pair<const char*, DataTypeVector>> kOps = {
      {"Sub", {DT_FLOAT, DT_FLOAT}},
      {"Sub", {DT_INT8, DT_INT8}},
      {"Mul", {DT_HALF, DT_HALF}},
      {"Atan2", {DT_DOUBLE, DT_DOUBLE}},
      {"Less", {DT_FLOAT, DT_FLOAT}},
      {"Add", {DT_STRING, DT_STRING}},
      {"SelectV2", {DT_BOOL, DT_FLOAT, DT_FLOAT}},
      {"SelectV2", {DT_BOOL, DT_INT16, DT_INT16}},
      {"SelectV2", {DT_BOOL, DT_STRING, DT_STRING}},
  };
  // Short, whole-vector and long runs; periods within and beyond a block.
  const std::vector<Dims> kShapes = {{},          {5},         {2, 3, 1, 4}, {900, 3},   {7, 40, 9},
                                     {3, 17, 64}, {2, 2, 700}, {3, 1100},    {3, 60, 20}};
  std::mt19937 random(1);
  for (int trial = 0; trial < 450; ++trial) {
    const auto& [op, types] = kOps[trial % kOps.size()];
    const Dims& full = kShapes[random() % kShapes.size()];
    std::vector<Tensor> inputs;
    std::string description = op;
    for (const DataType type : types) {
      Dims sizes(full.begin() + (random() % 3 == 0 ? random() % (full.size() + 1) : 0), full.end());
      for (int64_t& size : sizes) size = random() % 3 == 0 ? 1 : size;
      inputs.push_back(type == DT_BOOL ? RandomTensor(type, sizes, random(), 0, 2)
                                       : RandomTensor(type, sizes, random(), -100, 100));
      description += Text(" ", type, inputs.back().shape());
    }
    SCOPED_TRACE(description);
    RUNNEL_ASSERT_OK_AND_ASSIGN(const Tensor result, RunChopped(op, inputs, 1 + random() % 3));
    for (Tensor& input : inputs) input = Expand(input, result.shape());
    ExpectEqual(result, RunOp(op, inputs), test::Tolerance::kNone);
  }
}

TEST(BroadcastTest, InfersAllThatPartialShapesAllow) {
  const auto infer = [](const PartialShape& x, const PartialShape& y) {
    return InferShapes("Mul", {{DT_FLOAT, x}, {DT_FLOAT, y}});
  };
  ExpectShapes(infer({-1, 1, 3, -1}, {5, -1, 1}), "[?,5,3,?]");
  ExpectShapes(infer({-1, 1}, {0, 0}), "[0,0]");
  ExpectShapes(infer({2}, PartialShape()), "<unknown>");
  RUNNEL_EXPECT_ERROR(infer({2, 3}, {-1, 4}), "[2,3]", "[?,4]", "3 and 4");
}

TEST(BroadcastTest, AnEmptyResultMayHaveHugeDimensions) {
  const Tensor empty(DT_INT32, {int64_t{1} << 40, 0, 1});
  ExpectEqual(RunOp("Div", {empty, AsTensor<int>({0, 1})}),
              Tensor(DT_INT32, {int64_t{1} << 40, 0, 2}));
}

TEST(AddNTest, AddsAnyNumberOfInputs) {
  for (const DataType type : {DT_FLOAT, DT_INT64}) {
    for (const int count : {1, 2, 32, 33}) {
      const std::vector<Tensor> terms(count, test::IotaTensor(type, {2500}));
      ExpectEqual(RunChopped("AddN", terms, 1),
                  RunOp("Mul", {terms[0], test::TensorOf(type, {}, {1. * count})}));
    }
  }
  RUNNEL_EXPECT_ERROR(RunOp("AddN", {AsTensor<int>({1, 2}), AsTensor<int>({1})}), "[2]", "[1]");
}

TEST(BiasAddTest, AddsAlongTheChannelsOfEitherLayout) {
  const Tensor value = test::IotaTensor(DT_FLOAT, {1, 2, 2});
  const Tensor bias = AsTensor<float>({10, 20});
  ExpectEqual(RunOp("BiasAddV1", {value, bias}), AsTensor<float>({10, 21, 12, 23}, {1, 2, 2}));
  ExpectEqual(RunOp("BiasAdd", {value, bias}), AsTensor<float>({10, 21, 12, 23}, {1, 2, 2}));
  ExpectEqual(RunOp("BiasAdd", {value, bias}, {{"data_format", "NCHW"}}),
              AsTensor<float>({10, 11, 22, 23}, {1, 2, 2}));
  ExpectShapes(InferShapes("BiasAdd", {{DT_FLOAT, {-1, -1}}, bias}), "[?,2]");
  RUNNEL_EXPECT_ERROR(RunOp("BiasAdd", {value, AsTensor<float>({1})}), "[1,2,2]", "bias is [1]");
  RUNNEL_EXPECT_ERROR(RunOp("BiasAdd", {bias, bias}), "value", "[2]");
}

TEST(SelectTest, TakesAllRowsOrElements) {
  const Tensor t = AsTensor<float>({1, 2, 3, 4}, {2, 2});
  const Tensor e = AsTensor<float>({5, 6, 7, 8}, {2, 2});
  const Tensor pair = AsTensor<bool>({true, false});
  ExpectEqual(RunOp("Select", {Tensor(false), t, e}), e);
  ExpectEqual(RunOp("Select", {pair, t, e}), AsTensor<float>({1, 2, 7, 8}, {2, 2}));
  ExpectEqual(RunOp("SelectV2", {pair, t, e}), AsTensor<float>({1, 6, 3, 8}, {2, 2}));
  ExpectEqual(RunOp("Select", {pair, AsTensor<int>({1, 2}), AsTensor<int>({3, 4})}),
              AsTensor<int>({1, 4}));
  RUNNEL_EXPECT_ERROR(RunOp("Select", {AsTensor<bool>({true}), t, e}), "condition is [1]", "[2,2]");
  RUNNEL_EXPECT_ERROR(RunOp("Select", {pair, Tensor(1), Tensor(2)}), "condition is [2]");
}

TEST(EqualTest, MayAnswerWithAScalarForShapesThatDoNotBroadcast) {
  const std::vector<Tensor> inputs = {AsTensor<int>({1, 2}), AsTensor<int>({1, 2, 3})};
  const AttrMap lenient = {{"incompatible_shape_error", false}};
  ExpectEqual(RunOp("Equal", inputs, lenient), Tensor(false));
  ExpectEqual(RunOp("NotEqual", inputs, lenient), Tensor(true));
  ExpectShapes(InferShapes("Equal", {inputs[0], {DT_INT32, {-1}}}, lenient), "<unknown>");
  RUNNEL_EXPECT_ERROR(RunOp("Equal", inputs), "[2]", "[3]");
}

}  // namespace
}  // namespace runnel::internal
