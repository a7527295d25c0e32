#include "runnel/ops/compute/quantizing_layer.h"

#include <algorithm>
#include <cstring>

#include "runnel/base/interruption.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"
#include "runnel/simd/quantized/byte_tiles.h"
#include "runnel/simd/quantized/run_coding.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {
namespace {

// With fewer channels, finding a coding for each pixel costs more than a second pass over the
// image.
constexpr size_t kFewestChannelsByPixel = 96;
// Threads share an image by pieces of so many floats.
constexpr size_t kPiece = 4096;

// The packed weights, and all that follows the quantising of the input.
class ByteWeights {
 public:
  ByteWeights(KernelSetup& s, const simd::DepthBlocks& depth, bool transposed)
      : epilogue_(s.attrs()), columns_(s.output(0).dim(-1)) {
    const Tensor *const weights = s.constant(1), *const scale = epilogue_.ConstantScale(s);
    const simd::Panels panels(simd::ByteTiles(), columns_);
    const std::string key =
        Text("bytes for floats",
             Dims{static_cast<int64_t>(columns_), static_cast<int64_t>(depth.run()), transposed});
    const size_t bytes = simd::PackedMatrices::BytesEach(depth, panels) + 8 * columns_;
    packed_ = SharedWeights(s, key, {weights, scale}, 1, bytes, [&] {
      Packed packed{
          {1, depth, panels}, std::vector<int32_t>(columns_), std::vector(columns_, 1.0f)};
      packed.matrix.Pack(0, {weights->data(), transposed ? depth.depth() : columns_, transposed});
      simd::SumColumns(packed.matrix, 0, packed.sums.data());
      if (scale != nullptr) std::ranges::copy(scale->flat<float>(), packed.scales.begin());
      return packed;
    });
    s.DropInput(1);
    epilogue_.AllowInPlace(s);
  }

  size_t columns() const { return columns_; }
  const simd::TileFamily& tiles() const { return packed_->matrix.panels().tiles(); }
  const std::vector<float>& scales() const { return packed_->scales; }

  simd::ProductSplit Split(const KernelContext& c, size_t batch, size_t rows) const {
    return simd::ProductSplit(c.num_threads(), batch, rows, packed_->matrix.depth().depth(),
                              packed_->matrix.panels(), true, InterruptScope::IsWatching());
  }

  // The rows of `a` give the results from `first_row` on. `coding` describes `a`, and has the
  // scales.
  void Multiply(const KernelContext& c, const simd::RowSource& a, simd::Requantization coding,
                size_t first_row, const simd::ProductPart& part) const {
    simd::LayerOutput output =
        epilogue_.Output(c, simd::Element::kFloat, c.output(), columns_).From(first_row, 0);
    coding.column_sums = packed_->sums.data();
    coding.biases = static_cast<const float*>(std::exchange(output.bias, nullptr));
    simd::Multiply(a, packed_->matrix, 0, part, output, coding);
  }

 private:
  struct Packed {
    simd::PackedMatrices matrix;
    std::vector<int32_t> sums;
    std::vector<float> scales;
  };

  Epilogue epilogue_;
  size_t columns_;
  std::shared_ptr<const Packed> packed_;
};

absl::Status CheckWeights(const KernelSetup& s, size_t depth) {
  if (!Epilogue(s.attrs()).HasConstantWeights(s)) {
    return InvalidArgument("the weights and their scales must be constant");
  }
  if (depth >= 1 && depth <= simd::kMaxByteDepth) return absl::OkStatus();
  return InvalidArgument("a sum must have from 1 to ", simd::kMaxByteDepth, " terms, got ", depth);
}

Kernel ByRows(KernelSetup& s, bool transposed) {
  const size_t depth = s.input(0).dim(-1), rows = s.input(0).num_elements() / depth;
  const ByteWeights weights(s, {simd::ByteTiles(), 1, depth}, transposed);
  const bool quantizes = s.input_type(0) == DT_FLOAT;
  if (quantizes) s.ReserveScratch(AlignUp(rows * 8) + rows * depth);
  return [=](KernelContext& c) {
    const void* a = c.input(0);
    simd::Requantization coding{.a = {.is_signed = !quantizes}, .scales = weights.scales().data()};
    if (quantizes) {
      float* const scales = c.scratch<float>();
      int32_t* const zeros = c.scratch<int32_t>() + rows;
      uint8_t* const codes = c.scratch<uint8_t>() + AlignUp(rows * 8);
      c.ParallelFor(rows, simd::QuantizingNanoseconds(depth, 1), [&](size_t begin, size_t end) {
        simd::QuantizeRows(c.input<float>(0) + begin * depth, end - begin, depth,
                           codes + begin * depth, scales + begin, zeros + begin);
      });
      a = codes;
      coding.row_scales = scales;
      coding.row_zeros = zeros;
    }
    const simd::MatrixRows source(weights.tiles(), {a, depth});
    const simd::ProductSplit split = weights.Split(c, 1, rows);
    c.ParallelFor(split.count(), split.nanoseconds_each(), [&](size_t i, size_t end) {
      for (; i < end; ++i) weights.Multiply(c, source, coding, 0, split[i]);
    });
  };
}

class ByImages {
 public:
  ByImages(KernelSetup& s, const simd::ConvolutionShape& shape)
      : weights_(s, simd::WindowRows::Depth(simd::ByteTiles(), shape), false),
        one_(shape),
        images_(std::exchange(one_.batch, 1)),
        size_(s.input(0).num_elements() / images_),
        pieces_(simd::CeilDiv(size_, kPiece)),
        codes_at_(AlignUp(images_ * pieces_ * sizeof(simd::FloatRange))) {
    s.ReserveScratch(codes_at_ + images_ * size_);
  }

  void operator()(KernelContext& c) const {
    // The first range of each image ends up as that of the whole.
    simd::FloatRange* const ranges = c.scratch<simd::FloatRange>();
    uint8_t* const codes = c.scratch<uint8_t>() + codes_at_;
    ForEachPiece(c, [&](size_t index, size_t first, size_t count) {
      ranges[index] = simd::FloatRange::Of(c.input<float>(0) + first, count);
    });
    for (size_t i = 0; i < images_ * pieces_; i += pieces_) {
      for (size_t piece = 1; piece < pieces_; ++piece) ranges[i].Join(ranges[i + piece]);
    }
    const auto coding_of = [&](size_t image) {
      return simd::RunCoding::For(ranges[image * pieces_]);
    };
    ForEachPiece(c, [&](size_t index, size_t first, size_t count) {
      coding_of(index / pieces_).Quantize(c.input<float>(0) + first, count, codes + first);
    });
    const simd::ProductSplit split = weights_.Split(c, images_, one_.output_pixels());
    c.ParallelFor(images_ * split.count(), split.nanoseconds_each(), [&](size_t i, size_t end) {
      for (; i < end; ++i) {
        const size_t image = i / split.count();
        Convolve(c, image, codes + image * size_, coding_of(image), split[i % split.count()]);
      }
    });
  }

 private:
  // Calls body(index, first element, count).
  template <typename Body>
  void ForEachPiece(const KernelContext& c, const Body& body) const {
    const double nanoseconds = simd::QuantizingNanoseconds(std::min(size_, kPiece), 1) / 2;
    c.ParallelFor(images_ * pieces_, nanoseconds, [&](size_t i, size_t end) {
      for (; i < end; ++i) {
        const size_t start = i % pieces_ * kPiece;
        body(i, i / pieces_ * size_ + start, std::min(kPiece, size_ - start));
      }
    });
  }

  void Convolve(const KernelContext& c, size_t image, const uint8_t* codes, simd::RunCoding coding,
                const simd::ProductPart& part) const {
    constexpr size_t kPaddingBytes = simd::DepthBlocks::kMaxBytes;
    auto* const padding =
        static_cast<char*>(ThreadScratch(kPaddingBytes + weights_.columns() * sizeof(float)));
    std::memset(padding, coding.zero, kPaddingBytes);
    auto* const scales = reinterpret_cast<float*>(padding + kPaddingBytes);
    std::ranges::transform(weights_.scales(), scales, [&](float x) { return x * coding.scale; });
    const simd::WindowRows windows(weights_.tiles(), one_, codes, 0, padding);
    weights_.Multiply(c, windows, {.a = {false, coding.zero}, .scales = scales},
                      image * one_.output_pixels(), part);
  }

  ByteWeights weights_;
  simd::ConvolutionShape one_;  // With a batch of one image.
  size_t images_;
  size_t size_;    // Of an image.
  size_t pieces_;  // Of an image.
  size_t codes_at_;
};

}  // namespace

absl::StatusOr<Kernel> QuantizingProduct(KernelSetup& s, bool transposed) {
  RUNNEL_RETURN_IF_ERROR(CheckWeights(s, s.input(0).dim(-1)));
  return ByRows(s, transposed);
}

absl::StatusOr<Kernel> QuantizingConvolution(KernelSetup& s, const simd::ConvolutionShape& shape) {
  RUNNEL_RETURN_IF_ERROR(CheckWeights(s, shape.taps() * shape.input_channels));
  if (shape.is_pointwise() && shape.input_channels >= kFewestChannelsByPixel)
    return ByRows(s, false);
  return Kernel(ByImages(s, shape));
}

}  // namespace runnel::internal
