#include "runnel/io/json_string.h"

#include "absl/strings/str_format.h"
#include "google/protobuf/stubs/common.h"
#include "google/protobuf/stubs/stringpiece.h"

namespace runnel::internal {

std::string JsonString(absl::string_view text) {
  std::string scratch(text.size(), '\0');
  const char* valid = google::protobuf::internal::UTF8CoerceToStructurallyValid(
      {text.data(), text.size()}, scratch.data(), '?');
  std::string json = "\"";
  for (const char c : absl::string_view(valid, text.size())) {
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
