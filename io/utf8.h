#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// `text`, with '?' for each byte that is not part of valid UTF-8.
std::string ValidUtf8(absl::string_view text);

}  // namespace runnel::internal
