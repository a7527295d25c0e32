#include "runnel/ops/compute/reduction.h"

#include <algorithm>

#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

constexpr int64_t kTile = Reducer::kTile;
// A chunk takes a few microseconds, and is long enough that its totals add little memory traffic.
constexpr int64_t kChunkElements = 32768;
constexpr int64_t kMinChunkLength = 128;

constexpr double kNanosecondsPerByte = 0.025;

// Neighbouring dimensions that are all reduced, or all kept.
struct Group {
  int64_t size;
  bool reduced;
};

int64_t CountElements(absl::Span<const Group> groups) {
  int64_t count = 1;
  for (const Group& group : groups) count *= group.size;
  return count;
}

}  // namespace

Reduction::Reduction(ReductionKind kind, DataType type, const TensorShape& shape,
                     absl::Span<const int64_t> axes)
    : reducer_(Reducer::For(kind, type)) {
  Dims reduced(shape.rank());
  for (const int64_t axis : axes) reduced[axis < 0 ? axis + shape.rank() : axis] = true;

  absl::InlinedVector<Group, 6> groups;
  int64_t results = 1;
  for (int i = 0; i < shape.rank(); ++i) {
    (reduced[i] ? terms_ : results) *= shape.dim(i);
    if (shape.dim(i) == 1) continue;
    if (groups.empty() || groups.back().reduced != reduced[i])
      groups.push_back({1, reduced[i] != 0});
    groups.back().size *= shape.dim(i);
  }
  if (results == 0) return;
  if (terms_ <= 1) {
    AddPasses(results, terms_, 1);
    return;
  }
  // The largest group goes first, which leaves the fewest totals.
  const auto reduced_size = [](const Group& group) { return group.reduced ? group.size : 1; };
  while (true) {
    const auto group = std::ranges::max_element(groups, {}, reduced_size);
    if (reduced_size(*group) == 1) break;
    const absl::Span<const Group> all = groups;
    const size_t at = group - groups.begin();
    AddPasses(CountElements(all.first(at)), group->size, CountElements(all.subspan(at + 1)));
    group->size = 1;
  }
}

void Reduction::AddPasses(int64_t outer, int64_t length, int64_t inner) {
  const int64_t chunk_length = std::max(kMinChunkLength, kChunkElements / inner);
  do {
    if (!passes_.empty()) {
      Pass& previous = passes_.back();
      previous.scratch_offset = scratch_bytes_;
      scratch_bytes_ += previous.outer * previous.chunks * previous.inner * reducer_.total_bytes;
    }
    const int64_t chunks = std::max<int64_t>(1, simd::CeilDiv(length, chunk_length));
    passes_.push_back({.outer = outer,
                       .length = length,
                       .inner = inner,
                       .chunk_length = std::min(length, chunk_length),
                       .chunks = chunks,
                       .tiles = static_cast<int64_t>(simd::CeilDiv(inner, kTile)),
                       .reads_totals = !passes_.empty()});
    length = chunks;
  } while (length > 1);
}

void Reduction::Run(const KernelContext& c, const void* input, void* output, void* scratch) const {
  const auto* from = static_cast<const std::byte*>(input);
  for (const Pass& pass : passes_) {
    std::byte* to = &pass == &passes_.back()
                        ? static_cast<std::byte*>(output)
                        : static_cast<std::byte*>(scratch) + pass.scratch_offset;
    const double bytes = pass.chunk_length * std::min(pass.inner, kTile) * reducer_.element_bytes;
    c.ParallelFor(pass.outer * pass.chunks * pass.tiles, 2 + kNanosecondsPerByte * bytes,
                  [&](int64_t begin, int64_t end) {
                    if (pass.inner == 1 && pass.chunks == 1) {
                      FoldWholeRuns(pass, from, to, begin, end);
                    } else {
                      FoldBlocks(pass, from, to, begin, end);
                    }
                  });
    from = to;
  }
}

void Reduction::FoldWholeRuns(const Pass& pass, const std::byte* input, std::byte* output,
                              int64_t begin, int64_t end) const {
  const auto runs = pass.reads_totals ? reducer_.totals.runs : reducer_.elements.runs;
  const size_t run_bytes =
      pass.length * (pass.reads_totals ? reducer_.total_bytes : reducer_.element_bytes);
  if (&pass != &passes_.back()) {
    return runs(input + begin * run_bytes, output + begin * reducer_.total_bytes, end - begin,
                pass.length);
  }
  TotalsTile tile;
  for (; begin < end; begin += kTile) {
    const int64_t count = std::min(kTile, end - begin);
    runs(input + begin * run_bytes, tile.bytes, count, pass.length);
    reducer_.finish(tile.bytes, output + begin * reducer_.element_bytes, count, terms_);
  }
}

void Reduction::FoldBlocks(const Pass& pass, const std::byte* input, std::byte* output,
                           int64_t begin, int64_t end) const {
  const size_t input_bytes = pass.reads_totals ? reducer_.total_bytes : reducer_.element_bytes;
  for (int64_t unit = begin; unit < end; ++unit) {
    const int64_t output_row = unit / pass.tiles;
    const int64_t column = unit % pass.tiles * kTile;
    const int64_t row = output_row % pass.chunks * pass.chunk_length;
    const int64_t first = (output_row / pass.chunks * pass.length + row) * pass.inner + column;
    const Reducer::Block block{
        .data = input + first * input_bytes,
        .holds_totals = pass.reads_totals,
        .rows = static_cast<size_t>(std::min(pass.chunk_length, pass.length - row)),
        .width = static_cast<size_t>(std::min(kTile, pass.inner - column)),
        .stride = static_cast<size_t>(pass.inner)};
    const int64_t at = output_row * pass.inner + column;
    if (&pass != &passes_.back()) {
      reducer_.FoldColumns(block, output + at * reducer_.total_bytes);
    } else {
      TotalsTile tile;
      reducer_.FoldColumns(block, tile.bytes);
      reducer_.finish(tile.bytes, output + at * reducer_.element_bytes, block.width, terms_);
    }
  }
}

Kernel Reduction::ToKernel(KernelSetup& s) && {
  s.ReserveScratch(scratch_bytes_);
  return [reduction = std::move(*this)](KernelContext& c) {
    reduction.Run(c, c.input(0), c.output(), reduction.scratch_bytes_ > 0 ? c.scratch() : nullptr);
  };
}

}  // namespace runnel::internal
