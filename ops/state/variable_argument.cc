#include "runnel/ops/state/variable_argument.h"

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

DataType VariableType(const AttrMap& attrs) {
  const Attribute* type = attrs.Find("T");
  return BaseType((type ? *type : attrs["dtype"]).Type());
}

absl::StatusOr<PartialShape> VariableInputShape(const ShapeContext& c, int input) {
  if (c.input_type(input) != DT_RESOURCE) return c.input(input);
  const Contents* contents = c.input_contents(input);
  if (!contents || contents->type == DT_INVALID) return PartialShape();
  const DataType type = VariableType(c.attrs());
  if (contents->type == type) return contents->shape;
  return InvalidArgument("the variable holds ", contents->type, ", not ", type);
}

void SetVariableOutput(ShapeContext& c, const PartialShape& shape) {
  if (c.num_outputs() == 0) return;
  if (c.output_type(0) != DT_RESOURCE) return c.set_output(0, shape);
  c.set_output(0, PartialShape::Scalar());
  c.set_output_contents(0, {.type = VariableType(c.attrs()), .shape = shape});
}

absl::StatusOr<PartialShape> MatchVariableShape(const PartialShape& variable,
                                                const PartialShape& other, absl::string_view name) {
  if (variable.IsCompatibleWith(other)) return MergeShapes(variable, other);
  return InvalidArgument(name, " must have the variable's shape ", variable, ", got ", other);
}

}  // namespace runnel::internal
