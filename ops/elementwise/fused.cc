#include "runnel/ops/elementwise/fused.h"

#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

// "code" holds each instruction's opcode and operands, and "parameters" its two constants.
constexpr size_t kCodeWidth = 3;
constexpr size_t kParameterWidth = 2;

absl::StatusOr<Formula> ReadFormula(const AttrMap& attrs, int num_inputs) {
  const std::vector<int64_t>& code = attrs["code"].Ints();
  const std::vector<float>& parameters = attrs["parameters"].Floats();
  const size_t size = code.size() / kCodeWidth;
  if (num_inputs > simd::kMaxInputs || size == 0 || size > simd::kMaxInstructions ||
      parameters.size() != size * kParameterWidth) {
    return InvalidArgument("malformed formula: ", num_inputs, " inputs, ", size,
                           " instructions and ", parameters.size(), " parameters");
  }
  Formula formula(size);
  for (size_t i = 0; i < size; ++i) {
    const int64_t* fields = &code[i * kCodeWidth];
    const auto is_earlier = [&](uint64_t value) { return value < num_inputs + i; };
    if (fields[0] < 0 || fields[0] >= simd::kNumOpcodes || !is_earlier(fields[1]) ||
        !is_earlier(fields[2])) {
      return InvalidArgument("malformed formula: instruction ", i, " is ",
                             absl::MakeConstSpan(fields, kCodeWidth));
    }
    const float* constants = &parameters[i * kParameterWidth];
    formula[i] = {{static_cast<simd::Opcode>(fields[0]), {constants[0], constants[1]}},
                  static_cast<int>(fields[1]),
                  static_cast<int>(fields[2])};
  }
  return formula;
}

absl::Status FusedShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Formula formula, ReadFormula(c.attrs(), c.num_inputs()));
  const absl::Status status = BroadcastShape(c);
  const std::vector<std::string>& origins = c.attr("origins").Strings();
  if (status.ok() || origins.size() != formula.size()) return status;

  // Finds the node that would have failed by itself.
  std::vector<PartialShape> shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.input(i));
  for (size_t i = 0; i < formula.size(); ++i) {
    const auto& [operation, a, b] = formula[i];
    absl::StatusOr<PartialShape> shape =
        BroadcastShapes(shapes[a], shapes[simd::IsBinary(operation.opcode) ? b : a]);
    if (!shape.ok()) return WithContext(shape.status(), origins[i]);
    shapes.push_back(*std::move(shape));
  }
  return status;
}

absl::StatusOr<Kernel> MakeFused(KernelSetup& setup) {
  RUNNEL_ASSIGN_OR_RETURN(const Formula formula, ReadFormula(setup.attrs(), setup.num_inputs()));
  return FormulaKernel(setup, formula);
}

}  // namespace

AttrMap FusedElementwiseAttrs(const Formula& formula, int num_inputs,
                              std::vector<std::string> origins) {
  std::vector<int64_t> code;
  std::vector<float> parameters;
  for (const auto& [operation, a, b] : formula) {
    code.insert(code.end(), {static_cast<int64_t>(operation.opcode), a, b});
    parameters.insert(parameters.end(), {operation.parameters[0], operation.parameters[1]});
  }
  return {{"N", num_inputs},
          {"code", std::move(code)},
          {"parameters", std::move(parameters)},
          {"origins", std::move(origins)}};
}

void RegisterFusedElementwiseOp(OpRegistry& registry) {
  registry.Define(kFusedElementwiseOp)
      .Doc("Computes a formula element by element, from inputs that are broadcast together.")
      .Input("inputs: N * float")
      .Output("output: float")
      .Attr("N: int >= 1")
      .Attr("code: list(int)")
      .Attr("parameters: list(float)")
      .Attr("origins: list(string) = []")
      .Shape(FusedShape)
      .Kernel(MakeFused);
}

}  // namespace runnel::internal
