#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// `text` as a JSON string, with its quotes. Each byte that is not UTF-8 becomes a question mark.
std::string JsonString(absl::string_view text);

}  // namespace runnel::internal
