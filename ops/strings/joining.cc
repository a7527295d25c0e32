// Joining strings.

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/row_splits.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/register.h"
#include "runnel/tensor/spare_texts.h"

namespace runnel::internal {
namespace {

// One piece, such as a separator, may be copied any number of times.
void Append(const std::string& piece, std::string& text) {
  AnnounceText(piece.size());
  text += piece;
}

// Sets the empty `text` to piece(0) up to piece(count - 1), with one allocation at most. `spares`
// may be null.
template <typename Piece>
[[gnu::always_inline]] inline void Join(int64_t count, Piece piece, absl::string_view separator,
                                        std::string& text, SpareTexts* spares = nullptr) {
  constexpr size_t kTooLong = SIZE_MAX / 4;  // For any machine. It keeps the sum from wrapping.
  if (count == 0) return;
  size_t size = piece(0).size();
  for (int64_t i = 1; i < count; ++i) {
    NoteStep(i);
    size = std::min(size + separator.size() + piece(i).size(), kTooLong);
  }
  if (size > kInlineTextBytes) AnnounceText(size);
  if (size <= kMaxBlankBytes) {
    const bool takes_spare =
        spares != nullptr && size > kInlineTextBytes && size <= SpareTexts::kCapacity;
    if (takes_spare) spares->Take(size, text);
    char* end = CopyText(piece(0), takes_spare ? text.data() : BlankText(size, text));
    for (int64_t i = 1; i < count; ++i) {
      NoteStep(i);
      end = CopyText(piece(i), CopyText(separator, end));
    }
    return;
  }
  text.reserve(size);
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) text.append(separator.data(), separator.size());
    text += piece(i);
    NoteWork(kStepNanoseconds + kByteNanoseconds * (separator.size() + piece(i).size()));
  }
}

absl::Status StringJoinShape(ShapeContext& c) {
  PartialShape shape;
  bool all_scalars = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.input(i).rank() == 0) continue;
    if (!shape.IsCompatibleWith(c.input(i))) {
      return InvalidArgument("the inputs must be scalars or have one shape, got ", shape, " and ",
                             c.input(i));
    }
    shape = MergeShapes(shape, c.input(i));
    all_scalars = false;
  }
  c.set_output(0, all_scalars ? PartialShape::Scalar() : shape);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> StringJoin(KernelSetup& s) {
  Dims steps;
  for (int i = 0; i < s.num_inputs(); ++i) steps.push_back(s.input(i).rank() > 0);
  return [steps, count = s.output(0).num_elements(),
          separator = s.attr("separator").String()](KernelContext& c) {
    struct Input {
      const std::string* texts;
      int64_t step;
    };
    absl::InlinedVector<Input, 8> inputs;
    for (int i = 0; i < std::ssize(steps); ++i)
      inputs.push_back({c.input<std::string>(i), steps[i]});
    c.ParallelFor(count, 15 + 3.0 * steps.size(), [&](int64_t begin, int64_t end) {
      const absl::Span<const Input> all = inputs;
      const absl::string_view between = separator;
      std::string* const output = c.output<std::string>();
      SpareTexts spares;
      const bool is_long = end - begin >= int64_t{SpareTexts::kWorthwhile};
      for (int64_t i = begin; i < end; ++i) {
        const auto piece = [all, i](int64_t k) -> const std::string& {
          return all[k].texts[i * all[k].step];
        };
        Join(std::ssize(all), piece, between, output[i], is_long ? &spares : nullptr);
      }
    });
  };
}

absl::Status ReduceJoinShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRankAtMost(c.input(1), 1, "reduction_indices"));
  const PartialShape& input = c.input(0);
  const bool keep_dims = c.attr("keep_dims").Bool();
  const std::optional<Dims> axes = c.input_ints(1);
  if (!axes || input.unknown_rank()) {
    if (keep_dims) c.set_output(0, PartialShape::OfRank(input.rank()));
    return absl::OkStatus();
  }
  std::bitset<kMaxRank> joined;
  for (const int64_t given : *axes) {
    RUNNEL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.rank()));
    if (joined[axis]) return InvalidArgument("axis ", axis, " is given twice in ", *axes);
    joined[axis] = true;
  }
  Dims sizes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!joined[axis] || keep_dims) sizes.push_back(joined[axis] ? 1 : input.dim(axis));
  }
  c.set_output(0, sizes);
  return absl::OkStatus();
}

// Some of a tensor's axes, fastest first, along which its elements are counted.
class AxisWalk {
 public:
  void Add(const TensorShape& shape, int axis) {
    sizes_.push_back(shape.dim(axis));
    strides_.push_back(shape.Count(axis + 1));
    count_ *= shape.dim(axis);
  }

  int64_t count() const { return count_; }
  int64_t Offset(int64_t i) const {
    if (sizes_.empty()) return 0;
    int64_t offset = 0;
    for (size_t axis = 0; axis + 1 < sizes_.size(); i /= sizes_[axis++]) {
      offset += i % sizes_[axis] * strides_[axis];
    }
    return offset + i * strides_.back();
  }

 private:
  Dims sizes_;
  Dims strides_;
  int64_t count_ = 1;
};

absl::StatusOr<Kernel> ReduceJoin(KernelSetup& s) {
  const TensorShape& shape = s.input(0);
  Dims axes = s.ints(1);
  AxisWalk joined;
  for (int64_t& axis : axes) {
    if (axis < 0) axis += shape.rank();
    joined.Add(shape, static_cast<int>(axis));
  }
  AxisWalk kept;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) == 0) kept.Add(shape, axis);
  }
  return [joined, kept, separator = s.attr("separator").String()](KernelContext& c) {
    c.ParallelFor(kept.count(), 20.0 * joined.count(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = kept.Offset(i);
        const auto piece = [&](int64_t j) -> const std::string& {
          return c.input<std::string>(0)[first + joined.Offset(j)];
        };
        Join(joined.count(), piece, separator, c.output<std::string>()[i]);
      }
    });
  };
}

absl::Status SegmentJoinShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "num_segments"));
  const std::optional<int64_t> segments = c.input_int(2);
  if (segments && *segments < 0) {
    return InvalidArgument("num_segments must not be negative, got ", *segments);
  }
  const PartialShape& ids = c.input(1);
  if (ids.unknown_rank()) return absl::OkStatus();
  if (!ids.IsCompatibleWith(c.input(0).Subshape(0, ids.rank()))) {
    return InvalidArgument("the shape of inputs, ", c.input(0),
                           ", must begin with that of segment_ids, ", ids);
  }
  c.set_output(0, Concatenate({segments.value_or(kUnknownDim)}, c.input(0).Subshape(ids.rank())));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> UnsortedSegmentJoin(KernelSetup& s) {
  return
      [rows = s.input(1).num_elements(), id_type = s.input_type(1), segments = s.output(0).dim(0),
       width = s.output(0).Count(1), separator = s.attr("separator").String()](KernelContext& c) {
        const IntegerView ids(c.input(1), id_type);
        for (const int64_t row : Watched(rows)) {
          if (ids[row] < 0 || ids[row] >= segments) {
            return InvalidArgument("segment_ids must be in [0, ", segments, "), got ", ids[row],
                                   " at position ", row);
          }
          for (const int64_t i : Watched(width, 20)) {
            std::string& joined = c.output<std::string>()[ids[row] * width + i];
            // As in TensorFlow, no separator follows an empty start.
            if (!joined.empty()) Append(separator, joined);
            Append(c.input<std::string>(0)[row * width + i], joined);
          }
        }
        return absl::OkStatus();
      };
}

// Padding makes text in proportion to the square of a width, whatever the input.
constexpr int64_t kMaxNGramWidth = 4096;

absl::Status StringNGramsShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "data"));
  RUNNEL_ASSIGN_OR_RETURN(const PartialShape splits, WithRank(c.input(1), 1, "data_splits"));
  for (const int64_t width : c.attr("ngram_widths").Ints()) {
    if (width >= 1 && width <= kMaxNGramWidth) continue;
    return InvalidArgument("ngram_widths must be in [1, ", kMaxNGramWidth, "], got ", width);
  }
  c.set_output(0, {kUnknownDim});
  c.set_output(1, splits);
  return absl::OkStatus();
}

class NGramMaker {
 public:
  explicit NGramMaker(const KernelSetup& s)
      : tokens_(s.input(0).dim(0)),
        rows_(s.input(1).dim(0) - 1),
        split_type_(s.input_type(1)),
        widths_(s.attr("ngram_widths").Ints()),
        padding_(std::min(s.attr("pad_width").Int(), kMaxNGramWidth)),
        keeps_short_rows_(s.attr("preserve_short_sequences").Bool()),
        separator_(s.attr("separator").String()),
        left_pad_(s.attr("left_pad").String()),
        right_pad_(s.attr("right_pad").String()) {}

  absl::Status operator()(KernelContext& c) const {
    const IntegerView splits(c.input(1), split_type_);
    if (rows_ < 0 && tokens_ == 0) return c.AllocateOutput(0, {0});
    RUNNEL_RETURN_IF_ERROR(CheckRowSplits(splits, rows_ + 1, tokens_, "data_splits"));
    int64_t total = 0;
    StoreIndex(0, split_type_, c.output(1), 0);
    for (int64_t row = 0; row < rows_; ++row) {
      // As in TensorFlow, padding alone makes n-grams only if some row has a token.
      if (tokens_ > 0) total += CountInRow(splits[row + 1] - splits[row]);
      NoteWork(2.0 * widths_.size());
      RUNNEL_RETURN_IF_ERROR(CheckSplitsHold(total, split_type_));
      StoreIndex(total, split_type_, c.output(1), row + 1);
    }
    RUNNEL_RETURN_IF_ERROR(c.AllocateOutput(0, {total}));
    if (total == 0) return absl::OkStatus();
    const IntegerView starts(c.output(1), split_type_);
    c.ParallelFor(rows_, 30.0 * total / rows_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        FillRow({c.input<std::string>(0) + splits[row],
                 static_cast<size_t>(splits[row + 1] - splits[row])},
                {c.output<std::string>(0) + starts[row],
                 static_cast<size_t>(starts[row + 1] - starts[row])});
      }
    });
    return absl::OkStatus();
  }

 private:
  int64_t PaddingFor(int64_t width) const {
    return padding_ < 0 ? width - 1 : std::min(padding_, width - 1);
  }
  int64_t CountOfWidth(int64_t tokens, int64_t width) const {
    return std::max<int64_t>(tokens + 2 * PaddingFor(width) - width + 1, 0);
  }
  int64_t CountInRow(int64_t tokens) const {
    int64_t count = 0;
    for (const int64_t width : widths_) count += CountOfWidth(tokens, width);
    return count == 0 && tokens > 0 && keeps_short_rows_ ? 1 : count;
  }

  void FillRow(absl::Span<const std::string> tokens, absl::Span<std::string> ngrams) const {
    const int64_t size = std::ssize(tokens);
    std::string* next = ngrams.begin();
    for (const int64_t width : widths_) {
      const int64_t first = -PaddingFor(width);
      const int64_t last = first + CountOfWidth(size, width);
      NoteWork(2);
      for (int64_t i = first; i < last; ++i) {
        JoinRun(tokens, i, i + width, *next++);
        NoteWork(10.0 * width);
      }
    }
    const int64_t padding = std::max<int64_t>(padding_, 0);
    if (next != ngrams.end()) JoinRun(tokens, -padding, size + padding, *next);
  }

  // Places before and after the tokens hold the pads.
  void JoinRun(absl::Span<const std::string> tokens, int64_t begin, int64_t end,
               std::string& ngram) const {
    const auto piece = [&](int64_t place) -> const std::string& {
      const int64_t i = begin + place;
      return i < 0 ? left_pad_ : i < std::ssize(tokens) ? tokens[i] : right_pad_;
    };
    Join(end - begin, piece, separator_, ngram);
  }

  int64_t tokens_;
  int64_t rows_;
  DataType split_type_;
  std::vector<int64_t> widths_;
  int64_t padding_;  // Negative for as much as each width allows.
  bool keeps_short_rows_;
  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
};

}  // namespace

void RegisterStringJoiningOps(OpRegistry& registry) {
  registry.Define("StringJoin")
      .Doc("Joins the inputs element by element. A scalar serves every element.")
      .Input("inputs: N * string")
      .Output("output: string")
      .Attr("N: int >= 0")
      .Attr("separator: string = ''")
      .Shape(StringJoinShape)
      .Kernel(StringJoin);
  registry.Define("ReduceJoin")
      .Doc("Joins strings along some axes, in the order in which the axes are given.")
      .Input("inputs: string")
      .Parameter("reduction_indices: int32")
      .Output("output: string")
      .Attr("keep_dims: bool = false")
      .Attr("separator: string = ''")
      .Shape(ReduceJoinShape)
      .Kernel(ReduceJoin);
  registry.Define("UnsortedSegmentJoin")
      .Doc("Joins the strings that have the same segment id, in order.")
      .Input("inputs: string")
      .Input("segment_ids: Tindices")
      .Parameter("num_segments: Tnumsegments")
      .Output("output: string")
      .Attr("separator: string = ''")
      .Attr("Tindices: {int32, int64}")
      .Attr("Tnumsegments: {int32, int64} = DT_INT32")
      .Shape(SegmentJoinShape)
      .Kernel(UnsortedSegmentJoin);
  registry.Define("StringNGrams")
      .Doc("Joins each run of neighbouring tokens in ragged rows, for each of several widths.")
      .Input("data: string")
      .Input("data_splits: Tsplits")
      .Output("ngrams: string")
      .Output("ngrams_splits: Tsplits")
      .Attr("separator: string")
      .Attr("ngram_widths: list(int) >= 0")
      .Attr("left_pad: string")
      .Attr("right_pad: string")
      .Attr("pad_width: int")
      .Attr("preserve_short_sequences: bool")
      .Attr("Tsplits: {int32, int64} = DT_INT64")
      .Shape(StringNGramsShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return NGramMaker(s); });
}

}  // namespace runnel::internal
