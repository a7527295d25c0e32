#include "runnel/executor/passes/layer_size.h"

#include <algorithm>

#include "runnel/ops/convolution/convolver.h"
#include "runnel/ops/convolution/geometry.h"
#include "runnel/simd/convolution/thin.h"
#include "runnel/simd/convolution/window_rows.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

// Finding the operands of one product, and starting its tiles.
constexpr double kProductCallNanoseconds = 60;
// As measured on Zen 5: for a row, for each of its runs, and for a vector of integer sums.
constexpr double kRowNanoseconds = 0.8;
constexpr double kRunNanoseconds = 0.3;
constexpr double kScalingNanoseconds = 2.1;
// A thin layer's own estimate leaves out most of its shuffles.
constexpr double kThinSlowness = 1.6;

}  // namespace

std::optional<LayerSize> LayerSize::Of(const Layer& layer, const PartialShape& output) {
  const PartialShape &input = layer.input.shape(), &weights = layer.weights.shape();
  if (layer.type() != DT_FLOAT || input.num_elements() <= 0 || weights.num_elements() <= 0 ||
      output.num_elements() <= 0) {
    return std::nullopt;
  }
  if (layer.is_product()) {
    const std::vector<int64_t>& axes = layer.attrs["a_axes"].Ints();
    if (layer.attrs["transpose_a"].Bool() || (!axes.empty() && axes.back() + 1 != input.rank())) {
      return std::nullopt;
    }
    const size_t depth = input.dim(-1), columns = output.dim(-1);
    const size_t count = weights.num_elements() / depth / columns;
    return LayerSize{count, output.num_elements() / columns / count, depth, columns};
  }
  const auto form = layer.op == "_FusedConv2D" ? ConvolutionForm::k2D : ConvolutionForm::kDepthwise;
  const absl::StatusOr<ConvolutionGeometry> geometry =
      MeasureConvolution(form, layer.attrs, input, weights);
  if (!geometry.ok()) return std::nullopt;
  const simd::ConvolutionShape shape = geometry->ToSimd();
  return LayerSize{shape.groups, shape.output_pixels(), shape.taps() * shape.group_inputs(),
                   shape.group_outputs(), shape};
}

double LayerSize::FloatNanoseconds(bool has_constant_weights) const {
  constexpr simd::Element kFloat = simd::Element::kFloat;
  if (const auto sliding = convolution ? SlidingNanoseconds(*convolution) : std::nullopt)
    return *sliding;
  if (convolution && simd::IsThin(kFloat, *convolution)) {
    if (const auto thin = simd::MakeThin(kFloat, *convolution)) {
      return kThinSlowness * thin->units() * thin->unit_nanoseconds();
    }
  }
  const simd::TileFamily& tiles = simd::RealTiles(kFloat);
  if (convolution && count == 1 && columns < tiles.lanes) {
    // A row takes a whole vector, or else a dot product for each column.
    const double by_dots =
        columns * (depth + 8.0 * tiles.lanes) / tiles.multiply_adds_per_nanosecond();
    return std::min(rows * by_dots, simd::ProductNanoseconds(tiles, rows, depth, tiles.lanes));
  }
  if (convolution && has_constant_weights)
    return WinogradOrProductNanoseconds(kFloat, *convolution);
  // Floats have other methods for few columns and for tiny matrices, which pad nothing.
  return count * simd::ProductNanoseconds(tiles, rows, depth, columns);
}

double LayerSize::Nanoseconds(const simd::TileFamily& tiles) const {
  const simd::DepthBlocks blocks = convolution ? simd::WindowRows::Depth(tiles, *convolution)
                                               : simd::DepthBlocks(tiles, 1, depth);
  const simd::Panels panels(tiles, columns);
  // Narrow tiles take more to find a row, and to convert and store its sums, than those of floats.
  const double vectors = 1.0 * panels.packed_width() / tiles.lanes;
  // A run that ends in part of a step takes twice as long to start and end.
  const size_t runs =
      blocks.depth() / blocks.run() * (blocks.run() % tiles.depth_interleave == 0 ? 1 : 2);
  const double each_row = kRowNanoseconds + kRunNanoseconds * runs +
                          (simd::IsFloating(tiles.sum) ? 0 : kScalingNanoseconds * vectors);
  return count *
         (kProductCallNanoseconds + rows * each_row +
          simd::ProductNanoseconds(tiles, rows, blocks.packed_depth(), panels.packed_width()));
}

}  // namespace runnel::internal
