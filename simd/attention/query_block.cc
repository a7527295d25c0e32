#include "runnel/simd/attention/query_block.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "runnel/simd/gemm/address_lists.h"
#include "runnel/simd/gemm/packing.h"

namespace runnel::internal::simd {

size_t QueryBlock::MostQueries(Element element) {
  const TileFamily& tiles = RealTiles(element);
  return tiles.panel_vectors * tiles.lanes;
}

size_t QueryBlock::ScratchBytes(Element element, size_t depth, size_t value_depth) {
  const size_t bytes = (depth + value_depth + kKeys + 2) * MostQueries(element) * SizeOf(element);
  return CeilDiv(bytes, TileFamily::kMaxVectorBytes) * TileFamily::kMaxVectorBytes;
}

QueryBlock::QueryBlock(Element element, const MatrixView& queries, size_t count, size_t depth,
                       size_t value_depth, double scale, void* scratch)
    : tiles_(RealTiles(element)),
      loops_(ScoreLoops::For(element)),
      count_(count),
      depth_(depth),
      value_depth_(value_depth) {
  const size_t width = CeilDiv(count, tiles_.lanes) * tiles_.lanes, bytes = SizeOf(element);
  const auto take = [&](size_t rows) {
    return std::exchange(scratch, Advance(element, scratch, rows * width));
  };
  queries_ = take(depth);
  scores_ = take(kKeys);
  softmax_ = {width, take(1), take(1), take(value_depth)};
  if (count < width) std::memset(queries_, 0, depth * width * bytes);
  if (queries.transposed) {
    for (size_t k = 0; k < depth; ++k) {
      std::memcpy(Advance(element, queries_, k * width),
                  Advance(element, queries.data, k * queries.stride), count * bytes);
    }
  } else {
    TransposeElements(bytes, queries.data, queries.stride, count, depth, queries_, width);
  }
  if (scale != 1) loops_.scale(queries_, scale, queries_, depth * width);
  std::memset(softmax_.sums, 0, width * bytes);
  ForFloating(element, [&]<typename T>() {
    std::fill_n(static_cast<T*>(softmax_.maxima), width, std::numeric_limits<T>::lowest());
  });
}

// c = a * panel, or c += that.
void QueryBlock::Multiply(const MatrixView& a, size_t rows, size_t depth, const void* panel,
                          void* c, bool adds) const {
  const Element element = tiles_.operand;
  const size_t row_step = a.transposed ? 1 : a.stride, last = width() - tiles_.lanes;
  const TileFamily::Multiply multiply =
      (a.transposed ? tiles_.multiply_strided : tiles_.multiply)[last / tiles_.lanes];
  const void* runs[kKeys];
  for (size_t part = 0, parts = CeilDiv(rows, kKeys); part < parts; ++part) {
    const IndexRange own = IndexRange{0, rows}.Part(part, parts);
    ListEvenly(static_cast<const char*>(Advance(element, a.data, own.begin * row_step)),
               row_step * SizeOf(element), own.size(), runs);
    void* const corner = Advance(element, c, own.begin * width());
    multiply({.runs = runs,
              .rows = own.size(),
              .taps = 1,
              .run = depth,
              .run_step = a.transposed ? std::max<size_t>(a.stride, 1) : 1,
              .panel = panel,
              .panel_stride = width(),
              .panel_last_vector = last,
              .last_vector = last,
              .addend = adds ? corner : nullptr,
              .addend_stride = width(),
              .c = corner,
              .c_stride = width(),
              .min = -INFINITY,
              .max = INFINITY});
  }
}

void* QueryBlock::Score(const MatrixView& keys, IndexRange rows) {
  const void* const first =
      Advance(tiles_.operand, keys.data, rows.begin * (keys.transposed ? 1 : keys.stride));
  Multiply({first, keys.stride, keys.transposed}, rows.size(), depth_, queries_, scores_, false);
  return scores_;
}

void QueryBlock::Weigh(size_t count) {
  loops_.weigh(scores_, count, softmax_, has_results_ ? value_depth_ : 0);
}

void QueryBlock::AddValues(const MatrixView& values, IndexRange rows) {
  const void* const first =
      Advance(tiles_.operand, values.data, rows.begin * (values.transposed ? 1 : values.stride));
  Multiply({first, values.stride, !values.transposed}, value_depth_, rows.size(), scores_,
           softmax_.results, std::exchange(has_results_, true));
}

double QueryBlock::LargestQuery() const {
  const auto [low, high] = loops_.range(queries_, 1, depth_ * width(), 0);
  return std::max(-low, high);
}

double QueryBlock::LeastMaximum() const {
  return ForFloating(tiles_.operand, [&]<typename T>() -> double {
    const T* const maxima = static_cast<const T*>(softmax_.maxima);
    return *std::min_element(maxima, maxima + count_);
  });
}

void QueryBlock::Finish(void* results, size_t stride) {
  loops_.normalize(softmax_, value_depth_);
  TransposeElements(SizeOf(tiles_.operand), softmax_.results, width(), value_depth_, count_,
                    results, stride);
}

}  // namespace runnel::internal::simd
