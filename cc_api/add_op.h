#pragma once

#include "runnel/cc_api/scope.h"

namespace runnel {

// Builds any op, such as a user's own, which has no wrapper. The inputs of list arguments are given
// one by one. Attrs that follow from the inputs, or that have defaults, may be left out:
//
//   Output y = AddOp(scope, "Scale", {x}, {{"factor", 3}}).output(0);
Operation AddOp(const Scope& scope, absl::string_view op, const InputList& inputs,
                const AttrMap& attrs = {},
                std::source_location where = std::source_location::current());

}  // namespace runnel
