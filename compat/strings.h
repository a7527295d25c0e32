// TensorFlow's functions on strings and paths.
#pragma once

#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runnel/compat/types.h"

namespace tensorflow {
namespace compat_internal {

std::string RoundTripText(float value);
std::string RoundTripText(double value);

template <typename T>
void AppendPiece(std::string& text, const T& value) {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    text += RoundTripText(value);
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>) {
    text += std::to_string(value);
  } else if constexpr (std::is_same_v<T, absl::AlphaNum> || std::is_same_v<T, absl::Hex>) {
    absl::StrAppend(&text, value);
  } else {
    std::ostringstream stream;
    stream << value;
    text += stream.str();
  }
}

std::string JoinPathParts(std::initializer_list<StringPiece> parts);

}  // namespace compat_internal

namespace strings {

// Takes whatever a stream does. Unlike in absl::StrCat, a float keeps the digits that identify it.
template <typename... Pieces>
std::string StrCat(const Pieces&... pieces) {
  std::string text;
  (compat_internal::AppendPiece(text, pieces), ...);
  return text;
}
template <typename... Pieces>
void StrAppend(std::string* text, const Pieces&... pieces) {
  *text += strings::StrCat(pieces...);
}

[[gnu::format(printf, 1, 2)]] std::string Printf(const char* format, ...);

inline bool safe_strto32(StringPiece text, int32* value) { return absl::SimpleAtoi(text, value); }
inline bool safe_strto64(StringPiece text, int64* value) { return absl::SimpleAtoi(text, value); }
inline bool safe_strtof(StringPiece text, float* value) { return absl::SimpleAtof(text, value); }
inline bool safe_strtod(StringPiece text, double* value) { return absl::SimpleAtod(text, value); }

}  // namespace strings

namespace str_util {

using absl::AllowEmpty, absl::SkipEmpty, absl::SkipWhitespace;
using absl::ConsumePrefix, absl::ConsumeSuffix, absl::StripPrefix, absl::StripSuffix;
using absl::EndsWith, absl::StartsWith, absl::StrContains;

inline std::string Lowercase(StringPiece text) { return absl::AsciiStrToLower(text); }
inline std::string Uppercase(StringPiece text) { return absl::AsciiStrToUpper(text); }

template <typename Range, typename... Formatter>
std::string Join(const Range& range, StringPiece separator, Formatter... formatter) {
  return absl::StrJoin(range, separator, formatter...);
}

// Splits at any of `delimiters`. Empty text has no parts.
template <typename Predicate = AllowEmpty>
std::vector<std::string> Split(StringPiece text, StringPiece delimiters, Predicate keep = {}) {
  if (text.empty()) return {};
  return absl::StrSplit(text, absl::ByAnyChar(delimiters), keep);
}
template <typename Predicate = AllowEmpty>
std::vector<std::string> Split(StringPiece text, char delimiter, Predicate keep = {}) {
  return Split(text, StringPiece(&delimiter, 1), keep);
}

}  // namespace str_util

namespace io {

// One slash stands between the parts that are not empty.
template <typename... Parts>
std::string JoinPath(const Parts&... parts) {
  return compat_internal::JoinPathParts({parts...});
}

inline bool IsAbsolutePath(StringPiece path) { return absl::StartsWith(path, "/"); }
// For "a/b.pb" these give "a", "b.pb" and "pb".
StringPiece Dirname(StringPiece path);
StringPiece Basename(StringPiece path);
StringPiece Extension(StringPiece path);

}  // namespace io
}  // namespace tensorflow
