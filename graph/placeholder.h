// The nodes that stand in for a feed, or for a function's argument.
#pragma once

#include "runnel/graph/node.h"
#include "runnel/graph/op_schema.h"

namespace runnel::internal {

inline bool IsPlaceholder(const Node& node) {
  return node.type_string().starts_with("Placeholder");
}

// What a feed for this tensor must fit.
inline PartialShape ShapeToFeed(const Endpoint& fed) {
  return IsPlaceholder(*fed.node) ? fed.node->attrs()["shape"].Shape() : PartialShape();
}

// As the traits. A placeholder has those only so that rewrites leave it alone.
inline bool IsStateful(const Node& node) {
  return node.schema().traits.stateful && !IsPlaceholder(node);
}
inline bool HasEffect(const Node& node) {
  return node.schema().traits.has_effect() && !IsPlaceholder(node);
}

}  // namespace runnel::internal
