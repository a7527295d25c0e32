#include "runnel/graph/node.h"

namespace runnel {

std::string Endpoint::name() const { return internal::Text(node->name(), ":", index); }

DataType Node::input_type(int i) const {
  return i >= 0 && i < num_inputs() && input(i).node ? input(i).type() : DT_INVALID;
}

DataType Node::output_type(int i) const {
  return i >= 0 && i < num_outputs() ? ports_[i].type : DT_INVALID;
}

const PartialShape& Node::output_shape(int i) const {
  if (i >= 0 && i < num_outputs()) return ports_[i].shape;
  static const PartialShape* const unknown = new PartialShape();
  return *unknown;
}

namespace internal {

std::string NodeLabel(absl::string_view name, absl::string_view op, SourceLine source) {
  return Text(source.file ? Text(source.file, ":", source.line, ": ") : "", "node \"", name, "\" (",
              op, ")");
}

absl::Status AtNode(const absl::Status& status, const NodeSpec& node) {
  if (status.ok()) return status;
  return WithContext(status, NodeLabel(node.name, node.schema->name, node.source));
}

}  // namespace internal
}  // namespace runnel
