#include "runnel/base/interruption.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/convolution/watched_rows.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/dot_products.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

class WindowProduct {
 public:
  WindowProduct(KernelSetup& s, const simd::ConvolutionShape& shape)
      : tiles_(&TilesOf(s, shape.group_outputs())),
        image_element_(ElementOf(s.input_type(0))),
        filter_element_(ElementOf(s.input_type(1))),
        output_element_(ElementOf(s.output_type(0))),
        shape_(shape),
        epilogue_(s.attrs()),
        pointwise_(shape.is_pointwise()),
        depth_(simd::WindowRows::Depth(*tiles_, shape)),
        panels_(*tiles_, shape.group_outputs()) {
    epilogue_.AllowInPlace(s);
    if (!epilogue_.HasConstantWeights(s)) return;
    const Tensor* filter = s.constant(1);
    const Tensor* scale = epilogue_.ConstantScale(s);
    const std::string key = Text("filter of ", shape.groups, " groups, run ", depth_.run(),
                                 ", element ", static_cast<int>(tiles_->packed));
    const size_t bytes = simd::PackedMatrices::BytesEach(depth_, panels_);
    packed_ = SharedWeights(s, key, {filter, scale}, shape.groups, bytes, [&] {
      simd::PackedMatrices packed(shape.groups, depth_, panels_);
      for (size_t group = 0; group < shape.groups; ++group) {
        packed.Pack(group, GroupFilter(DataOrNull(filter), group),
                    GroupScale(DataOrNull(scale), group));
      }
      return packed;
    });
    s.DropInput(1);
  }

  void operator()(const KernelContext& c, const void* image, void* result, void*) const {
    const simd::LayerOutput output =
        epilogue_.Output(c, output_element_, result, shape_.output_channels);
    const simd::ProductSplit split(c.num_threads(), shape_.groups, shape_.output_pixels(),
                                   depth_.depth(), panels_, packed_ != nullptr,
                                   InterruptScope::IsWatching());
    const size_t groups = shape_.groups;
    c.ParallelFor(groups * split.count(), split.nanoseconds_each(),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      RunPart(c, image, i % groups, split[i / groups], output);
                    }
                  });
  }

  // Packing the filter for each band would take too long.
  bool has_bands() const { return packed_ != nullptr; }
  void RunBand(const KernelContext& c, simd::IndexRange lines) const {
    const size_t width = shape_.width.output;
    const simd::LayerOutput output =
        epilogue_.Output(c, output_element_, c.output(), shape_.output_channels);
    for (size_t group = 0; group < shape_.groups; ++group) {
      RunPart(c, c.input(0), group,
              {{lines.begin * width, lines.end * width}, {0, panels_.count()}}, output);
    }
  }

 private:
  simd::MatrixView GroupFilter(const void* filter, size_t group) const {
    return {.data = simd::Advance(filter_element_, filter, group * panels_.columns()),
            .stride = shape_.output_channels,
            .is_float = filter_element_ != tiles_->operand};
  }
  const void* GroupScale(const void* scale, size_t group) const {
    return simd::AdvanceOptional(tiles_->sum, scale, group * panels_.columns());
  }

  void RunPart(const KernelContext& c, const void* image, size_t group,
               const simd::ProductPart& part, const simd::LayerOutput& whole) const {
    const simd::MatrixRows pixels(
        *tiles_, {.data = simd::Advance(image_element_, image, group * shape_.group_inputs()),
                  .stride = shape_.input_channels,
                  .is_float = image_element_ != tiles_->operand});
    const simd::WindowRows windows(*tiles_, shape_, image, group);
    const simd::RowSource& plain =
        pointwise_ ? static_cast<const simd::RowSource&>(pixels) : windows;
    const WatchedRows watched(plain);
    const simd::RowSource& rows = watched.ForDepth(depth_.depth());
    const simd::LayerOutput output = whole.From(0, group * panels_.columns());
    if (packed_ != nullptr) return simd::Multiply(rows, *packed_, group, part, output);
    simd::Multiply(rows, GroupFilter(c.input(1), group), GroupScale(epilogue_.Scale(c), group),
                   depth_, panels_, part, output);
  }

  const simd::TileFamily* tiles_;
  simd::Element image_element_;
  simd::Element filter_element_;
  simd::Element output_element_;
  simd::ConvolutionShape shape_;
  Epilogue epilogue_;
  bool pointwise_;
  simd::DepthBlocks depth_;
  simd::Panels panels_;
  std::shared_ptr<const simd::PackedMatrices> packed_;
};

// The columns of a matrix one after another, each times its scale.
template <typename T>
void CopyColumns(const void* matrix, const void* scale, size_t rows, size_t columns, void* to) {
  for (size_t j = 0; j < columns; ++j) {
    const T factor = scale == nullptr ? 1 : static_cast<const T*>(scale)[j];
    for (size_t k = 0; k < rows; ++k) {
      static_cast<T*>(to)[j * rows + k] = static_cast<const T*>(matrix)[k * columns + j] * factor;
    }
  }
}

// For one group and a constant filter.
Convolver DotConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const Epilogue epilogue(s.attrs());
  epilogue.AllowInPlace(s);
  const simd::TileFamily* const tiles = &TilesOf(s);
  const simd::DepthBlocks depth = simd::WindowRows::Depth(*tiles, shape);
  const size_t channels = shape.output_channels;
  const size_t count = depth.depth() * channels, bytes = simd::SizeOf(tiles->operand);
  const Tensor* scale = epilogue.ConstantScale(s);
  const auto copy = simd::ForFloating(tiles->operand, []<typename T>() { return &CopyColumns<T>; });
  const auto columns =
      SharedWeights(s, "filter by columns", {s.constant(1), scale}, count, bytes, [&] {
        simd::AlignedArray result(count, bytes);
        copy(s.constant(1)->data(), DataOrNull(scale), depth.depth(), channels, result.data());
        return result;
      });
  s.DropInput(1);
  // Adding up the lanes of a sum takes about as long as eight vectors of multiply-adds.
  const double nanoseconds =
      channels * (depth.depth() + 8.0 * tiles->lanes) / tiles->multiply_adds_per_nanosecond();
  const auto multiply = [=](const KernelContext& c, const void* image, simd::IndexRange pixels,
                            void* result) {
    simd::MultiplyByDots(simd::WindowRows(*tiles, shape, image, 0), columns->data(), depth,
                         channels, pixels, epilogue.Output(c, tiles->output, result, channels),
                         ThreadScratch(simd::kDotScratchBytes));
  };
  Convolver convolver{[=, pixels = shape.output_pixels()](const KernelContext& c, const void* image,
                                                          void* result, void*) {
    c.ParallelFor(pixels, nanoseconds,
                  [&](size_t begin, size_t end) { multiply(c, image, {begin, end}, result); });
  }};
  convolver.bands.compute = [=, width = shape.width.output](const KernelContext& c,
                                                            simd::IndexRange lines) {
    multiply(c, c.input(0), {lines.begin * width, lines.end * width}, c.output());
  };
  return convolver;
}

}  // namespace

Convolver ProductConvolver(KernelSetup& s, const simd::ConvolutionShape& shape) {
  const simd::TileFamily& tiles = TilesOf(s, shape.group_outputs());
  if (tiles.is_uniform() && shape.groups == 1 && Epilogue(s.attrs()).HasConstantWeights(s) &&
      simd::PrefersDots(tiles, simd::WindowRows::Depth(tiles, shape), shape.output_channels)) {
    return DotConvolver(s, shape);
  }
  const WindowProduct product(s, shape);
  Convolver convolver{product};
  if (product.has_bands())
    convolver.bands.compute = std::bind_front(&WindowProduct::RunBand, product);
  return convolver;
}

}  // namespace runnel::internal
