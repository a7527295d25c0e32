#include "runnel/io/json_string.h"

#include "absl/strings/str_format.h"
#include "runnel/io/utf8.h"

namespace runnel::internal {

std::string JsonString(absl::string_view text) {
  std::string json = "\"";
  for (const char c : ValidUtf8(text)) {
    if (c == '"' || c == '\\') json += '\\';
    if (static_cast<unsigned char>(c) < ' ') {
      absl::StrAppendFormat(&json, "\\u%04x", c);
    } else {
      json += c;
    }
  }
  return json + '"';
}

}  // namespace runnel::internal
