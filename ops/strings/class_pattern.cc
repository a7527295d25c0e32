#include "runnel/ops/strings/class_pattern.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/strings/ascii_text.h"

namespace runnel::internal {
namespace {

// Takes the rest of a class in brackets from a valid pattern. False if in doubt.
bool TakeBrackets(absl::string_view& rest) {
  absl::ConsumePrefix(&rest, "^");
  absl::ConsumePrefix(&rest, "]");  // In the first place it is a member.
  while (!absl::ConsumePrefix(&rest, "]")) {
    // After a hyphen the bracket may end a range, or begin a name.
    if (rest.size() < 2 || absl::StartsWith(rest, "-[:") || absl::StartsWith(rest, "\\-[:")) {
      return false;
    }
    const size_t name_end = absl::StartsWith(rest, "[:") ? rest.find(":]", 2) : rest.npos;
    rest.remove_prefix(name_end != rest.npos ? name_end + 2 : rest[0] == '\\' ? 2 : 1);
  }
  return true;
}

// Takes from a valid pattern what matches exactly one character. False if it begins otherwise.
bool TakeOneCharacter(absl::string_view& rest) {
  if (rest.empty()) return false;
  const char first = rest[0];
  rest.remove_prefix(1);
  if (first == '[') return TakeBrackets(rest);
  if (first != '\\') return absl::ascii_isascii(first) && !absl::StrContains("()|^$*+?{", first);
  if (rest.empty()) return false;
  const char escaped = rest[0];
  rest.remove_prefix(1);
  if (escaped != 'p' && escaped != 'P') {
    return absl::ascii_ispunct(escaped) || absl::StrContains("dDsSwWfnrtv", escaped);
  }
  rest.remove_prefix(absl::StartsWith(rest, "{") ? rest.find('}') + 1 : 1);
  return true;
}

}  // namespace

std::optional<ClassPattern> ClassPattern::From(const RE2& pattern) {
  constexpr size_t kMaxPatternBytes = 1024;
  absl::string_view rest = pattern.pattern();
  if (rest.size() > kMaxPatternBytes || !TakeOneCharacter(rest) || !(rest.empty() || rest == "+")) {
    return std::nullopt;
  }
  ClassPattern result;
  result.repeats_ = !rest.empty();
  for (int code = 0; code < 0x80; ++code) {
    const auto byte = static_cast<char>(code);
    if (RE2::FullMatch({&byte, 1}, pattern)) result.members_.Add(byte);
  }
  std::string least, greatest;
  result.is_ascii_ = pattern.PossibleMatchRange(&least, &greatest, 1) && !greatest.empty() &&
                     absl::ascii_isascii(greatest[0]);
  return result;
}

bool ClassPattern::Suits(absl::string_view text) const { return is_ascii_ || IsAscii(text); }

std::string ClassPattern::ReplaceAll(absl::string_view text, absl::string_view replacement) const {
  std::string result;
  if (replacement.size() > 1) {
    size_t copied = 0;  // The end of the last match, or 0.
    members_.ForEachIn(text, [&](size_t at) {
      if (!repeats_ || at > copied || at == 0) {
        AnnounceText(replacement.size());
        result.append(text.data() + copied, at - copied);
        result.append(replacement.data(), replacement.size());
      }
      copied = at + 1;
    });
    result.append(text.data() + copied, text.size() - copied);
    return result;
  }
  // The text cannot grow. So each byte is written, and then kept or not, with no branch to predict.
  constexpr size_t kPiece = 1024;
  const bool deletes = replacement.empty();
  bool is_in_run = false;
  for (size_t at = 0; at < text.size(); at += kPiece) {
    char kept[kPiece];
    size_t size = 0;
    const absl::string_view piece = text.substr(at, kPiece);
    if (deletes) {
#pragma GCC unroll 4
      for (const char byte : piece) {
        kept[size] = byte;
        size += !members_.Has(byte);
      }
    } else {
      const char mark = replacement[0];
      const bool repeats = repeats_;
      for (const char byte : piece) {
        const bool matches = members_.Has(byte);
        kept[size] = static_cast<char>(byte ^ ((byte ^ mark) & -int{matches}));
        size += !(matches & is_in_run);
        is_in_run = matches & repeats;
      }
    }
    result.append(kept, size);
    NoteWork(static_cast<double>(piece.size()));
  }
  return result;
}

}  // namespace runnel::internal
