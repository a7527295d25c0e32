#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace runnel::internal {

// `text`, with '?' for each byte that is not part of valid UTF-8.
std::string ValidUtf8(absl::string_view text);

// Whether `bytes` begin with UTF-16's byte-order mark, as the text that Windows saves so does.
bool IsUtf16(absl::string_view bytes);

// INVALID_ARGUMENT, with the remedy, if they do.
absl::Status CheckNotUtf16(absl::string_view bytes);

// `text` without the byte-order mark that some editors put before UTF-8.
absl::string_view WithoutByteOrderMark(absl::string_view text);

}  // namespace runnel::internal
