#pragma once

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace runnel::internal {

// TensorFlow's rule, so that it can load what is saved.
inline bool IsValidNodeName(absl::string_view name) {
  const auto may_begin = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto may_follow = [&](char c) {
    return may_begin(c) || c == '_' || c == '/' || c == '-' || c == '>';
  };
  return !name.empty() && may_begin(name[0]) && std::all_of(name.begin(), name.end(), may_follow);
}

}  // namespace runnel::internal
