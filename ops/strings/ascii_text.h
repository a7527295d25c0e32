// Loops over ASCII text that take 16 bytes at a time, and that a deadline can stop.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

bool IsAscii(absl::string_view text);

// Fills the empty `result`. Bytes that are not ASCII letters stay as they are.
void ChangeAsciiCase(absl::string_view text, bool upper, std::string& result);

}  // namespace runnel::internal
