#include "runnel/ops/quantized/byte_convolver.h"

#include <cstring>

#include "runnel/base/errors.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/interruption.h"
#include "runnel/ops/convolution/watched_rows.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {

ByteConvolver::ByteConvolver(const simd::ConvolutionShape& shape, bool image_is_transposed)
    : tiles_(&simd::ByteTiles()),
      shape_(shape),
      image_is_transposed_(image_is_transposed),
      depth_(simd::WindowRows::Depth(*tiles_, shape)),
      panels_(*tiles_, shape.group_outputs()) {
  if (!shape.is_pointwise() && simd::PaddedWindows::Suits(shape)) {
    small_image_.emplace(shape, depth_);
  }
}

ByteFilter ByteConvolver::Pack(const int8_t* weights, bool transposed) const {
  simd::MatrixView matrix{weights, transposed ? depth() : shape_.output_channels, transposed};
  ByteFilter filter{{shape_.groups, depth_, panels_}, std::vector<int32_t>(shape_.output_channels)};
  const double nanoseconds = 0.2 * depth_.packed_depth() * panels_.packed_width();
  for (const size_t group : Watched(static_cast<int64_t>(shape_.groups), nanoseconds)) {
    filter.packed.Pack(group, matrix);
    simd::SumColumns(filter.packed, group, &filter.column_sums[group * panels_.columns()]);
    matrix.data = simd::Advance(tiles_->operand, matrix.data, panels_.columns());
  }
  return filter;
}

size_t ByteConvolver::bytes_per_group() const {
  return simd::PackedMatrices::BytesEach(depth_, panels_) + 4 * panels_.columns();
}

std::string ByteConvolver::FilterKey(bool transposed) const {
  return Text("bytes of ", shape_.groups, " groups, run ", depth_.run(), " of ", depth(),
              transposed ? ", transposed" : "");
}

void ByteConvolver::Run(const KernelContext& c, const ByteFilter& filter, char padding,
                        simd::Requantization requantization,
                        const simd::LayerOutput& output) const {
  requantization.column_sums = filter.column_sums.data();
  const bool is_pointwise = shape_.is_pointwise();
  char border[simd::DepthBlocks::kMaxBytes];
  if (!is_pointwise && !small_image_) std::memset(border, padding, sizeof(border));
  const size_t groups = shape_.groups, pixels = shape_.output_pixels();
  const simd::ProductSplit split(c.num_threads(), groups, pixels, depth(), panels_, true,
                                 InterruptScope::IsWatching());
  c.ParallelFor(groups * split.count(), split.nanoseconds_each(), [&](size_t i, size_t end) {
    for (; i < end; ++i) {
      const size_t group = i % groups, column = group * panels_.columns();
      const auto multiply = [&](const simd::RowSource& rows) {
        const WatchedRows watched(rows);
        simd::Multiply(watched.ForDepth(depth()), filter.packed, group, split[i / groups],
                       output.From(0, column), requantization.From(column));
      };
      if (is_pointwise) {
        multiply(simd::MatrixRows(*tiles_, {c.input<char>(0) + group * shape_.group_inputs(),
                                            image_is_transposed_ ? pixels : shape_.input_channels,
                                            image_is_transposed_}));
      } else if (small_image_) {
        multiply(simd::PaddedWindows::Rows(*small_image_, c.input(0), padding,
                                           ThreadScratch(small_image_->padded_bytes())));
      } else {
        multiply(simd::WindowRows(*tiles_, shape_, c.input(0), group, border));
      }
    }
  });
}

}  // namespace runnel::internal
