// Ops on the bytes or the UTF-8 characters of each string.

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/strings/ascii_text.h"
#include "runnel/ops/strings/map_strings.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

constexpr int32_t kReplacementCharacter = 0xfffd;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

// Takes a character from `text`, which is not empty. Where it is malformed, gives -1 and takes the
// longest start of a valid sequence, or else one byte, as Unicode recommends.
int32_t TakeCharacter(absl::string_view& text) {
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

void AppendCharacter(int32_t character, std::string& text) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(character, bytes));
}

CountedVector<int32_t> Characters(absl::string_view text) {
  CountedVector<int32_t> characters;
  while (!text.empty()) {
    const int32_t character = TakeCharacter(text);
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
      AppendCharacter(utf8proc_tolower(characters[i]), lower);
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
    for (int64_t i = 0; i < count; ++i) AppendCharacter(utf8proc_toupper(folded[i]), upper);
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

absl::Status CheckUnicodeAttrs(const ShapeContext& c, absl::string_view encoding_attr) {
  const std::string& encoding = c.attr(encoding_attr).String();
  if (!absl::EqualsIgnoreCase(encoding, "UTF-8") && !absl::EqualsIgnoreCase(encoding, "UTF8")) {
    return Error(absl::StatusCode::kUnimplemented, encoding_attr, " must be UTF-8, got ",
                 QuotedExcerpt(encoding));
  }
  const int64_t replacement = c.attr("replacement_char").Int();
  if (replacement == static_cast<int32_t>(replacement) &&
      utf8proc_codepoint_valid(static_cast<int32_t>(replacement))) {
    return absl::OkStatus();
  }
  return InvalidArgument("replacement_char must be a Unicode character, got ", replacement);
}

// What to do with a malformed character.
struct Repair {
  explicit Repair(const KernelSetup& s)
      : refuses(s.attr("errors").String() == "strict"),
        replaces(s.attr("errors").String() == "replace"),
        replacement(static_cast<int32_t>(s.attr("replacement_char").Int())) {}

  bool refuses;
  bool replaces;
  int32_t replacement;
};

absl::Status UnicodeDecodeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckUnicodeAttrs(c, "input_encoding"));
  c.set_output(0, {AddDims(c.input(0).num_elements(), 1)});
  c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

// Each string is read twice, to count and to copy, so that threads can share both steps.
class UnicodeDecoder {
 public:
  explicit UnicodeDecoder(KernelSetup& s)
      : count_(s.input(0).num_elements()),
        type_(s.output_type(0)),
        repair_(s),
        lowest_(s.attr("replace_control_characters").Bool() ? 0x20 : 0) {
    s.ReserveScratch(count_ * sizeof(int64_t));
  }

  absl::Status operator()(KernelContext& c) const {
    int64_t* const starts = c.scratch<int64_t>();
    RUNNEL_RETURN_IF_ERROR(DecodeAll(c, starts, nullptr));
    int64_t total = 0;
    StoreIndex(0, type_, c.output(0), 0);
    for (const int64_t i : Watched(count_)) {
      total += std::exchange(starts[i], total);
      StoreIndex(total, type_, c.output(0), i + 1);
    }
    RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(total, type_));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
    return total == 0 ? absl::OkStatus() : DecodeAll(c, starts, c.output<int32_t>(1));
  }

 private:
  // Without an `output`, writes each string's count of characters to `starts`.
  absl::Status DecodeAll(const KernelContext& c, int64_t* starts, int32_t* output) const {
    const std::string* const texts = c.input<std::string>(0);
    const double nanoseconds = 5 + (count_ == 0 ? 0 : 0.5 * texts[count_ / 2].size());
    return FallibleParallelFor(c, count_, nanoseconds, [&](int64_t begin, int64_t end) {
      for (const int64_t i : Watched(begin, end, nanoseconds)) {
        const absl::string_view text = texts[i];
        int32_t* const to = output ? output + starts[i] : nullptr;
        int64_t size = std::ssize(text);
        if (lowest_ != 0 || !IsAscii(text)) {
          RUNNEL_ASSIGN_OR_RETURN(size, Decode(text, i, to));
        } else if (to) {
          WatchedCopy(text.data(), size, to);
        }
        if (!output) starts[i] = size;
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<int64_t> Decode(absl::string_view text, int64_t element, int32_t* to) const {
    int64_t size = 0;
    for (absl::string_view rest = text; !rest.empty();) {
      const size_t at = text.size() - rest.size();
      NoteWork(kStepNanoseconds);
      const int32_t character = TakeCharacter(rest);
      if (character < 0 && repair_.refuses) {
        return InvalidArgument("element ", element, " is not UTF-8 at byte ", at);
      }
      if (character < lowest_ && !repair_.refuses && !repair_.replaces) continue;
      if (to) to[size] = character < lowest_ ? repair_.replacement : character;
      ++size;
    }
    return size;
  }

  int64_t count_;
  DataType type_;
  Repair repair_;
  int32_t lowest_;
};

absl::Status UnicodeEncodeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckUnicodeAttrs(c, "output_encoding"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "input_values"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "input_splits"));
  const int64_t splits = c.input(1).dim(0);
  if (splits == 0) return InvalidArgument("input_splits must not be empty");
  c.set_output(0, {splits == kUnknownDim ? kUnknownDim : splits - 1});
  return absl::OkStatus();
}

absl::StatusOr<Kernel> UnicodeEncode(KernelSetup& s) {
  return [count = s.input(0).dim(0), rows = s.output(0).dim(0), type = s.input_type(1),
          repair = Repair(s)](KernelContext& c) {
    const IntegerView splits(c.input(1), type);
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits(splits, rows + 1, count, "input_splits"));
    for (const int64_t row : Watched(rows)) {
      std::string& text = c.output<std::string>()[row];
      for (const int64_t i : Watched(splits[row], splits[row + 1], 8)) {
        const int32_t character = c.input<int32_t>(0)[i];
        if (utf8proc_codepoint_valid(character)) {
          AppendCharacter(character, text);
        } else if (repair.refuses) {
          return InvalidArgument(character, " (element ", i, ") is not a Unicode character");
        } else if (repair.replaces) {
          AppendCharacter(repair.replacement, text);
        }
      }
    }
    return absl::OkStatus();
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

OpBuilder DefineUnicodeOp(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = registry.Define(name);
  op.Attr("errors: {'strict', 'replace', 'ignore'} = 'replace'")
      .Attr("replacement_char: int = 65533")
      .Attr("Tsplits: {int32, int64} = DT_INT64");
  return op;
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
  DefineUnicodeOp(registry, "UnicodeDecode")
      .Doc("Gives the code points of each UTF-8 string, as a ragged row.")
      .Input("input: string")
      .Output("row_splits: Tsplits")
      .Output("char_values: int32")
      .Attr("input_encoding: string")
      .Attr("replace_control_characters: bool = false")
      .Shape(UnicodeDecodeShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return UnicodeDecoder(s); });
  DefineUnicodeOp(registry, "UnicodeEncode")
      .Doc("Makes a UTF-8 string from each ragged row of code points.")
      .Input("input_values: int32")
      .Input("input_splits: Tsplits")
      .Output("output: string")
      .Attr("output_encoding: string")
      .Shape(UnicodeEncodeShape)
      .Kernel(UnicodeEncode);
}

}  // namespace runnel::internal
