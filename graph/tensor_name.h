// The names of tensors and of control edges, as GraphDefs and users write them.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace runnel::internal {

struct TensorName {
  absl::string_view node;
  int index = 0;
  bool is_control = false;
};

// "node", "node:index" or "^node".
TensorName ParseTensorName(absl::string_view name);

// `; did you mean "logits"?` for the candidate nearest to `name`, or nothing if none is near.
std::string Suggestion(absl::string_view name, absl::Span<const absl::string_view> candidates);

}  // namespace runnel::internal
