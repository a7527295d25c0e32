#include "runnel/graph/node.h"

#include "runnel/base/errors.h"
#include "runnel/graph/node_spec.h"

namespace runnel {

using internal::NodeRecord;
using internal::SpecOf;

std::string Endpoint::name() const { return internal::Text(node->name(), ":", index); }

const std::string& Node::name() const { return SpecOf(*this).name; }
const std::string& Node::type_string() const { return schema().name; }
const OpSchema& Node::schema() const { return *SpecOf(*this).schema; }
const AttrMap& Node::attrs() const { return SpecOf(*this).attrs; }
const std::string& Node::requested_device() const { return SpecOf(*this).device; }
const Endpoints& Node::inputs() const { return SpecOf(*this).inputs; }
const std::vector<Node*>& Node::control_inputs() const { return SpecOf(*this).control_inputs; }
int Node::num_outputs() const { return static_cast<int>(NodeRecord::Of(*this).ports.size()); }
const absl::Status& Node::status() const { return NodeRecord::Of(*this).error; }

DataType Node::input_type(int i) const {
  return i >= 0 && i < num_inputs() && input(i).node ? input(i).type() : DT_INVALID;
}

DataType Node::output_type(int i) const {
  return i >= 0 && i < num_outputs() ? NodeRecord::Of(*this).ports[i].type : DT_INVALID;
}

const PartialShape& Node::output_shape(int i) const {
  if (i >= 0 && i < num_outputs()) return NodeRecord::Of(*this).ports[i].shape;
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
