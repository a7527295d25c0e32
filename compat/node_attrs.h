// The attrs of a NodeDef, as C++ values. They share NodeDef's namespace, so that an unqualified
// call finds them, as it does in TensorFlow.
#pragma once

#include "runnel/graph/attr.h"

namespace runnel {

class NodeDef;

// Says so if the node lacks the attr, or if its stored value is invalid.
absl::StatusOr<Attribute> ReadNodeAttr(const NodeDef& node, absl::string_view name);

// T is any type that GetNodeAttr reads from an AttrMap.
template <typename T>
absl::Status GetNodeAttr(const NodeDef& node, absl::string_view name, T* value) {
  RUNNEL_ASSIGN_OR_RETURN(Attribute attribute, ReadNodeAttr(node, name));
  return GetNodeAttr(AttrMap{{std::string(name), std::move(attribute)}}, name, value);
}

bool HasNodeAttr(const NodeDef& node, absl::string_view name);

void SetAttrValue(const Attribute& value, AttrValue* proto);
// An attr that the node already has keeps its value.
void AddNodeAttr(absl::string_view name, const Attribute& value, NodeDef* node);

}  // namespace runnel
