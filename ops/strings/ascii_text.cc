#include "runnel/ops/strings/ascii_text.h"

#include <bit>
#include <cstdint>
#include <cstring>

#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/compute/text_work.h"

namespace runnel::internal {
namespace {

// Every 64-bit processor has such vectors, and most strings are too short for wider ones.
using Bytes = uint8_t __attribute__((vector_size(16)));
constexpr size_t kWidth = sizeof(Bytes);

Bytes ReadBytes(const char* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, kWidth);
  return bytes;
}

// Changes the case of the letters from `first` on.
Bytes Changed(Bytes bytes, uint8_t first) {
  constexpr uint8_t kLetters = 26, kCaseBit = 'a' ^ 'A';
  return bytes ^ (std::bit_cast<Bytes>(bytes - first < kLetters) & kCaseBit);
}

void ChangePiece(absl::string_view text, uint8_t first, std::string& result) {
  const size_t size = text.size();
  char* const to = BlankText(size, result);
  if (ShortText::Holds(size)) {
    ShortText short_text(text);
    uint32_t* const pieces = short_text.pieces;
    using Words = uint32_t __attribute__((vector_size(kWidth)));
    const Words words = {pieces[0], pieces[1], pieces[2], pieces[3]};
    const auto changed = std::bit_cast<Words>(Changed(std::bit_cast<Bytes>(words), first));
    std::memcpy(pieces, &changed, kWidth);
    short_text.Write(size, to);
  } else if (size < kWidth) {
    for (size_t i = 0; i < size; ++i) {
      to[i] = static_cast<char>(Changed(Bytes{static_cast<uint8_t>(text[i])}, first)[0]);
    }
  } else {
    const auto change = [&](size_t at) {
      const Bytes bytes = Changed(ReadBytes(text.data() + at), first);
      std::memcpy(to + at, &bytes, kWidth);
    };
    for (size_t at = 0; at < size - kWidth; at += kWidth) change(at);
    change(size - kWidth);
  }
}

}  // namespace

bool IsAscii(absl::string_view text) {
  uint64_t seen = 0;
  if (text.size() < kWidth) {
    for (const char byte : text) seen |= static_cast<uint8_t>(byte);
  } else {
    Bytes all = ReadBytes(text.data() + text.size() - kWidth);
    for (const int64_t i : Watched(text.size() / kWidth))
      all |= ReadBytes(text.data() + i * kWidth);
    uint64_t halves[2];
    std::memcpy(halves, &all, kWidth);
    seen = halves[0] | halves[1];
  }
  return (seen & 0x8080808080808080) == 0;
}

void ChangeAsciiCase(absl::string_view text, bool upper, std::string& result) {
  const uint8_t first = upper ? 'a' : 'A';
  if (text.size() <= kMaxBlankBytes) return ChangePiece(text, first, result);
  result = MapInPieces(text, text.size(), [first](absl::string_view piece) {
    std::string changed;
    ChangePiece(piece, first, changed);
    return changed;
  });
}

}  // namespace runnel::internal
