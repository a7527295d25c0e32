#include "runnel/compat/strings.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace tensorflow {

// Abseil, unlike the C library, writes a decimal point in every locale.
std::string compat_internal::RoundTripText(float value) {
  const std::string text = absl::StrFormat("%.6g", value);
  float parsed;
  return absl::SimpleAtof(text, &parsed) && parsed == value ? text : absl::StrFormat("%.9g", value);
}

std::string compat_internal::RoundTripText(double value) {
  const std::string text = absl::StrFormat("%.15g", value);
  double parsed;
  return absl::SimpleAtod(text, &parsed) && parsed == value ? text
                                                            : absl::StrFormat("%.17g", value);
}

std::string compat_internal::JoinPathParts(std::initializer_list<StringPiece> parts) {
  std::string path;
  for (StringPiece part : parts) {
    if (!path.empty() && !part.empty()) {
      if (path.back() != '/') path += '/';
      absl::ConsumePrefix(&part, "/");
    }
    absl::StrAppend(&path, part);
  }
  return path;
}

std::string strings::Printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text(std::max(0, std::vsnprintf(nullptr, 0, format, arguments)), '\0');
  va_end(arguments);
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  va_end(arguments);
  return text;
}

StringPiece io::Dirname(StringPiece path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == StringPiece::npos ? 0 : std::max<size_t>(slash, 1));
}

StringPiece io::Basename(StringPiece path) { return path.substr(path.rfind('/') + 1); }

StringPiece io::Extension(StringPiece path) {
  const StringPiece name = Basename(path);
  const size_t dot = name.rfind('.');
  return name.substr(dot == StringPiece::npos ? name.size() : dot + 1);
}

}  // namespace tensorflow
