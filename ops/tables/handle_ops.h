// The ops that give a lookup table, and what shape inference knows of it.
#pragma once

#include <optional>

#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// The spec of an op's table, which in its first version is a Ref to two strings.
inline const char* TableArgument(bool is_v2) {
  return is_v2 ? "table_handle: resource" : "table_handle: Ref(string)";
}

struct KnownTable {
  PartialShape key;
  PartialShape value;
  std::optional<bool> is_dense;
};
KnownTable KnownTableAt(const ShapeContext& c, int input);

void RegisterTableHandleOps(OpRegistry& registry);

}  // namespace runnel::internal
