// The characters of text in the common encodings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace runnel::internal {

enum class Charset {
  kUtf8,
  kAscii,
  kLatin1,
  kWindows1252,
  kUtf16,  // Big-endian, unless a byte-order mark says otherwise.
  kUtf16Big,
  kUtf16Little,
  kUtf32,  // Likewise.
  kUtf32Big,
  kUtf32Little,
};

// Only the letters and digits of `name` count, in either case.
std::optional<Charset> CharsetNamed(absl::string_view name);

// Whether ASCII text stands for itself.
inline bool ExtendsAscii(Charset charset) { return charset < Charset::kUtf16; }

// Takes the byte-order mark from a text whose charset leaves the order to one, and gives the
// charset of the rest.
Charset TakeByteOrder(Charset charset, absl::string_view& text);

// These take a character from `text`, which is not empty. Where it is malformed they give -1, and
// take the longest start of a valid sequence, or else one unit, as Unicode recommends.
int32_t TakeUtf8(absl::string_view& text);
int32_t TakeCharacter(Charset charset, absl::string_view& text);

inline constexpr int kMaxCharacterBytes = 4;

// Writes a valid character in kUtf8, kUtf16Big or kUtf32Big, and gives its end.
char* PutCharacter(Charset charset, int32_t character, char* to);
void AppendUtf8(int32_t character, std::string& text);

}  // namespace runnel::internal
