#include "runnel/base/utf8.h"

#include <utf8proc.h>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace runnel::internal {

std::string ValidUtf8(absl::string_view text) {
  std::string valid(text);
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (utf8proc_ssize_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes + at, std::ssize(text) - at, &character);
    if (length > 0) {
      at += length;
    } else {
      valid[at++] = '?';
    }
  }
  return valid;
}

bool IsUtf16(absl::string_view bytes) {
  return absl::StartsWith(bytes, "\xff\xfe") || absl::StartsWith(bytes, "\xfe\xff");
}

absl::Status CheckNotUtf16(absl::string_view bytes) {
  return IsUtf16(bytes) ? absl::InvalidArgumentError("the text is UTF-16; save it as UTF-8")
                        : absl::OkStatus();
}

absl::string_view WithoutByteOrderMark(absl::string_view text) {
  return absl::StripPrefix(text, "\xef\xbb\xbf");
}

}  // namespace runnel::internal
