// Cutting strings into tokens.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/byte_set.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

absl::Status SplitShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "input"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "the separator"));
  c.set_output(0, {kUnknownDim, 2});
  c.set_output(1, {kUnknownDim});
  c.set_output(2, {2});
  return absl::OkStatus();
}

// Gives a sparse matrix whose rows are the tokens with which split(text, take) calls `take`. Each
// string is split twice, to count and to copy, so that threads can share both steps. The scratch
// memory holds an integer for each row.
template <typename Split>
absl::Status GiveTokens(KernelContext& c, int64_t rows, Split split) {
  constexpr double kRowNanoseconds = 5, kScanNanoseconds = 0.4, kTokenNanoseconds = 6;
  const std::string* const texts = c.input<std::string>(0);
  const double scan = kRowNanoseconds + (rows == 0 ? 0 : kScanNanoseconds * texts[rows / 2].size());
  int64_t* const starts = c.scratch<int64_t>();
  c.ParallelFor(rows, scan, [&](int64_t begin, int64_t end) {
    for (const int64_t row : Watched(begin, end, scan)) {
      int64_t count = 0;
      split(texts[row], [&](absl::string_view) { ++count; });
      starts[row] = count;
      NoteText(texts[row], kScanNanoseconds);
    }
  });
  int64_t total = 0, widest = 0;
  for (const int64_t row : Watched(rows)) {
    widest = std::max(widest, starts[row]);
    total += std::exchange(starts[row], total);
  }
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {total, 2}));
  RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(1, {total}));
  c.output<int64_t>(2)[0] = rows;
  c.output<int64_t>(2)[1] = widest;
  const double copy = scan + kTokenNanoseconds * total / std::max<int64_t>(rows, 1);
  c.ParallelFor(rows, copy, [&](int64_t begin, int64_t end) {
    for (const int64_t row : Watched(begin, end, copy)) {
      int64_t* const indices = c.output<int64_t>(0) + 2 * starts[row];
      std::string* const values = c.output<std::string>(1) + starts[row];
      split(texts[row], [=, column = int64_t{0}](absl::string_view token) mutable {
        indices[2 * column] = row;
        indices[2 * column + 1] = column;
        SetText(token, values[column++]);
      });
      NoteText(texts[row], kScanNanoseconds);
    }
  });
  return absl::OkStatus();
}

template <typename Take>
[[gnu::flatten]] void SplitAtBytes(absl::string_view text, const ByteSet& delimiters,
                                   bool skip_empty, Take take) {
  size_t start = 0;
  const auto cut = [&](size_t end) {
    if (end > start || !skip_empty) take({text.data() + start, end - start});
    start = end + 1;
  };
  delimiters.ForEachIn(text, cut);
  cut(text.size());
}

absl::StatusOr<Kernel> StringSplit(KernelSetup& s) {
  s.ReserveScratch(s.input(0).dim(0) * sizeof(int64_t));
  return [rows = s.input(0).dim(0), skip_empty = s.attr("skip_empty").Bool()](KernelContext& c) {
    const std::string& bytes = *c.input<std::string>(1);
    const ByteSet delimiters(bytes);
    return GiveTokens(c, rows, [&](absl::string_view text, auto take) {
      if (!bytes.empty() && !text.empty()) return SplitAtBytes(text, delimiters, skip_empty, take);
      for (const int64_t i : Watched(text.size(), 10)) take({text.data() + i, 1});
    });
  };
}

using TokenTaker = absl::FunctionRef<void(absl::string_view)>;

// These two make at most `cuts` cuts, and the rest is then the last token.
void SplitAtWhiteSpace(absl::string_view text, uint64_t cuts, TokenTaker take) {
  if (cuts > 0) text = absl::StripLeadingAsciiWhitespace(text);
  for (; cuts > 0; --cuts) {
    NoteStep(cuts);
    if (text.empty()) return;
    const size_t size = std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
    take(text.substr(0, size));
    text = absl::StripLeadingAsciiWhitespace(text.substr(size));
  }
  take(text);
}

void SplitAtSeparator(absl::string_view text, absl::string_view separator, uint64_t cuts,
                      TokenTaker take) {
  for (; cuts > 0; --cuts) {
    NoteStep(cuts);
    // Unlike string_view::find, this takes linear time however long the separator is.
    const void* found = memmem(text.data(), text.size(), separator.data(), separator.size());
    if (found == nullptr) break;
    const size_t size = static_cast<const char*>(found) - text.data();
    take(text.substr(0, size));
    text.remove_prefix(size + separator.size());
  }
  take(text);
}

absl::StatusOr<Kernel> StringSplitV2(KernelSetup& s) {
  const auto cuts = static_cast<uint64_t>(s.attr("maxsplit").Int());  // Negative is no limit.
  s.ReserveScratch(s.input(0).dim(0) * sizeof(int64_t));
  return [rows = s.input(0).dim(0), cuts](KernelContext& c) {
    const std::string& separator = *c.input<std::string>(1);
    const bool at_spaces = separator.empty();
    const ByteSet delimiters(at_spaces ? " \t\n\v\f\r" : absl::string_view(separator.data(), 1));
    return GiveTokens(c, rows, [&](absl::string_view text, auto take) {
      if (separator.size() <= 1 && cuts > text.size()) {
        return SplitAtBytes(text, delimiters, at_spaces, take);
      }
      at_spaces ? SplitAtWhiteSpace(text, cuts, std::ref(take))
                : SplitAtSeparator(text, separator, cuts, std::ref(take));
    });
  };
}

OpBuilder DefineSplit(OpRegistry& registry, absl::string_view name, absl::string_view separator) {
  OpBuilder op = registry.Define(name);
  op.Input("input: string")
      .Input(separator)
      .Output("indices: int64")
      .Output("values: string")
      .Output("shape: int64")
      .Shape(SplitShape);
  return op;
}

}  // namespace

void RegisterStringSplittingOps(OpRegistry& registry) {
  DefineSplit(registry, "StringSplit", "delimiter: string")
      .Doc("Cuts strings at any byte of delimiter, or into bytes if it is empty: a sparse matrix.")
      .Attr("skip_empty: bool = true")
      .Kernel(StringSplit);
  DefineSplit(registry, "StringSplitV2", "sep: string")
      .Doc("Cuts strings at sep, or at runs of white space if it is empty: a sparse matrix.")
      .Attr("maxsplit: int = -1")
      .Kernel(StringSplitV2);
}

}  // namespace runnel::internal
