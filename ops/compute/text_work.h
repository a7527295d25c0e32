// Letting a deadline stop the work on long strings. See base/interrupt_watch.h.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "runnel/base/interrupt_watch.h"

namespace runnel::internal {

// For a loop whose cost was guessed from a typical string: notes the work on a long one.
inline void NoteText(absl::string_view text, double nanoseconds_per_byte) {
  constexpr size_t kShortText = 128;
  if (text.size() <= kShortText) return;
  NoteWork(nanoseconds_per_byte * static_cast<double>(text.size()));
}

// Joins what `map` makes of each piece of `text`, which is at most `max_bytes` in all. The cuts are
// at multiples of 12 bytes, and so between the groups of base64.
template <typename Map>
std::string MapInPieces(absl::string_view text, size_t max_bytes, Map map) {
  constexpr size_t kPiece = 12 << 12;
  if (text.size() <= kPiece) return map(text);
  std::string result;
  result.reserve(max_bytes);
  for (size_t at = 0; at < text.size(); at += kPiece) {
    result += map(text.substr(at, kPiece));
    NoteWork(kPiece);
  }
  return result;
}

}  // namespace runnel::internal
