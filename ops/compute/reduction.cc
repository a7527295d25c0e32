#include "runnel/ops/compute/reduction.h"

#include <algorithm>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/cpu/index_range.h"

namespace runnel::internal {
namespace {

constexpr int64_t kTile = Reducer::kTile;
// A chunk takes a few microseconds, and is long enough that its totals add little memory traffic.
constexpr int64_t kChunkElements = 32768;
constexpr int64_t kMinChunkLength = 128;
// Enough small slabs to fill a vector with one element of each.
constexpr int64_t kManySlabs = 16;

// A fold only reads, and so has the cache's bandwidth to itself.
double NanosecondsPerByte() { return 0.5 / simd::Core().bytes_per_nanosecond; }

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
    : adds_pairs_(DataTypeIsComplex(type) &&
                  (kind == ReductionKind::kSum || kind == ReductionKind::kMean)),
      reducer_(Reducer::For(kind, adds_pairs_ ? PartType(type) : type)) {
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
  if (adds_pairs_) {
    if (groups.empty() || groups.back().reduced) groups.push_back({1, false});
    groups.back().size *= 2;
    results *= 2;
  }
  if (results == 0) return;
  if (terms_ <= 1) {
    AddPasses(adds_pairs_ ? results / 2 : results, terms_, adds_pairs_ ? 2 : 1);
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
  // A run is folded in one call, so it must fit one request to a source.
  const int64_t chunk_length =
      inner == 1 ? ElementSource::kMaxBytes / static_cast<int64_t>(reducer_.element_bytes)
                 : std::max(kMinChunkLength, kChunkElements / inner);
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
                       .tiles = static_cast<int64_t>(simd::CeilDiv(inner, kTile))});
    length = chunks;
  } while (length > 1);
}

void Reduction::Run(const KernelContext& c, const ElementSource& source, void* output,
                    void* scratch) const {
  // Every row then has an even length, so no request cuts a pair.
  const auto read_pairs = [&](int64_t first, int64_t count, void* buffer) {
    return source.read(first / 2, count / 2, buffer);
  };
  const ElementSource parts = {read_pairs, source.nanoseconds_each / 2};
  RunPasses(c, {.source = adds_pairs_ ? &parts : &source}, output, scratch);
}

void Reduction::RunPasses(const KernelContext& c, Reducer::Input input, void* output,
                          void* scratch) const {
  for (const Pass& pass : passes_) {
    std::byte* to = &pass == &passes_.back()
                        ? static_cast<std::byte*>(output)
                        : static_cast<std::byte*>(scratch) + pass.scratch_offset;
    const bool in_slabs = pass.inner == 1 || (pass.outer >= kManySlabs && pass.chunks == 1 &&
                                              reducer_.TakesSlabs(input, pass.length, pass.inner));
    const auto width = static_cast<double>(std::min(pass.inner, kTile));
    const double each = NanosecondsPerByte() * static_cast<double>(reducer_.BytesOf(input)) +
                        (input.source ? input.source->nanoseconds_each : 0);
    // Each total costs about as much as a few more elements, and each block a call.
    const double nanoseconds =
        each * static_cast<double>(pass.chunk_length + 4) * width + (in_slabs ? 0 : 8);
    c.ParallelFor(pass.outer * pass.chunks * pass.tiles, nanoseconds,
                  [&](int64_t begin, int64_t end) {
                    if (in_slabs) return FoldSlabs(pass, input, to, begin, end);
                    FoldBlocks(pass, input, to, begin, end);
                  });
    input = {.data = to, .holds_totals = true};
  }
}

template <typename Folder>
void Reduction::Produce(const Pass& pass, std::byte* output, int64_t at, int64_t count,
                        Folder fold) const {
  if (&pass != &passes_.back() || reducer_.totals_are_results)
    return fold(output + at * reducer_.total_bytes);
  TotalsTile tile;
  fold(tile.bytes);
  reducer_.Finish(tile.bytes, output + at * reducer_.element_bytes, count, terms_);
}

void Reduction::FoldSlabs(const Pass& pass, const Reducer::Input& input, std::byte* output,
                          int64_t begin, int64_t end) const {
  const int64_t most = pass.inner == 1 ? kTile : kTile / pass.inner / kManySlabs * kManySlabs;
  while (begin < end) {
    // Neighbouring chunks of one length go in one call. Only single columns are cut into chunks.
    int64_t first = begin * pass.length * pass.inner;
    int64_t length = pass.length;
    int64_t count = std::min(most, end - begin);
    if (pass.chunks > 1) {
      const int64_t done = begin % pass.chunks * pass.chunk_length;
      first = begin / pass.chunks * pass.length + done;
      length = std::min(pass.chunk_length, pass.length - done);
      count = std::min(count, (pass.length - done) / length);
    }
    const Reducer::Slabs slabs{static_cast<size_t>(count), static_cast<size_t>(length),
                               static_cast<size_t>(pass.inner)};
    Produce(pass, output, begin * pass.inner, count * pass.inner,
            [&](void* totals) { reducer_.FoldSlabs(input, first, slabs, totals); });
    begin += count;
  }
}

void Reduction::FoldBlocks(const Pass& pass, const Reducer::Input& input, std::byte* output,
                           int64_t begin, int64_t end) const {
  int64_t outer = begin / pass.tiles / pass.chunks;
  int64_t chunk = begin / pass.tiles % pass.chunks;
  int64_t column = begin % pass.tiles * kTile;
  for (; begin < end; ++begin) {
    const int64_t row = chunk * pass.chunk_length;
    const Reducer::Block block{
        .first = static_cast<size_t>((outer * pass.length + row) * pass.inner + column),
        .rows = static_cast<size_t>(std::min(pass.chunk_length, pass.length - row)),
        .width = static_cast<size_t>(std::min(kTile, pass.inner - column)),
        .stride = static_cast<size_t>(pass.inner)};
    Produce(pass, output, (outer * pass.chunks + chunk) * pass.inner + column, block.width,
            [&](void* totals) { reducer_.FoldColumns(input, block, totals); });
    if ((column += kTile) < pass.inner) continue;
    column = 0;
    if (++chunk < pass.chunks) continue;
    chunk = 0;
    ++outer;
  }
}

Kernel Reduction::ToKernel(KernelSetup& s) && {
  s.ReserveScratch(scratch_bytes_);
  return [reduction = std::move(*this)](KernelContext& c) {
    reduction.Run(c, c.input(0), c.output(), reduction.scratch_bytes_ > 0 ? c.scratch() : nullptr);
  };
}

}  // namespace runnel::internal
