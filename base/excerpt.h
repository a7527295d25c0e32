#pragma once

#include <string>

#include "absl/strings/escaping.h"
#include "runnel/base/status.h"

namespace runnel::internal {

// The start of any bytes, quoted and escaped for a message.
inline std::string QuotedExcerpt(absl::string_view bytes) {
  constexpr size_t kMaxBytes = 100;
  return Text("\"", absl::Utf8SafeCHexEscape(bytes.substr(0, kMaxBytes)),
              bytes.size() > kMaxBytes ? "\"..." : "\"");
}

}  // namespace runnel::internal
