#include "runnel/compat/node_attrs.h"

#include "runnel/graph/graphdef/attr_proto.h"
#include "runnel/proto/node_def.pb.h"

namespace runnel {

absl::StatusOr<Attribute> ReadNodeAttr(const NodeDef& node, absl::string_view name) {
  const auto found = node.attr().find(std::string(name));
  if (found != node.attr().end()) return internal::AttributeFromProto(found->second);
  return absl::NotFoundError(
      internal::Text("node \"", node.name(), "\" has no attr \"", name, "\""));
}

bool HasNodeAttr(const NodeDef& node, absl::string_view name) {
  return node.attr().contains(std::string(name));
}

void SetAttrValue(const Attribute& value, AttrValue* proto) {
  proto->Clear();
  internal::AttributeToProto(value, proto);
}

void AddNodeAttr(absl::string_view name, const Attribute& value, NodeDef* node) {
  if (!HasNodeAttr(*node, name)) SetAttrValue(value, &(*node->mutable_attr())[std::string(name)]);
}

}  // namespace runnel
