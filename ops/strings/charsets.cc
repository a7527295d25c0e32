#include "runnel/ops/strings/charsets.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"

namespace runnel::internal {
namespace {

using enum Charset;

constexpr uint32_t kByteOrderMark = 0xfeff;
// A character past the first plane is a high and a low surrogate in UTF-16, with 10 bits in each.
constexpr uint32_t kHighSurrogates = 0xd800, kLowSurrogates = 0xdc00, kSurrogateBits = 0x3ff;
constexpr uint32_t kSecondPlane = 0x10000;

// Where windows-1252 differs from ISO-8859-1: the bytes 0x80 to 0x9f.
constexpr char16_t kWindowsRow[] = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
static_assert(std::size(kWindowsRow) == 33);

// `text` has at least so many bytes.
template <int kBytes>
uint32_t FirstUnit(absl::string_view text, bool is_big) {
  uint32_t unit = 0;
  for (int i = 0; i < kBytes; ++i) {
    unit = unit << 8 | static_cast<uint8_t>(text[is_big ? i : kBytes - 1 - i]);
  }
  return unit;
}

template <int kBytes>
char* PutUnit(uint32_t unit, char* to) {
  for (int i = 0; i < kBytes; ++i) to[i] = static_cast<char>(unit >> 8 * (kBytes - 1 - i));
  return to + kBytes;
}

int32_t TakeTruncated(absl::string_view& text) {
  text.remove_prefix(text.size());
  return -1;
}

int32_t TakeUtf16(absl::string_view& text, bool is_big) {
  if (text.size() < 2) return TakeTruncated(text);
  const uint32_t first = FirstUnit<2>(text, is_big);
  text.remove_prefix(2);
  if ((first & ~kSurrogateBits) == kLowSurrogates) return -1;
  if ((first & ~kSurrogateBits) != kHighSurrogates) return static_cast<int32_t>(first);
  if (text.size() < 2) return TakeTruncated(text);
  const uint32_t second = FirstUnit<2>(text, is_big);
  if ((second & ~kSurrogateBits) != kLowSurrogates) return -1;
  text.remove_prefix(2);
  return static_cast<int32_t>(kSecondPlane + ((first & kSurrogateBits) << 10) +
                              (second & kSurrogateBits));
}

int32_t TakeUtf32(absl::string_view& text, bool is_big) {
  if (text.size() < 4) return TakeTruncated(text);
  const auto character = static_cast<int32_t>(FirstUnit<4>(text, is_big));
  text.remove_prefix(4);
  return utf8proc_codepoint_valid(character) ? character : -1;
}

template <int kBytes>
Charset TakeMark(absl::string_view& text, Charset big, Charset little) {
  for (const bool is_big : {true, false}) {
    if (text.size() < kBytes || FirstUnit<kBytes>(text, is_big) != kByteOrderMark) continue;
    text.remove_prefix(kBytes);
    return is_big ? big : little;
  }
  return big;
}

}  // namespace

std::optional<Charset> CharsetNamed(absl::string_view name) {
  static constexpr std::pair<absl::string_view, Charset> kNames[] = {
      {"utf8", kUtf8},           {"ascii", kAscii},   {"usascii", kAscii},
      {"iso88591", kLatin1},     {"latin1", kLatin1}, {"windows1252", kWindows1252},
      {"cp1252", kWindows1252},  {"utf16", kUtf16},   {"utf16be", kUtf16Big},
      {"utf16le", kUtf16Little}, {"utf32", kUtf32},   {"utf32be", kUtf32Big},
      {"utf32le", kUtf32Little}};
  std::string key = absl::AsciiStrToLower(name);
  std::erase_if(key, [](char x) { return !absl::ascii_isalnum(x); });
  for (const auto& [known, charset] : kNames) {
    if (known == key) return charset;
  }
  return std::nullopt;
}

Charset TakeByteOrder(Charset charset, absl::string_view& text) {
  if (charset == kUtf16) return TakeMark<2>(text, kUtf16Big, kUtf16Little);
  return charset == kUtf32 ? TakeMark<4>(text, kUtf32Big, kUtf32Little) : charset;
}

int32_t TakeUtf8(absl::string_view& text) {
  int32_t character = static_cast<uint8_t>(text[0]);
  int64_t bytes = character < 0x80 ? 1
                                   : utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                                      std::ssize(text), &character);
  if (bytes > 0) {
    text.remove_prefix(bytes);
    return character;
  }
  for (bytes = std::min<int64_t>(std::ssize(text), 3); bytes > 1; --bytes) {
    uint8_t completed[] = {0x80, 0x80, 0x80, 0x80};
    std::copy_n(text.begin(), bytes, completed);
    if (utf8proc_iterate(completed, 4, &character) > bytes) break;
  }
  text.remove_prefix(bytes);
  return -1;
}

int32_t TakeCharacter(Charset charset, absl::string_view& text) {
  if (charset == kUtf8) return TakeUtf8(text);
  if (charset >= kUtf32) return TakeUtf32(text, charset != kUtf32Little);
  if (charset >= kUtf16) return TakeUtf16(text, charset != kUtf16Little);
  const int32_t byte = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  if (byte < 0x80) return byte;
  if (charset == kAscii) return -1;
  return charset == kWindows1252 && byte < 0xa0 ? kWindowsRow[byte - 0x80] : byte;
}

char* PutCharacter(Charset charset, int32_t character, char* to) {
  const auto code = static_cast<uint32_t>(character);
  if (charset == kUtf8) {
    if (code < 0x80) return PutUnit<1>(code, to);
    return to + utf8proc_encode_char(character, reinterpret_cast<uint8_t*>(to));
  }
  if (charset == kUtf32Big) return PutUnit<4>(code, to);
  if (code < kSecondPlane) return PutUnit<2>(code, to);
  to = PutUnit<2>(kHighSurrogates + ((code - kSecondPlane) >> 10), to);
  return PutUnit<2>(kLowSurrogates + (code & kSurrogateBits), to);
}

void AppendUtf8(int32_t character, std::string& text) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  char bytes[kMaxCharacterBytes];
  text.append(bytes, PutCharacter(kUtf8, character, bytes) - bytes);
}

}  // namespace runnel::internal
