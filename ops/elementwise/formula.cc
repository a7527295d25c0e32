#include "runnel/ops/elementwise/formula.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

using enum simd::Opcode;

// One simple operation on one float, at eight lanes and about two vectors a nanosecond.
constexpr double kNanosecondsPerCost = 0.05;

struct SingleOperation {
  absl::string_view op;
  simd::Operation operation;
};

// Sorted by name.
constexpr SingleOperation kSingleOperations[] = {
    {"Abs", {kAbs}},
    {"Add", {kAdd}},
    {"AddV2", {kAdd}},
    {"Ceil", {kCeil}},
    {"Cos", {kCos}},
    {"Div", {kDiv}},
    {"Elu", {kElu}},
    {"Erf", {kErf}},
    {"Erfc", {kErfc}},
    {"Exp", {kExp}},
    {"Expm1", {kExpm1}},
    {"Floor", {kFloor}},
    {"Inv", {kReciprocal}},
    {"Log", {kLog}},
    {"Log1p", {kLog1p}},
    {"Maximum", {kMaximum}},
    {"Minimum", {kMinimum}},
    {"Mul", {kMul}},
    {"Neg", {kNeg}},
    {"RealDiv", {kDiv}},
    {"Reciprocal", {kReciprocal}},
    {"Relu", {kClamp, {0, std::numeric_limits<float>::infinity()}}},
    {"Relu6", {kClamp, {0, 6}}},
    {"Rint", {kRound}},
    {"Round", {kRound}},
    {"Rsqrt", {kRsqrt}},
    {"Selu", {kSelu}},
    {"Sigmoid", {kSigmoid}},
    {"Sign", {kSign}},
    {"Sin", {kSin}},
    {"Softplus", {kSoftplus}},
    {"Softsign", {kSoftsign}},
    {"Sqrt", {kSqrt}},
    {"Square", {kSquare}},
    {"SquaredDifference", {kSquaredDifference}},
    {"Sub", {kSub}},
    {"Tanh", {kTanh}},
    {"_Swish", {kSwish}},
};

Formula Sum(int num_inputs) {
  if (num_inputs > simd::kMaxInputs) return {};
  Formula formula;
  for (int i = 1; i < num_inputs; ++i) {
    formula.push_back({{kAdd}, i == 1 ? 0 : num_inputs + i - 2, i});
  }
  return formula;
}

Formula Power(const Tensor* exponent) {
  if (exponent == nullptr || exponent->dtype() != DT_FLOAT || exponent->dims() != 0) return {};
  const float value = exponent->scalar<float>()();
  if (value == 2) return {{{kSquare}, 0}};
  if (value == 3) return {{{kSquare}, 0}, {{kMul}, 2, 0}};
  if (value == -1) return {{{kReciprocal}, 0}};
  return {};
}

// The gradients of functions of one float. Value 2 is the result of the first instruction.
Formula Backward(absl::string_view op, const AttrMap& attrs) {
  const auto times = [](float factor) { return simd::Operation{kAffine, {factor, -0.f}}; };
  constexpr simd::Operation kOneMinus = {kAffine, {-1, 1}};
  constexpr simd::Operation kPlusOne = {kAffine, {1, 1}};

  // Input 0 is the gradient, and input 1 the function's argument or result.
  if (op == "ReluGrad") return {{{kStep}, 1}, {{kMul}, 2, 0}};
  if (op == "LeakyReluGrad") return {{{kStep, {0, attrs["alpha"].Float()}}, 1}, {{kMul}, 2, 0}};
  if (op == "Relu6Grad") {
    return {{{kNeg}, 1}, {{kStep, {-6}}, 2}, {{kMul}, 3, 1}, {{kStep}, 4}, {{kMul}, 5, 0}};
  }
  if (op == "EluGrad") return {{{kEluSlope, {1, 1}}, 1}, {{kMul}, 2, 0}};
  if (op == "SeluGrad") return {{{kEluSlope, {1.75809934f, 1.05070099f}}, 1}, {{kMul}, 2, 0}};
  if (op == "SoftplusGrad") return {{{kSigmoid}, 1}, {{kMul}, 2, 0}};
  if (op == "SoftsignGrad") return {{{kAbs}, 1}, {kPlusOne, 2}, {{kSquare}, 3}, {{kDiv}, 0, 4}};

  // Input 0 is the function's result, and input 1 the gradient.
  if (op == "TanhGrad") return {{{kSquare}, 0}, {kOneMinus, 2}, {{kMul}, 3, 1}};
  if (op == "SigmoidGrad") return {{kOneMinus, 0}, {{kMul}, 2, 0}, {{kMul}, 3, 1}};
  // These slopes are infinite at 0, where a gradient of zero must stay zero.
  if (op == "SqrtGrad") return {{times(0.5f), 1}, {{kDiv}, 2, 0}, {{kUnlessZero}, 3, 1}};
  if (op == "RsqrtGrad") {
    return {
        {times(-0.5f), 1}, {{kMul}, 2, 0}, {{kMul}, 3, 0}, {{kMul}, 4, 0}, {{kUnlessZero}, 5, 1}};
  }
  if (op == "InvGrad" || op == "ReciprocalGrad") {
    return {{{kNeg}, 1}, {{kMul}, 2, 0}, {{kMul}, 3, 0}, {{kUnlessZero}, 4, 1}};
  }
  return {};
}

// Runs a formula some of whose operands are narrow floats, on blocks that stay in the L1 cache.
class NarrowLoop {
 public:
  NarrowLoop(KernelSetup& setup, simd::CompiledFormula formula, uint32_t scalar_inputs)
      : formula_(std::move(formula)), output_(setup.output_type(0)), scalars_(scalar_inputs) {
    for (int i = 0; i < setup.num_inputs(); ++i) inputs_.push_back(setup.input_type(i));
    const size_t blocks = std::ranges::count_if(inputs_, IsNarrowFloat) + 1;
    block_ = kFloats / blocks / kGroup * kGroup;
  }

  void operator()(const void* const* inputs, void* output, size_t count) const {
    alignas(64) float blocks[kFloats];
    const void* wide[simd::kMaxInputs];
    for (size_t at = 0; at < count; at += block_) {
      const size_t size = std::min(block_, count - at);
      float* block = blocks;
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const bool is_scalar = (scalars_ >> i & 1) != 0;
        if (inputs_[i] == DT_FLOAT) {
          wide[i] = static_cast<const float*>(inputs[i]) + (is_scalar ? 0 : at);
        } else {
          WidenFloats(inputs_[i], inputs[i], is_scalar ? 0 : at, is_scalar ? 1 : size, block);
          wide[i] = std::exchange(block, block + block_);
        }
      }
      formula_.Run(wide, output_ == DT_FLOAT ? static_cast<float*>(output) + at : block, size);
      if (output_ != DT_FLOAT) NarrowFloats(output_, output, at, size, block);
    }
  }

 private:
  // The interpreter is fastest on whole groups. Each input and the output can have one.
  static constexpr size_t kGroup = 128;
  static constexpr size_t kFloats = kGroup * (simd::kMaxInputs + 1);

  simd::CompiledFormula formula_;
  std::vector<DataType> inputs_;
  DataType output_;
  uint32_t scalars_;
  size_t block_;
};

bool HasNarrowOperand(KernelSetup& setup) {
  for (int i = 0; i < setup.num_inputs(); ++i) {
    if (IsNarrowFloat(setup.input_type(i))) return true;
  }
  return IsNarrowFloat(setup.output_type(0));
}

}  // namespace

Formula FormulaOf(absl::string_view op, const AttrMap& attrs, int num_inputs,
                  const Tensor* last_input) {
  const auto* single = std::ranges::lower_bound(kSingleOperations, op, {}, &SingleOperation::op);
  if (single != std::end(kSingleOperations) && single->op == op) {
    return {{single->operation, 0, num_inputs - 1}};
  }
  if (op == "AddN" || op == "BiasAdd" || op == "BiasAddV1") return Sum(num_inputs);
  if (op == "ClipByValue") return {{{kAtMost}, 0, 2}, {{kAtLeast}, 3, 1}};
  if (op == "FloorDiv") return {{{kDiv}, 0, 1}, {{kFloor}, 2}};
  if (op == "LeakyRelu") return {{{kLeakyRelu, {attrs["alpha"].Float()}}, 0}};
  if (op == "Pow") return Power(last_input);
  if (op == "_Gelu") return {{{attrs["approximate"].Bool() ? kGeluTanh : kGelu}, 0}};
  return Backward(op, attrs);
}

Kernel FormulaKernel(KernelSetup& setup, const Formula& formula, std::vector<TensorShape> shapes) {
  int cost = 0;
  for (const simd::Instruction& instruction : formula) {
    cost += simd::RelativeCost(instruction.operation.opcode);
  }
  Traversal traversal(setup, {.takes_scalars = true,
                              .nanoseconds_each = cost * kNanosecondsPerCost,
                              .shapes = std::move(shapes)});
  simd::CompiledFormula compiled(formula, setup.num_inputs(), traversal.scalar_inputs());
  if (HasNarrowOperand(setup)) {
    NarrowLoop loop(setup, std::move(compiled), traversal.scalar_inputs());
    return std::move(traversal).Bind(std::move(loop));
  }
  return std::move(traversal).Bind(
      [compiled = std::move(compiled)](const void* const* inputs, void* output, size_t count) {
        compiled.Run(inputs, static_cast<float*>(output), count);
      });
}

}  // namespace runnel::internal
