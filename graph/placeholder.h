// The nodes that stand in for a feed, or for a function's argument.
#pragma once

#include "runnel/graph/node.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

// Whether the node has no value unless it is fed.
inline bool IsPlaceholder(const Node& node) {
  return node.type_string() == "Placeholder" || node.type_string() == "PlaceholderV2";
}

inline bool IsPlaceholderOrDefault(const Node& node) {
  return IsPlaceholder(node) || node.type_string() == "PlaceholderWithDefault";
}

// What a feed for this tensor must fit.
inline PartialShape ShapeToFeed(const Endpoint& fed) {
  return IsPlaceholderOrDefault(*fed.node) ? fed.node->attrs()["shape"].Shape() : PartialShape();
}

// As the traits. A placeholder has those only so that rewrites leave it alone.
inline bool IsStateful(const Node& node) {
  return node.schema().traits.stateful && !IsPlaceholderOrDefault(node);
}
inline bool HasEffect(const Node& node) {
  return node.schema().traits.has_effect() && !IsPlaceholderOrDefault(node);
}

}  // namespace runnel::internal
