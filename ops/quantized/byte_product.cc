#include "runnel/ops/quantized/byte_product.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/simd/convolution/window_rows.h"

namespace runnel::internal {
namespace {

using simd::CeilDiv;

// The shape in which a row is `pixels` neighbours of the output.
simd::ConvolutionShape Together(simd::ConvolutionShape shape, size_t pixels) {
  if (shape.is_pointwise()) {
    const size_t rows = shape.output_pixels();
    shape = {.width = {rows, rows},
             .input_channels = shape.input_channels,
             .output_channels = shape.output_channels};
  }
  shape.width.filter += (pixels - 1) * shape.width.stride;
  shape.width.stride *= pixels;
  shape.width.output /= pixels;
  shape.output_channels *= pixels;
  return shape;
}

// The time for a row, in dot products. A tile of one vector waits for its broadcasts, rounding a
// vector takes as long as four dot products, and finding a run as three.
double RowCost(const simd::TileFamily& tiles, const simd::ConvolutionShape& shape) {
  const simd::DepthBlocks depth = simd::WindowRows::Depth(tiles, shape);
  const double vectors = CeilDiv(shape.output_channels, tiles.lanes);
  return 0.25 * depth.packed_depth() * std::max(vectors, 1.25) + 4 * vectors +
         3.0 * depth.depth() / depth.run() + (shape.output_channels < tiles.lanes ? 8 : 0);
}

size_t BestPixelsTogether(const simd::TileFamily& tiles, const simd::ConvolutionShape& shape) {
  if (shape.groups != 1 || shape.width.dilation != 1 || shape.width.stride > shape.width.filter) {
    return 1;
  }
  const size_t line = Together(shape, 1).width.output;
  size_t best = 1;
  double best_cost = RowCost(tiles, shape);
  for (size_t pixels = 2; pixels * shape.output_channels <= 2 * tiles.lanes; ++pixels) {
    if (line % pixels != 0) continue;
    const double cost = RowCost(tiles, Together(shape, pixels)) / pixels;
    if (cost >= best_cost) continue;
    best = pixels;
    best_cost = cost;
  }
  return best;
}

// A loop of a fixed length is vectorised.
void FlipTopBits(const int8_t* __restrict from, int64_t count, int8_t* __restrict to) {
  constexpr int64_t kBlock = 32;
  for (; count >= kBlock; count -= kBlock, from += kBlock, to += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) to[i] = static_cast<int8_t>(from[i] ^ -128);
  }
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int8_t>(from[i] ^ -128);
}

}  // namespace

SignedWeights::SignedWeights(const KernelSetup& s)
    : SignedWeights(s.constant(1)->data(), s.input(1).num_elements(), s.input_type(1) == DT_INT8) {}

SignedWeights::SignedWeights(const void* data, int64_t count, bool is_signed)
    : stored_(static_cast<const int8_t*>(data)) {
  if (is_signed) return;
  shifted_ = WatchedZeros<CountedVector<int8_t>>(count);
  for (const auto [at, size] : Pieces(count, kByteNanoseconds)) {
    FlipTopBits(stored_ + at, size, shifted_.data() + at);
  }
}

ByteProduct::ByteProduct(KernelSetup& s, const simd::ConvolutionShape& shape,
                         const FilterLayout& layout)
    : convolver_(shape),
      columns_(s, layout.repeats),
      padding_(static_cast<char>(s.attr("input_zero").Int())) {
  if (s.num_inputs() > ByteEpilogue::kResidual) s.AllowInPlace(ByteEpilogue::kResidual);
  // Only a rearranged filter holds the zero points.
  std::string key = convolver_.FilterKey(layout.transposed);
  if (!layout.taps.empty()) {
    absl::StrAppend(&key, ", taps ", absl::StrJoin(layout.taps, ","), ", zeros ",
                    absl::StrJoin(s.attr("weight_zeros").Ints(), ","));
  }
  filter_ = SharedWeights(s, key, {s.constant(1)}, shape.groups, convolver_.bytes_per_group(),
                          [&] { return Pack(s, layout); });
  s.DropInput(1);
}

CountedVector<int8_t> ByteProduct::Rearrange(const int8_t* weights,
                                             const FilterLayout& layout) const {
  const size_t inputs = convolver_.shape().input_channels,
               columns = convolver_.shape().output_channels;
  const size_t outputs = columns / layout.repeats;
  const size_t input_step = layout.transposed ? 1 : outputs;
  const size_t output_step = layout.transposed ? inputs : 1;
  CountedVector<int8_t> filter(convolver_.depth() * columns);
  int8_t* to = filter.data();
  for (const size_t row : Watched(static_cast<int64_t>(convolver_.depth()), 1.0 * columns)) {
    for (size_t repeat = 0; repeat < layout.repeats; ++repeat) {
      const int64_t tap = layout.taps[row / inputs * layout.repeats + repeat];
      const size_t first = tap * inputs * outputs + row % inputs * input_step;
      for (size_t j = 0; j < outputs; ++j) {
        *to++ = tap < 0 ? columns_.zero(j) : weights[first + j * output_step];
      }
    }
  }
  return filter;
}

ByteFilter ByteProduct::Pack(const KernelSetup& s, const FilterLayout& layout) const {
  const SignedWeights weights(s);
  if (layout.taps.empty()) return convolver_.Pack(weights.data(), layout.transposed);
  return convolver_.Pack(Rearrange(weights.data(), layout).data(), false);
}

void ByteProduct::operator()(const KernelContext& c, void* result) const {
  convolver_.Run(c, *filter_, padding_, columns_.requantization(),
                 columns_.Output(c, result, convolver_.shape().output_channels));
}

ByteProduct ConvolutionProduct(KernelSetup& s, simd::ConvolutionShape shape, bool transposed) {
  FilterLayout layout{.repeats = BestPixelsTogether(simd::ByteTiles(), shape),
                      .transposed = transposed};
  if (layout.repeats == 1) return ByteProduct(s, shape, layout);
  const simd::ConvolutionAxis own = shape.width;
  shape = Together(shape, layout.repeats);
  for (size_t tap = 0; tap < shape.taps(); ++tap) {
    for (size_t pixel = 0; pixel < layout.repeats; ++pixel) {
      const size_t x = tap % shape.width.filter - pixel * own.stride;
      layout.taps.push_back(x < own.filter ? tap / shape.width.filter * own.filter + x : -1);
    }
  }
  return ByteProduct(s, shape, layout);
}

}  // namespace runnel::internal
