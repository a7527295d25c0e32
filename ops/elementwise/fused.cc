#include "runnel/ops/elementwise/fused.h"

#include <memory>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/elementwise/register.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/tensor/handle.h"

namespace runnel::internal {
namespace {

// A formula holds functions, so its attr is a handle. Internal ops are in no file.
struct FormulaObject final : Object {
  explicit FormulaObject(Formula terms) : formula(std::move(terms)) {}

  std::string Describe() const override { return "a formula"; }

  Formula formula;
};

absl::Status FusedShape(ShapeContext& c) {
  if (!c.attr("first_columns").Ints().empty()) {
    c.set_output(0, c.attr("shape").Shape());
    return absl::OkStatus();
  }
  const absl::Status status = BroadcastShape(c);
  const std::vector<std::string>& origins = c.attr("origins").Strings();
  if (status.ok() || origins.empty()) return status;

  // Finds the node that would have failed by itself.
  const Formula& formula = FusedFormula(c.attrs());
  std::vector<PartialShape> shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.input(i));
  for (size_t i = 0; i < formula.size(); ++i) {
    absl::StatusOr<PartialShape> shape = shapes[formula[i].operands[0]];
    for (const int operand : formula[i].operands) {
      shape = BroadcastShapes(*shape, shapes[operand]);
      if (!shape.ok()) return WithContext(shape.status(), origins[i]);
    }
    shapes.push_back(*std::move(shape));
  }
  return status;
}

absl::StatusOr<Kernel> MakeFused(KernelSetup& setup) {
  return FormulaKernel(setup, FusedFormula(setup.attrs()));
}

}  // namespace

OpBuilder DefineFused(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Input("inputs: Tin")
      .Output("output: Tout")
      .Attr("Tin: list(type) >= 1")
      .Attr("Tout: type")
      .Attr("formula: tensor");
  return op;
}

AttrMap FormulaAttrs(Formula formula) {
  const DataType type = formula.back().type;
  return {{"Tout", type},
          {"formula", MakeHandle(DT_VARIANT, std::make_shared<FormulaObject>(std::move(formula)))}};
}

const Formula& FusedFormula(const AttrMap& attrs) {
  return static_cast<const FormulaObject*>(ObjectOf(attrs["formula"].TensorValue()))->formula;
}

AttrMap FusedElementwiseAttrs(Formula formula, std::vector<std::string> origins) {
  AttrMap attrs = FormulaAttrs(std::move(formula));
  attrs.Set("origins", std::move(origins));
  return attrs;
}

void RegisterFusedElementwiseOp(OpRegistry& registry) {
  DefineFused(registry, kFusedElementwiseOp)
      .Doc("Computes a formula element by element, from inputs that are broadcast together.")
      .Attr("origins: list(string) = []")
      // Where it is not -1, an input stands for its columns from there on, and has that `shape`.
      .Attr("first_columns: list(int) = []")
      .Attr("shape: shape = { unknown_rank: true }")
      .Shape(FusedShape)
      .Kernel(MakeFused);
}

}  // namespace runnel::internal
