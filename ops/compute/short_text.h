// Most strings in a tensor are a word or a number long. For those, a call of memcpy or memcmp costs
// more than the work, so they are read and written as four pieces that may overlap.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

// All the bytes of a text of 4 to 16, taken with no branch on its length.
struct ShortText {
  static bool Holds(size_t size) { return size - 4 <= 12; }

  explicit ShortText(absl::string_view text) {
    const std::array<size_t, 4> places = Places(text.size());
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) std::memcpy(&pieces[i], text.data() + places[i], 4);
  }

  void Write(size_t size, char* to) const {
    const std::array<size_t, 4> places = Places(size);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) std::memcpy(to + places[i], &pieces[i], 4);
  }

  // For texts of one size.
  bool operator==(const ShortText& other) const {
    return ((pieces[0] ^ other.pieces[0]) | (pieces[1] ^ other.pieces[1]) |
            (pieces[2] ^ other.pieces[2]) | (pieces[3] ^ other.pieces[3])) == 0;
  }

  static std::array<size_t, 4> Places(size_t size) {
    const size_t inner = size / 8 * 4;
    return {0, inner, size - 4 - inner, size - 4};
  }

  uint32_t pieces[4];
};

// Gives the end of the copy.
[[gnu::always_inline]] inline char* CopyText(absl::string_view text, char* to) {
  const size_t size = text.size();
  if (ShortText::Holds(size)) {
    ShortText(text).Write(size, to);
  } else if (size > 4) {
    std::memcpy(to, text.data(), size);
  } else if (size > 0) {
    to[0] = text[0];
    to[size / 2] = text[size / 2];
    to[size - 1] = text[size - 1];
  }
  return to + size;
}

// What a std::string holds without allocating.
inline constexpr size_t kInlineTextBytes = 15;

// A longer text is better appended piece by piece, which writes it once and can be interrupted.
inline constexpr size_t kMaxBlankBytes = 4096;

// Makes `text` so long, and gives its bytes to be written.
[[gnu::always_inline]] inline char* BlankText(size_t size, std::string& text) {
  if (size > kInlineTextBytes) {
    text = std::string(size, '\0');
  } else {
    // Of a fixed size this is a few stores, and cannot throw.
    static constexpr char kZeros[kInlineTextBytes] = {};
    std::destroy_at(&text);
    std::construct_at(&text, kZeros, kInlineTextBytes)->erase(size);
  }
  return text.data();
}

[[gnu::always_inline]] inline void SetText(absl::string_view from, std::string& to) {
  if (from.size() > kInlineTextBytes) return void(to = std::string(from));
  CopyText(from, BlankText(from.size(), to));
}

}  // namespace runnel::internal
