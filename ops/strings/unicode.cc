// Ops that convert between encoded text and code points.

#include <utf8proc.h>

#include <cstdint>
#include <string>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/ascii_text.h"
#include "runnel/ops/strings/charsets.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

absl::Status CheckReplacement(const ShapeContext& c) {
  const int64_t replacement = c.attr("replacement_char").Int();
  if (replacement == static_cast<int32_t>(replacement) &&
      utf8proc_codepoint_valid(static_cast<int32_t>(replacement))) {
    return absl::OkStatus();
  }
  return InvalidArgument("replacement_char must be a Unicode character, got ", replacement);
}

absl::Status CheckDecodingAttrs(const ShapeContext& c) {
  const std::string& encoding = c.attr("input_encoding").String();
  if (CharsetNamed(encoding)) return CheckReplacement(c);
  return Error(absl::StatusCode::kUnimplemented,
               "input_encoding must be UTF-8, UTF-16 or UTF-32 (each perhaps with -BE or -LE), "
               "US-ASCII, ISO-8859-1 or windows-1252, got ",
               QuotedExcerpt(encoding));
}

Charset CharsetOf(const KernelSetup& s, absl::string_view attr) {
  return CharsetNamed(s.attr(attr).String()).value_or(Charset::kUtf8);
}

// What to do with a malformed character.
struct Repair {
  explicit Repair(const KernelSetup& s)
      : refuses(s.attr("errors").String() == "strict"),
        drops(s.attr("errors").String() == "ignore"),
        replacement(static_cast<int32_t>(s.attr("replacement_char").Int())) {}

  bool refuses;
  bool drops;
  int32_t replacement;
};

// Reads the strings of input 0 as the attrs say.
class Reader {
 public:
  // Where errors are strict, a control character that is to be replaced may count as one.
  Reader(const KernelSetup& s, bool refuses_controls)
      : name_(s.attr("input_encoding").String()),
        charset_(CharsetOf(s, "input_encoding")),
        repair_(s),
        lowest_(s.attr("replace_control_characters").Bool() ? 0x20 : 0),
        lowest_allowed_(refuses_controls ? lowest_ : 0) {}

  // Whether each byte is a character that needs no repair.
  bool IsPlain(absl::string_view text) const {
    return lowest_ == 0 && ExtendsAscii(charset_) && IsAscii(text);
  }

  // Calls visit(character, first byte). A byte-order mark counts as part of the first character.
  template <typename Visit>
  absl::Status Read(absl::string_view text, int64_t element, Visit visit) const {
    absl::string_view rest = text;
    const Charset charset = TakeByteOrder(charset_, rest);
    for (int64_t at = 0; !rest.empty(); at = std::ssize(text) - std::ssize(rest)) {
      NoteWork(kStepNanoseconds);
      const int32_t character = TakeCharacter(charset, rest);
      if (character < lowest_) {
        if (repair_.refuses && character < lowest_allowed_) return Refusal(character, element, at);
        if (repair_.drops) continue;
      }
      visit(character < lowest_ ? repair_.replacement : character, at);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Refusal(int32_t character, int64_t element, int64_t at) const {
    return InvalidArgument("element ", element,
                           character < 0 ? " is not " + name_ : " has a control character",
                           " at byte ", at);
  }

  std::string name_;
  Charset charset_;
  Repair repair_;
  int32_t lowest_;
  int32_t lowest_allowed_;
};

// Makes a string from characters, a few hundred bytes at a time.
class Writer {
 public:
  Writer(Charset charset, std::string& text) : charset_(charset), text_(text) {}

  void Put(int32_t character) {
    if (std::end(buffer_) - end_ < kMaxCharacterBytes) Flush();
    end_ = PutCharacter(charset_, character, end_);
  }
  // Call it after the last character too.
  void Flush() {
    const absl::string_view piece(buffer_, std::exchange(end_, buffer_) - buffer_);
    if (piece.size() > kInlineTextBytes) AnnounceText(piece.size());
    text_.empty() ? SetText(piece, text_) : void(text_.append(piece.data(), piece.size()));
  }

 private:
  Charset charset_;
  std::string& text_;
  char buffer_[512];
  char* end_ = buffer_;
};

absl::Status DecodeShape(ShapeContext& c) {
  c.set_output(0, {AddDims(c.input(0).num_elements(), 1)});
  for (int i = 1; i < c.num_outputs(); ++i) c.set_output(i, {kUnknownDim});
  return CheckDecodingAttrs(c);
}

// Each string is read twice, to count and to copy, so that threads can share both steps.
class Decoder {
 public:
  explicit Decoder(KernelSetup& s)
      : reader_(s, /*refuses_controls=*/false),
        count_(s.input(0).num_elements()),
        type_(s.output_type(0)),
        gives_offsets_(s.num_outputs() > 2) {
    s.ReserveScratch(count_ * sizeof(int64_t));
  }

  absl::Status operator()(KernelContext& c) const {
    int64_t* const starts = c.scratch<int64_t>();
    RUNNEL_RETURN_IF_ERROR(DecodeAll(c, starts, /*writes=*/false));
    int64_t total = 0;
    StoreIndex(0, type_, c.output(0), 0);
    for (const int64_t i : Watched(count_)) {
      total += std::exchange(starts[i], total);
      StoreIndex(total, type_, c.output(0), i + 1);
    }
    RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(total, type_));
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
    if (gives_offsets_) RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(2, {total}));
    return total == 0 ? absl::OkStatus() : DecodeAll(c, starts, /*writes=*/true);
  }

 private:
  // Unless it `writes` the outputs, this gives each string's count of characters in `starts`.
  absl::Status DecodeAll(const KernelContext& c, int64_t* starts, bool writes) const {
    const std::string* const texts = c.input<std::string>(0);
    const double nanoseconds = 5 + (count_ == 0 ? 0 : 0.5 * texts[count_ / 2].size());
    return FallibleParallelFor(c, count_, nanoseconds, [&](int64_t begin, int64_t end) {
      for (const int64_t i : Watched(begin, end, nanoseconds)) {
        const absl::string_view text = texts[i];
        int32_t* const to = writes ? c.output<int32_t>(1) + starts[i] : nullptr;
        int64_t* const offsets =
            writes && gives_offsets_ ? c.output<int64_t>(2) + starts[i] : nullptr;
        int64_t size = 0;
        if (reader_.IsPlain(text)) {
          size = std::ssize(text);
          if (to) WatchedCopy(text.data(), size, to);
          for (const int64_t at : Watched(offsets ? size : 0)) offsets[at] = at;
        } else {
          RUNNEL_RETURN_IF_ERROR(reader_.Read(text, i, [&](int32_t character, int64_t at) {
            if (to) to[size] = character;
            if (offsets) offsets[size] = at;
            ++size;
          }));
        }
        if (!writes) starts[i] = size;
      }
      return absl::OkStatus();
    });
  }

  Reader reader_;
  int64_t count_;
  DataType type_;
  bool gives_offsets_;
};

absl::Status TranscodeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckDecodingAttrs(c));
  return UnchangedShape(c);
}

absl::StatusOr<Kernel> Transcode(KernelSetup& s) {
  return [reader = Reader(s, /*refuses_controls=*/true), charset = CharsetOf(s, "output_encoding"),
          count = s.input(0).num_elements()](KernelContext& c) {
    const std::string* const texts = c.input<std::string>(0);
    const double nanoseconds = 10 + 2 * static_cast<double>(texts[count / 2].size());
    return FallibleParallelFor(c, count, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::string& result = c.output<std::string>()[i];
        if (charset == Charset::kUtf8 && texts[i].size() <= kMaxBlankBytes &&
            reader.IsPlain(texts[i])) {
          SetText(texts[i], result);
          continue;
        }
        Writer writer(charset, result);
        RUNNEL_RETURN_IF_ERROR(
            reader.Read(texts[i], i, [&](int32_t character, int64_t) { writer.Put(character); }));
        writer.Flush();
      }
      return absl::OkStatus();
    });
  };
}

absl::Status EncodeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckReplacement(c));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "input_values"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 1, "input_splits"));
  const int64_t splits = c.input(1).dim(0);
  if (splits == 0) return InvalidArgument("input_splits must not be empty");
  c.set_output(0, {splits == kUnknownDim ? kUnknownDim : splits - 1});
  return absl::OkStatus();
}

// As in TensorFlow, the 66 code points that Unicode keeps from being characters count as errors,
// unless errors are ignored.
bool IsCharacter(int32_t code) {
  if (code >= 0 && code < 0xd800) return true;
  return utf8proc_codepoint_valid(code) && (code < 0xfdd0 || code > 0xfdef) &&
         (code & 0xfffe) != 0xfffe;
}

absl::StatusOr<Kernel> Encode(KernelSetup& s) {
  return [count = s.input(0).dim(0), rows = s.output(0).dim(0), type = s.input_type(1),
          charset = CharsetOf(s, "output_encoding"), repair = Repair(s)](KernelContext& c) {
    const IntegerView splits(c.input(1), type);
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits(splits, rows + 1, count, "input_splits"));
    for (const int64_t row : Watched(rows)) {
      Writer writer(charset, c.output<std::string>()[row]);
      for (const int64_t i : Watched(splits[row], splits[row + 1], 8)) {
        const int32_t character = c.input<int32_t>(0)[i];
        if (repair.drops ? utf8proc_codepoint_valid(character) : IsCharacter(character)) {
          writer.Put(character);
        } else if (repair.refuses) {
          return InvalidArgument(character, " (element ", i, ") is not a Unicode character");
        } else if (!repair.drops) {
          writer.Put(repair.replacement);
        }
      }
      writer.Flush();
    }
    return absl::OkStatus();
  };
}

constexpr char kSplitsAttr[] = "Tsplits: {int32, int64} = DT_INT64";
constexpr char kOutputEncodingAttr[] = "output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}";

OpBuilder DefineUnicodeOp(OpRegistry& registry, absl::string_view name, bool reads_text) {
  OpBuilder op = registry.Define(name);
  op.Attr("errors: {'strict', 'replace', 'ignore'} = 'replace'")
      .Attr("replacement_char: int = 65533");
  if (reads_text) {
    op.Input("input: string")
        .Attr("input_encoding: string")
        .Attr("replace_control_characters: bool = false");
  }
  return op;
}

OpBuilder DefineDecoder(OpRegistry& registry, absl::string_view name) {
  OpBuilder op = DefineUnicodeOp(registry, name, true);
  op.Output("row_splits: Tsplits")
      .Output("char_values: int32")
      .Attr(kSplitsAttr)
      .Shape(DecodeShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return Decoder(s); });
  return op;
}

}  // namespace

void RegisterUnicodeOps(OpRegistry& registry) {
  DefineDecoder(registry, "UnicodeDecode")
      .Doc("Gives the code points of each string, as a ragged row.");
  DefineDecoder(registry, "UnicodeDecodeWithOffsets")
      .Doc("Gives what UnicodeDecode gives, and the byte at which each character starts.")
      .Output("char_to_byte_starts: int64");
  DefineUnicodeOp(registry, "UnicodeTranscode", true)
      .Doc("Converts each string to another encoding.")
      .Output("output: string")
      .Attr(kOutputEncodingAttr)
      .Shape(TranscodeShape)
      .Kernel(Transcode);
  DefineUnicodeOp(registry, "UnicodeEncode", false)
      .Doc("Makes a string from each ragged row of code points.")
      .Input("input_values: int32")
      .Input("input_splits: Tsplits")
      .Output("output: string")
      .Attr(kSplitsAttr)
      .Attr(kOutputEncodingAttr)
      .Shape(EncodeShape)
      .Kernel(Encode);
}

}  // namespace runnel::internal
