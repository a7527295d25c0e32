#include "runnel/base/status.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace runnel::internal {

void AppendText(std::string& text, absl::string_view value) { absl::StrAppend(&text, value); }
void AppendText(std::string& text, int64_t value) { absl::StrAppend(&text, value); }
void AppendText(std::string& text, uint64_t value) { absl::StrAppend(&text, value); }
void AppendText(std::string& text, double value) { absl::StrAppend(&text, value); }

void AppendText(std::string& text, absl::Span<const int64_t> values) {
  absl::StrAppend(&text, "[", absl::StrJoin(values, ","), "]");
}

void TextPiece::AppendCString(std::string& text, const void* value) {
  text += static_cast<const char*>(value);
}

std::string JoinPieces(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) piece.AppendTo(text);
  return text;
}

absl::Status MakeError(absl::StatusCode code, std::initializer_list<TextPiece> pieces) {
  return absl::Status(code, JoinPieces(pieces));
}

}  // namespace runnel::internal
