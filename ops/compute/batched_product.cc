#include "runnel/ops/compute/batched_product.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/compute/tile_table.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/gemm/gemv.h"
#include "runnel/simd/gemm/product_split.h"
#include "runnel/simd/gemm/runs.h"
#include "runnel/simd/gemm/tiny_products.h"

namespace runnel::internal {
namespace {

using simd::Advance;
using simd::CeilDiv;
using simd::IndexRange;
using simd::SizeOf;

// A dot product shorter than this spends most of its time adding up the lanes of a vector.
constexpr int64_t kShortestDot = 16;
// Fewer tiny matrices than this do not repay the setting up of their shuffles.
constexpr int64_t kFewestTinyMatrices = 8;
constexpr int64_t kFewestTinyRows = 32;
// Finding the operands of one product, packing it and starting its tiles.
constexpr double kTileCallNanoseconds = 80;

// Packing b block by block reads all of a once for each block. That costs more than packing b
// first, once a no longer fits the L2 cache and b has several blocks.
constexpr size_t kLargeOperandBytes = 512 << 10;
constexpr int64_t kFewestRowsToPackFirst = 192;
constexpr int64_t kFewestColumnsToPackFirst = 192;
// Packing reads from beyond the L2 cache, and writes.
double PackingNanosecondsPerByte() { return 3 / simd::Core().bytes_per_nanosecond; }

// Packing b costs about as much as multiplying it by two tiles, and saves a few percent of each.
// It saves less if b is one panel wide, and so lies densely already.
constexpr int64_t kMostRowsInPlace = 32;
constexpr int64_t kMostRowsInPlaceIfDense = 96;
// A transposed a is read with a cache line for each step, which is repeated for every panel.
constexpr size_t kMostPanelsInPlace = 2;
// So many rows of a panel that is read in place fit the L1 cache.
constexpr size_t kInPlaceDepth = 128;

// The depth is split in parts of at least this many steps and nanoseconds, whose results fit the L2
// cache together, and cost little to add up.
constexpr int64_t kShortestDepthPart = 1024;
constexpr double kShortestDepthPartNanoseconds = 5000;
constexpr int64_t kMaxDepthParts = 32;
constexpr int64_t kMaxDepthPartsBytes = 256 << 10;

// A matrix of one column is not transposed, whatever its strides.
simd::MatrixView View(const void* data, const MatrixLayout& layout, int64_t columns, size_t parts) {
  const bool transposed = layout.column_stride != 1 && columns > 1;
  return {data, (transposed ? layout.column_stride : layout.row_stride) * parts, transposed};
}

// Calls body(index, part) for each of the `parts` of each of `count` products.
template <typename Body>
void ForEachPart(const KernelContext& context, int64_t count, int64_t parts,
                 double nanoseconds_each, const Body& body) {
  context.ParallelFor(count * parts, nanoseconds_each, [&](int64_t begin, int64_t end) {
    int64_t index = begin / parts, part = begin % parts;
    for (; begin < end; ++begin) {
      body(index, part);
      if (++part < parts) continue;
      part = 0;
      ++index;
    }
  });
}

// The epilogue of some sums that lie along a row of the output, or else down its only column.
void FinishVector(const simd::LayerOutput& output, const void* scale, IndexRange range, bool row) {
  const simd::LayerOutput part = row ? output.From(0, range.begin) : output.From(range.begin, 0);
  if (!row) return part.Finish(part.data, 1, scale, range.size(), 1);
  part.Finish(part.data, 0, simd::AdvanceOptional(part.element, scale, range.begin), 1,
              range.size());
}

}  // namespace

BatchedProduct::BatchedProduct(DataType type, const ProductShape& shape)
    : BatchedProduct(*TilesFor(type), ElementOf(type), ElementOf(type), shape) {}

BatchedProduct::BatchedProduct(const simd::TileFamily& tiles, simd::Element a, simd::Element b,
                               const ProductShape& shape)
    : tiles_(&tiles),
      a_element_(a),
      b_element_(b),
      shape_(shape.Simplified()),
      count_(shape_.count()),
      flops_(2.0 * tiles_->parts * tiles_->parts * count_ * shape_.m * shape_.k * shape_.n),
      panels_(*tiles_, shape_.n * tiles_->parts),
      block_depth_(simd::DepthBlocks::MaxSize(*tiles_)),
      last_depth_(shape_.k),
      result_stride_(shape_.c.row_stride) {
  const bool long_sums = tiles_->is_uniform() && shape_.k >= kShortestDot;
  if (long_sums && shape_.n == 1 && shape_.b.row_stride == 1 && shape_.c.row_stride == 1) {
    method_ = Method::kMatrixTimesColumn;
  } else if (long_sums && shape_.m == 1 && shape_.a.column_stride == 1) {
    method_ = Method::kRowTimesMatrix;
  } else if (TryTiny()) {
    method_ = Method::kTiny;
  } else {
    PlanTiles();
  }
}

bool BatchedProduct::TryTiny() {
  constexpr int64_t kMaxSize = simd::TinyShape::kMaxSize;
  if (is_bfloat16() || shape_.k == 0 || shape_.k > kMaxSize || shape_.n > kMaxSize) return false;
  ProductShape s = shape_;
  if (s.m > kMaxSize) {
    // Many short rows, such as points that one matrix transforms, are a batch of single rows.
    if (!panels_.narrow() || s.m < kFewestTinyRows) return false;
    s.AppendAxis(std::exchange(s.m, 1), {s.a.row_stride, 0, s.c.row_stride});
  }
  if (s.batch.empty() || s.batch.back() < kFewestTinyMatrices) return false;
  const auto strides = [](const MatrixLayout& layout) {
    return simd::TinyShape::Strides(layout.batch_strides.back(), layout.row_stride,
                                    layout.column_stride);
  };
  auto tiny = std::make_shared<simd::TinyProducts>(
      *tiles_, simd::TinyShape(s.m, s.k, s.n, strides(s.a), strides(s.b), strides(s.c),
                               {s.a.conjugate, s.b.conjugate}));
  // Some strides leave few results to a vector.
  const double by_tiles =
      kTileCallNanoseconds +
      simd::ProductNanoseconds(*tiles_, shape_.m, s.k * tiles_->parts, panels_.packed_width());
  if (tiny->nanoseconds_each() * shape_.m / s.m > by_tiles) return false;
  tiny_ = std::move(tiny);
  shape_ = std::move(s);
  count_ = shape_.count();
  return true;
}

// It looks only at the shape, since the blocks of the depth decide the bits.
void BatchedProduct::PlanTiles() {
  if (!tiles_->is_uniform()) return;
  const simd::MatrixView b = ViewOfB(nullptr);
  reads_a_in_place_ = ViewOfA(nullptr).transposed && panels_.count() <= kMostPanelsInPlace;
  const bool is_dense = b.stride <= panels_.usual_width() + tiles_->lanes;
  reads_b_in_place_ = !has_constant_b_ && !b.transposed && !panels_.narrow() &&
                      shape_.m <= (is_dense ? kMostRowsInPlaceIfDense : kMostRowsInPlace);
  block_depth_ =
      reads_a_in_place_ || reads_b_in_place_ ? kInPlaceDepth : simd::DepthBlocks::MaxSize(*tiles_);
}

bool BatchedProduct::Pack(KernelSetup& setup, const Tensor& b, const Tensor* scale) {
  if (method_ == Method::kTiny || method_ == Method::kMatrixTimesColumn || shape_.k == 0) {
    return false;
  }
  // These hold also if there is no room to pack, so that the bits are the same.
  method_ = Method::kTiles;
  has_constant_b_ = true;
  PlanTiles();
  // Columns are padded to whole vectors, so narrow matrices grow many times over.
  const int64_t size = shape_.k * shape_.n, count = b.NumElements() / size;
  const simd::DepthBlocks blocks = BlocksOf(shape_.k);
  const size_t bytes = simd::PackedMatrices::BytesEach(blocks, panels_);
  if (!HasRoomFor(count * bytes)) return false;
  const std::string key =
      Text("matrices", Dims{shape_.k, shape_.n, shape_.b.row_stride, shape_.b.column_stride,
                            static_cast<int64_t>(blocks.count()), shape_.a.conjugate,
                            shape_.b.conjugate, is_bfloat16()});
  packed_ = SharedWeights(setup, key, {&b, scale}, count, bytes, [&] {
    simd::PackedMatrices packed(count, blocks, panels_);
    for (int64_t i = 0; i < count; ++i) {
      packed.Pack(i, ViewOfB(Advance(b_element_, b.data(), i * size * tiles_->parts)),
                  DataOrNull(scale));
    }
    return packed;
  });
  return true;
}

void BatchedProduct::ExpectPacked() {
  method_ = Method::kTiles;
  has_constant_b_ = b_comes_packed_ = true;
  reads_a_in_place_ = reads_b_in_place_ = false;
  block_depth_ = simd::DepthBlocks::MaxSize(*tiles_);
}

size_t BatchedProduct::PlanScratch() {
  if (count_ != 1 || has_constant_b_ || method_ == Method::kTiny) return 0;
  const size_t bytes = tiles_->parts * SizeOf(tiles_->output);
  SplitDepth();
  if (depth_parts_ > 1) return depth_parts_ * shape_.c.batch_strides[0] * bytes;
  packs_into_scratch_ = method_ == Method::kTiles && shape_.m >= kFewestRowsToPackFirst &&
                        shape_.n >= kFewestColumnsToPackFirst && !reads_b_in_place_ &&
                        shape_.m * shape_.k * bytes >= kLargeOperandBytes;
  return packs_into_scratch_ ? simd::PackedMatrices::BytesEach(BlocksOf(shape_.k), panels_) : 0;
}

// A small result gives threads too little to share, and each would read all of one operand. The
// number of parts depends only on the shape, so the thread count does not change the bits.
void BatchedProduct::SplitDepth() {
  if (tiles_->output != tiles_->sum || is_bfloat16()) return;
  const int64_t line = 64 / SizeOf(tiles_->sum);
  const int64_t size = CeilDiv(shape_.m * shape_.n, line) * line;
  const double nanoseconds = simd::ProductNanoseconds(*tiles_, shape_.m, shape_.k, shape_.n);
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(
      {shape_.k / kShortestDepthPart, kMaxDepthParts,
       static_cast<int64_t>(std::min(nanoseconds / kShortestDepthPartNanoseconds, 1e9)),
       kMaxDepthPartsBytes / size / static_cast<int64_t>(tiles_->parts * SizeOf(tiles_->sum))})));
  if (parts < 2) return;
  // Parts start on cache lines.
  const int64_t depth = CeilDiv(shape_.k, parts * line) * line;
  last_depth_ = shape_.k - (parts - 1) * depth;
  shape_.k = depth;
  shape_.c.row_stride = shape_.n;
  shape_.AppendAxis(parts, {depth * shape_.a.column_stride, depth * shape_.b.row_stride, size});
  count_ = depth_parts_ = parts;
}

simd::MatrixView BatchedProduct::ViewOfA(const void* a) const {
  simd::MatrixView view = View(a, shape_.a, shape_.k, tiles_->parts);
  view.is_float = a_element_ != tiles_->operand;
  return view;
}

simd::MatrixView BatchedProduct::ViewOfB(const void* b) const {
  simd::MatrixView view = View(b, shape_.b, shape_.n, tiles_->parts);
  view.conjugation = {shape_.a.conjugate, shape_.b.conjugate};
  view.is_float = b_element_ != tiles_->operand;
  return view;
}

// Field by field, since a copy of a whole struct that was just written waits for those stores.
inline BatchedProduct::Operands BatchedProduct::Shifted(
    const Operands& x, const ProductShape::Offsets& offsets) const {
  const size_t parts = tiles_->parts;
  const simd::LayerOutput& c = x.output;
  return {Advance(a_element_, x.a, offsets.a * parts),
          simd::AdvanceOptional(b_element_, x.b, offsets.b * parts),
          x.scale,
          {c.element, Advance(c.element, c.data, offsets.c * parts), c.stride, c.bias,
           simd::AdvanceOptional(c.residual_element(), c.residual, offsets.c * parts), c.activation,
           c.residual_is_bfloat16}};
}

void BatchedProduct::Run(const KernelContext& context, const void* a, const void* b,
                         const void* scale, const simd::LayerOutput& given, void* scratch) const {
  const Operands x{a,
                   b,
                   scale,
                   {given.element, given.data, result_stride_ * tiles_->parts, given.bias,
                    given.residual, given.activation, given.residual_is_bfloat16}};
  if (depth_parts_ == 1) return RunMethod(context, x, scratch);
  const simd::Element element = tiles_->sum;
  const size_t columns = panels_.columns(), size = shape_.c.batch_strides[0] * tiles_->parts;
  RunMethod(context, {a, b, nullptr, {element, scratch, columns}}, nullptr);
  simd::AddRuns(element, {Advance(element, scratch, size), size}, {scratch, 0}, depth_parts_ - 1,
                shape_.m * columns);
  x.output.Finish(scratch, columns, scale, shape_.m, columns);
}

void BatchedProduct::RunMethod(const KernelContext& context, const Operands& x,
                               void* scratch) const {
  if (method_ == Method::kTiles) return RunTiles(context, x, scratch);
  if (method_ == Method::kTiny) return RunTiny(context, x);
  RunVectors(context, x);
}

simd::PackedMatrices BatchedProduct::PackIntoScratch(const KernelContext& context,
                                                     const Operands& x, void* scratch) const {
  const simd::DepthBlocks blocks = BlocksOf(shape_.k);
  simd::PackedMatrices packed(blocks, panels_, scratch);
  const size_t panels = panels_.count();
  const double nanoseconds = PackingNanosecondsPerByte() * SizeOf(tiles_->packed) *
                             blocks[0].size() * panels_.usual_width();
  context.ParallelFor(blocks.count() * panels, nanoseconds, [&](size_t begin, size_t end) {
    while (begin < end) {
      const IndexRange part{begin % panels, std::min(panels, begin % panels + end - begin)};
      packed.PackPart(0, ViewOfB(x.b), x.scale, begin / panels, part);
      begin += part.size();
    }
  });
  return packed;
}

void BatchedProduct::RunTiles(const KernelContext& context, const Operands& first,
                              void* scratch) const {
  std::optional<simd::PackedMatrices> packed_now;
  if (packs_into_scratch_) packed_now.emplace(PackIntoScratch(context, first, scratch));
  if (b_comes_packed_) packed_now.emplace(BlocksOf(shape_.k), panels_, const_cast<void*>(first.b));
  const simd::PackedMatrices* const packed = packed_now ? &*packed_now : packed_.get();
  const simd::ProductSplit split(context.num_threads(), count_, shape_.m, shape_.k * tiles_->parts,
                                 panels_, packed != nullptr, InterruptScope::IsWatching());
  ForEachPart(
      context, count_, split.count(), split.nanoseconds_each(), [&](int64_t index, int64_t i) {
        const ProductShape::Offsets at = shape_.OffsetsOf(index);
        const Operands x = Shifted(first, at);
        const simd::MatrixRows rows(*tiles_, ViewOfA(x.a), reads_a_in_place_);
        const simd::ProductPart part = split[i];
        if (packed != nullptr) {
          return simd::Multiply(rows, *packed, at.b / (shape_.k * shape_.n), part, x.output);
        }
        const simd::DepthBlocks blocks = BlocksOf(DepthOf(index));
        if (reads_b_in_place_ && x.scale == nullptr) {
          simd::MultiplyInPlace(rows, ViewOfB(x.b), blocks, panels_, part, x.output);
        } else {
          simd::Multiply(rows, ViewOfB(x.b), x.scale, blocks, panels_, part, x.output);
        }
      });
}

void BatchedProduct::RunVectors(const KernelContext& context, const Operands& first) const {
  const bool row = method_ == Method::kRowTimesMatrix;
  const size_t length = row ? shape_.n : shape_.m;
  const simd::Element element = tiles_->operand;
  simd::MatrixView matrix = row ? ViewOfB(nullptr) : ViewOfA(nullptr);
  matrix.transposed = matrix.transposed == row;
  // Sums of rows need whole cache lines, and enough in a row for the hardware to prefetch.
  const size_t unit = matrix.transposed ? 4 : 512 / SizeOf(element);
  const double nanoseconds = simd::ProductNanoseconds(*tiles_, 1, shape_.k, length);
  const int64_t parts = std::min(CeilDiv(length, unit),
                                 simd::VectorParts(context.num_threads(), count_, nanoseconds));
  ForEachPart(context, count_, parts, nanoseconds / parts, [&](int64_t index, int64_t part) {
    const Operands x = Shifted(first, shape_.OffsetsOf(index));
    const IndexRange range = IndexRange{0, length}.Part(part, parts, unit);
    simd::MultiplyVector(element, row ? x.a : x.b,
                         {row ? x.b : x.a, matrix.stride, matrix.transposed}, DepthOf(index), range,
                         x.output.data);
    if (x.has_epilogue()) FinishVector(x.output, x.scale, range, row);
  });
}

void BatchedProduct::RunTiny(const KernelContext& context, const Operands& first) const {
  // The matrices of a unit stay in the caches for the epilogue.
  const int64_t unit = tiny_->block_size(), length = shape_.batch.back();
  const double nanoseconds = std::min(unit, length) * tiny_->nanoseconds_each();
  ForEachPart(context, count_ / length, CeilDiv(length, unit), nanoseconds,
              [&](int64_t index, int64_t part) {
                const int64_t start = part * unit, count = std::min(unit, length - start);
                const Operands x = Shifted(first, shape_.OffsetsOf(index * length + start));
                tiny_->Run(x.a, x.b, x.output.data, count);
                // The same row of each matrix.
                for (int64_t row = 0; row < shape_.m && x.has_epilogue(); ++row) {
                  simd::LayerOutput rows = x.output.From(row, 0);
                  rows.stride = shape_.c.batch_strides.back();
                  rows.Finish(rows.data, rows.stride, x.scale, count, shape_.n);
                }
              });
}

}  // namespace runnel::internal
