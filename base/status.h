// Making and passing on errors.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

// Returns from the calling function if `...`, an absl::Status, is an error.
#define RUNNEL_RETURN_IF_ERROR(...)                                          \
  do {                                                                       \
    if (::absl::Status runnel_status = (__VA_ARGS__); !runnel_status.ok()) { \
      return runnel_status;                                                  \
    }                                                                        \
  } while (false)

// Assigns the value of `...`, an absl::StatusOr, to `target` (which may be a declaration), or
// returns its error.
#define RUNNEL_ASSIGN_OR_RETURN(target, ...) \
  RUNNEL_INTERNAL_ASSIGN(RUNNEL_INTERNAL_JOIN(runnel_result_, __LINE__), target, __VA_ARGS__)

#define RUNNEL_INTERNAL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
#define RUNNEL_INTERNAL_JOIN(a, b) RUNNEL_INTERNAL_JOIN_EXPANDED(a, b)
#define RUNNEL_INTERNAL_JOIN_EXPANDED(a, b) a##b

namespace runnel {
namespace internal {

void AppendText(std::string& text, absl::string_view value);
void AppendText(std::string& text, int64_t value);
void AppendText(std::string& text, uint64_t value);
void AppendText(std::string& text, double value);
void AppendText(std::string& text, absl::Span<const int64_t> values);

// An enum that messages may hold specialises this.
template <typename Enum>
void AppendName(std::string& text, Enum value) = delete;

// One argument of a message, formatted out of line so that an error path adds little code.
class TextPiece {
 public:
  template <typename T>
  TextPiece(const T& value) : value_(&value), append_(&Append<T>) {}
  TextPiece(const char* value) : value_(value), append_(&AppendCString) {}

  void AppendTo(std::string& text) const { append_(text, value_); }

 private:
  template <typename T>
  static void Append(std::string& text, const void* erased) {
    const T& value = *static_cast<const T*>(erased);
    if constexpr (requires { value.DebugString(); }) {
      text += value.DebugString();
    } else if constexpr (std::is_integral_v<T>) {
      AppendText(text, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{value});
    } else if constexpr (std::is_enum_v<T>) {
      AppendName(text, value);
    } else if constexpr (std::is_convertible_v<T, double>) {
      AppendText(text, static_cast<double>(value));
    } else {
      AppendText(text, value);
    }
  }
  static void AppendCString(std::string& text, const void* value);

  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string JoinPieces(std::initializer_list<TextPiece> pieces);
[[gnu::cold]] absl::Status MakeError(absl::StatusCode code,
                                     std::initializer_list<TextPiece> pieces);

// Joins strings, numbers, data types ("float"), shapes and lists of int64_t ("[2,3]").
template <typename... Pieces>
std::string Text(const Pieces&... pieces) {
  return JoinPieces({pieces...});
}

}  // namespace internal

// An error whose message joins strings, numbers, data types, shapes and lists of int64_t.
template <typename... Pieces>
absl::Status InvalidArgument(const Pieces&... pieces) {
  return internal::MakeError(absl::StatusCode::kInvalidArgument, {pieces...});
}

}  // namespace runnel
