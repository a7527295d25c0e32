#include "runnel/io/utf8.h"

#include <utf8proc.h>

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

}  // namespace runnel::internal
