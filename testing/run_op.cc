#include "runnel/testing/run_op.h"

#include "gtest/gtest.h"
#include "runnel/ops/custom/lone_node.h"

namespace runnel::test {

absl::StatusOr<std::vector<Tensor>> RunOpOutputs(absl::string_view op,
                                                 const std::vector<Tensor>& inputs,
                                                 const AttrMap& attrs, Inputs given) {
  const bool are_constant = given == Inputs::kConstant;
  std::vector<internal::LoneNode::Input> known;
  for (const Tensor& input : inputs) {
    known.push_back({input.dtype(), input.shape(), are_constant ? input : Tensor()});
  }
  internal::LoneNode lone;
  RUNNEL_RETURN_IF_ERROR(lone.Build(op, op, known, attrs));
  return lone.Run(inputs, are_constant);
}

absl::StatusOr<Tensor> RunOp(absl::string_view op, const std::vector<Tensor>& inputs,
                             const AttrMap& attrs, Inputs given) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, RunOpOutputs(op, inputs, attrs, given));
  if (outputs.empty()) return InvalidArgument(op, " has no outputs here: use RunOpOutputs");
  return std::move(outputs[0]);
}

absl::StatusOr<std::vector<PartialShape>> InferShapes(absl::string_view op,
                                                      const std::vector<KnownInput>& inputs,
                                                      const AttrMap& attrs) {
  std::vector<internal::LoneNode::Input> known;
  for (const KnownInput& input : inputs) known.push_back({input.type, input.shape, input.value});
  internal::LoneNode lone;
  RUNNEL_RETURN_IF_ERROR(lone.Build(op, op, known, attrs));
  std::vector<PartialShape> shapes;
  for (int i = 0; i < lone.node().num_outputs(); ++i) shapes.push_back(lone.node().output_shape(i));
  return shapes;
}

void ExpectShapes(const absl::StatusOr<std::vector<PartialShape>>& shapes,
                  absl::string_view expected, std::source_location where) {
  std::string actual = shapes.ok() ? "" : shapes.status().ToString();
  for (const PartialShape& shape : shapes.value_or(std::vector<PartialShape>())) {
    actual += internal::Text(actual.empty() ? "" : " ", shape);
  }
  if (actual == expected) return;
  ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line()))
      << "expected the shapes " << expected << ", got " << actual;
}

}  // namespace runnel::test
