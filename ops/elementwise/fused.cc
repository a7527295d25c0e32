#include "runnel/ops/elementwise/fused.h"

#include "runnel/base/errors.h"
#include "runnel/ops/elementwise/define.h"
#include "runnel/ops/elementwise/register.h"

namespace runnel::internal {
namespace {

// "code" holds each instruction's opcode and operands, and "parameters" its two constants.
constexpr size_t kCodeWidth = 3;
constexpr size_t kParameterWidth = 2;

Formula ReadFormula(const AttrMap& attrs) {
  const std::vector<int64_t>& code = attrs["code"].Ints();
  Formula formula(code.size() / kCodeWidth);
  for (size_t i = 0; i < formula.size(); ++i) {
    const int64_t* fields = &code[i * kCodeWidth];
    const float* parameters = &attrs["parameters"].Floats()[i * kParameterWidth];
    formula[i] = {{static_cast<simd::Opcode>(fields[0]), {parameters[0], parameters[1]}},
                  static_cast<int>(fields[1]),
                  static_cast<int>(fields[2])};
  }
  return formula;
}

absl::Status FusedShape(ShapeContext& c) {
  const absl::Status status = BroadcastShape(c);
  const std::vector<std::string>& origins = c.attr("origins").Strings();
  if (status.ok() || origins.empty()) return status;

  // Finds the node that would have failed by itself.
  const Formula formula = ReadFormula(c.attrs());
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
  return FormulaKernel(setup, ReadFormula(setup.attrs()));
}

}  // namespace

AttrMap FusedElementwiseAttrs(const Formula& formula, DataType output_type,
                              std::vector<std::string> origins) {
  std::vector<int64_t> code;
  std::vector<float> parameters;
  for (const auto& [operation, a, b] : formula) {
    code.insert(code.end(), {static_cast<int64_t>(operation.opcode), a, b});
    parameters.insert(parameters.end(), {operation.parameters[0], operation.parameters[1]});
  }
  return {{"Tout", output_type},
          {"code", std::move(code)},
          {"parameters", std::move(parameters)},
          {"origins", std::move(origins)}};
}

void RegisterFusedElementwiseOp(OpRegistry& registry) {
  registry.Define(kFusedElementwiseOp)
      .Doc("Computes a formula element by element, from inputs that are broadcast together.")
      .Input("inputs: Tin")
      .Output("output: Tout")
      .Attr("Tin: list({float, half, bfloat16}) >= 1")
      .Attr("Tout: {float, half, bfloat16}")
      .Attr("code: list(int)")
      .Attr("parameters: list(float)")
      .Attr("origins: list(string) = []")
      .Shape(FusedShape)
      .Kernel(MakeFused);
}

}  // namespace runnel::internal
