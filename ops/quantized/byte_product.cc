#include "runnel/ops/quantized/byte_product.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/interruption.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"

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

}  // namespace

SignedWeights::SignedWeights(const KernelSetup& s)
    : stored_(static_cast<const int8_t*>(s.constant(1)->data())) {
  if (s.input_type(1) == DT_INT8) return;
  shifted_.resize(s.input(1).num_elements());
  for (const int64_t i : Watched(std::ssize(shifted_), 1)) shifted_[i] = stored_[i] ^ -128;
}

ByteProduct::ByteProduct(KernelSetup& s, const simd::ConvolutionShape& shape,
                         const FilterLayout& layout)
    : tiles_(&simd::ByteTiles()),
      shape_(shape),
      columns_(s, layout.repeats),
      depth_(simd::WindowRows::Depth(*tiles_, shape)),
      panels_(*tiles_, shape.group_outputs()) {
  if (s.num_inputs() > ByteEpilogue::kResidual) s.AllowInPlace(ByteEpilogue::kResidual);
  if (!shape.is_pointwise()) {
    padding_.assign(simd::DepthBlocks::kMaxBytes, static_cast<char>(s.attr("input_zero").Int()));
    if (simd::PaddedWindows::Suits(shape)) small_image_.emplace(shape, depth_);
  }
  // Only a rearranged filter holds the zero points.
  std::string key = Text("bytes of ", shape.groups, " groups, run ", depth_.run(), " of ",
                         depth_.depth(), layout.transposed ? ", transposed" : "");
  if (!layout.taps.empty()) {
    absl::StrAppend(&key, ", taps ", absl::StrJoin(layout.taps, ","), ", zeros ",
                    absl::StrJoin(s.attr("weight_zeros").Ints(), ","));
  }
  const size_t bytes = simd::PackedMatrices::BytesEach(depth_, panels_) + 4 * panels_.columns();
  filter_ =
      SharedWeights(s, key, {s.constant(1)}, shape.groups, bytes, [&] { return Pack(s, layout); });
  s.DropInput(1);
}

CountedVector<int8_t> ByteProduct::Rearrange(const int8_t* weights,
                                             const FilterLayout& layout) const {
  const size_t inputs = shape_.input_channels, columns = shape_.output_channels;
  const size_t outputs = columns / layout.repeats;
  const size_t input_step = layout.transposed ? 1 : outputs;
  const size_t output_step = layout.transposed ? inputs : 1;
  CountedVector<int8_t> filter(depth_.depth() * columns);
  int8_t* to = filter.data();
  for (const size_t row : Watched(static_cast<int64_t>(depth_.depth()), 1.0 * columns)) {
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

ByteProduct::Filter ByteProduct::Pack(const KernelSetup& s, const FilterLayout& layout) const {
  const SignedWeights weights(s);
  simd::MatrixView matrix{weights.data(),
                          layout.transposed ? depth_.depth() : shape_.output_channels,
                          layout.transposed};
  CountedVector<int8_t> rearranged;
  if (!layout.taps.empty()) {
    rearranged = Rearrange(weights.data(), layout);
    matrix = {rearranged.data(), shape_.output_channels};
  }
  Filter filter{{shape_.groups, depth_, panels_}, std::vector<int32_t>(shape_.output_channels)};
  const double nanoseconds = 0.2 * depth_.packed_depth() * panels_.packed_width();
  for (const size_t group : Watched(static_cast<int64_t>(shape_.groups), nanoseconds)) {
    filter.packed.Pack(group, matrix);
    simd::SumColumns(filter.packed, group, &filter.column_sums[group * panels_.columns()]);
    matrix.data = simd::Advance(tiles_->operand, matrix.data, panels_.columns());
  }
  return filter;
}

void ByteProduct::operator()(const KernelContext& c, void* result) const {
  const simd::LayerOutput output = columns_.Output(c, result, shape_.output_channels);
  simd::Requantization requantization = columns_.requantization();
  requantization.column_sums = filter_->column_sums.data();
  const size_t groups = shape_.groups;
  const simd::ProductSplit split(c.num_threads(), groups, shape_.output_pixels(), depth_.depth(),
                                 panels_, true, InterruptScope::IsWatching());
  c.ParallelFor(groups * split.count(), split.nanoseconds_each(), [&](size_t i, size_t end) {
    for (; i < end; ++i) {
      const size_t group = i % groups, column = group * panels_.columns();
      const auto multiply = [&](const simd::RowSource& rows) {
        simd::Multiply(rows, filter_->packed, group, split[i / groups], output.From(0, column),
                       requantization.From(column));
      };
      if (padding_.empty()) {
        multiply(simd::MatrixRows(
            *tiles_, {c.input<char>(0) + group * shape_.group_inputs(), shape_.input_channels}));
      } else if (small_image_) {
        multiply(simd::PaddedWindows::Rows(*small_image_, c.input(0), padding_[0],
                                           ThreadScratch(small_image_->padded_bytes())));
      } else {
        multiply(simd::WindowRows(*tiles_, shape_, c.input(0), group, padding_.data()));
      }
    }
  });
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
