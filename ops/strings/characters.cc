// Ops on the bytes or the UTF-8 characters of each string.

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/compute/integer_view.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/strings/ascii_text.h"
#include "runnel/ops/strings/charsets.h"
#include "runnel/ops/strings/map_strings.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

constexpr int32_t kReplacementCharacter = 0xfffd;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

CountedVector<int32_t> Characters(absl::string_view text) {
  CountedVector<int32_t> characters;
  while (!text.empty()) {
    const int32_t character = TakeUtf8(text);
    WatchedPushBack(characters, character < 0 ? kReplacementCharacter : character);
  }
  return characters;
}

// Whether a cased letter comes next, going from `at` by `step` past marks and apostrophes.
bool MeetsCasedLetter(const CountedVector<int32_t>& characters, int64_t at, int step) {
  for (at += step; at >= 0 && at < std::ssize(characters); at += step) {
    NoteStep(at);
    const int32_t character = characters[at];
    switch (utf8proc_category(character)) {
      case UTF8PROC_CATEGORY_LU:
      case UTF8PROC_CATEGORY_LL:
      case UTF8PROC_CATEGORY_LT:
        return true;
      case UTF8PROC_CATEGORY_MN:
      case UTF8PROC_CATEGORY_ME:
      case UTF8PROC_CATEGORY_CF:
      case UTF8PROC_CATEGORY_LM:
      case UTF8PROC_CATEGORY_SK:
        continue;
      default:
        if (std::u32string_view(U"'.:\u00b7\u2018\u2019").find(character) == std::string::npos) {
          return false;
        }
    }
  }
  return false;
}

constexpr int32_t kCapitalDottedI = 0x130;
constexpr int32_t kCapitalSigma = 0x3a3;
constexpr int32_t kCapitalSharpS = 0x1e9e;

// Unicode's full mapping for no language in particular. utf8proc maps only one character to one.
std::string LowerUnicode(absl::string_view text) {
  const CountedVector<int32_t> characters = Characters(text);
  std::string lower;
  for (const int64_t i : Watched(std::ssize(characters), 30)) {
    if (characters[i] == kCapitalDottedI) {
      lower += "i\u0307";
    } else if (characters[i] == kCapitalSigma && MeetsCasedLetter(characters, i, -1) &&
               !MeetsCasedLetter(characters, i, 1)) {
      lower += "\u03c2";
    } else {
      AppendUtf8(utf8proc_tolower(characters[i]), lower);
    }
  }
  return lower;
}

// A letter with no capital of its own, such as a ligature, gets those of its case folding.
std::string UpperUnicode(absl::string_view text) {
  std::string upper;
  const CountedVector<int32_t> characters = Characters(text);
  for (const int64_t at : Watched(characters.size(), 30)) {
    const int32_t character = characters[at];
    int32_t folded[4];
    int64_t count =
        utf8proc_decompose_char(character, folded, std::ssize(folded), UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || count > std::ssize(folded) || character == kCapitalDottedI ||
        character == kCapitalSharpS) {
      folded[0] = character;
      count = 1;
    }
    for (int64_t i = 0; i < count; ++i) AppendUtf8(utf8proc_toupper(folded[i]), upper);
  }
  return upper;
}

absl::Status ChangeCaseShape(ShapeContext& c) {
  const std::string& encoding = c.attr("encoding").String();
  if (encoding.empty() || encoding == "utf-8") return UnchangedShape(c);
  return InvalidArgument(R"(encoding must be "" (ASCII) or "utf-8", got )",
                         QuotedExcerpt(encoding));
}

Kernel ChangeCase(const KernelSetup& s, bool upper) {
  const bool unicode = !s.attr("encoding").String().empty();
  // The time leaves out allocation, which threads do not speed up: one thread frees all the text.
  return MapStrings<std::string>(s, 3, unicode ? 0.3 : 0.02,
                                 [=](absl::string_view text, std::string& result) {
                                   if (!unicode || IsAscii(text))
                                     return ChangeAsciiCase(text, upper, result);
                                   result = upper ? UpperUnicode(text) : LowerUnicode(text);
                                 });
}

absl::StatusOr<Kernel> StringStrip(KernelSetup& s) {
  return MapStrings<std::string>(s, 5, 0.1, [](absl::string_view text, std::string& result) {
    SetText(absl::StripAsciiWhitespace(text), result);
  });
}

bool CountsCharacters(const KernelSetup& s) { return s.attr("unit").String() == "UTF8_CHAR"; }

int64_t Length(absl::string_view text, bool in_characters) {
  if (!in_characters) return std::ssize(text);
  int64_t length = 0;
  for (const auto [at, size] : Pieces(text.size(), 1)) {
    length += std::ranges::count_if(text.substr(at, size), StartsCharacter);
  }
  return length;
}

absl::StatusOr<Kernel> StringLength(KernelSetup& s) {
  const bool in_characters = CountsCharacters(s);
  return MapStrings<int32_t>(
      s, 1, in_characters ? 0.5 : 0, [=](absl::string_view text, int32_t& length) {
        length = static_cast<int32_t>(in_characters ? Length(text, true) : std::ssize(text));
      });
}

absl::Status SubstrShape(ShapeContext& c) {
  if (!c.input(1).IsCompatibleWith(c.input(2))) {
    return InvalidArgument("pos and len must have one shape, got ", c.input(1), " and ",
                           c.input(2));
  }
  return BroadcastShape(c);
}

// The bytes that the first `count` characters take, or all if there are fewer.
size_t BytesOfCharacters(absl::string_view text, int64_t count) {
  size_t bytes = 0;
  for (; count > 0 && bytes < text.size(); --count) {
    NoteStep(count);
    ++bytes;
    while (bytes < text.size() && !StartsCharacter(text[bytes])) ++bytes;
  }
  return bytes;
}

absl::Status TakeSubstring(absl::string_view text, int64_t position, int64_t length,
                           bool in_characters, std::string& substring) {
  const int64_t size = Length(text, in_characters);
  if (position < -size || position > size) {
    return InvalidArgument("pos must be in [", -size, ", ", size, "] for ", QuotedExcerpt(text),
                           ", got ", position);
  }
  if (position < 0) position += size;
  text.remove_prefix(in_characters ? BytesOfCharacters(text, position) : position);
  // As in TensorFlow, a negative length takes all the bytes that are left, but no character.
  text = text.substr(0, in_characters ? BytesOfCharacters(text, length) : length);
  if (text.size() > kInlineTextBytes) AnnounceText(text.size());
  SetText(text, substring);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Substr(KernelSetup& s) {
  return [runs = BroadcastRuns(s.output(0), {s.input(0), s.input(1)}), type = s.input_type(1),
          count = s.output(0).num_elements(),
          in_characters = CountsCharacters(s)](KernelContext& c) {
    const IntegerView positions(c.input(1), type);
    const IntegerView lengths(c.input(2), type);
    return FallibleParallelFor(c, count, 15, [&](int64_t begin, int64_t end) {
      absl::Status status;
      runs.ForEach(begin, end, [&](const int64_t* offsets, int64_t output, int64_t length) {
        for (int64_t i = 0; i < length && status.ok(); ++i) {
          const std::string& text = c.input<std::string>(0)[offsets[0] + (runs.repeats(0) ? 0 : i)];
          const int64_t at = offsets[1] + (runs.repeats(1) ? 0 : i);
          NoteWork(20);
          status = TakeSubstring(text, positions[at], lengths[at], in_characters,
                                 c.output<std::string>()[output + i]);
        }
      });
      return status;
    });
  };
}

constexpr char kUnitAttr[] = "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'";

void DefineCaseChange(OpRegistry& registry, absl::string_view name, bool upper) {
  registry.Define(name)
      .Doc(Text("Puts ASCII letters, or with the encoding utf-8 all letters, in ",
                upper ? "upper" : "lower", " case."))
      .Input("input: string")
      .Output("output: string")
      .Attr("encoding: string = ''")
      .Shape(ChangeCaseShape)
      .Kernel([upper](KernelSetup& s) -> absl::StatusOr<Kernel> { return ChangeCase(s, upper); });
}

}  // namespace

void RegisterCharacterOps(OpRegistry& registry) {
  DefineCaseChange(registry, "StringLower", false);
  DefineCaseChange(registry, "StringUpper", true);
  registry.Define("StringStrip")
      .Doc("Removes the ASCII white space at both ends of each string.")
      .Input("input: string")
      .Output("output: string")
      .Shape(UnchangedShape)
      .Kernel(StringStrip);
  registry.Define("StringLength")
      .Doc("Counts the bytes or the UTF-8 characters of each string.")
      .Input("input: string")
      .Output("output: int32")
      .Attr(kUnitAttr)
      .Shape(UnchangedShape)
      .Kernel(StringLength);
  registry.Define("Substr")
      .Doc("Takes up to len units from pos on, which counts from the end if it is negative.")
      .Input("input: string")
      .Input("pos: T")
      .Input("len: T")
      .Output("output: string")
      .Attr("T: {int32, int64}")
      .Attr(kUnitAttr)
      .Shape(SubstrShape)
      .Kernel(Substr);
}

}  // namespace runnel::internal
