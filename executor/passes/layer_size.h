// The sizes of a layer, for the passes that choose its arithmetic by a cost model.
#pragma once

#include <optional>

#include "runnel/executor/passes/layer.h"
#include "runnel/simd/convolution/convolution_shape.h"
#include "runnel/simd/gemm/tile_family.h"

namespace runnel::internal {

// A layer of floats as `count` matrix products, each with a right-hand side of its own.
struct LayerSize {
  // Nothing if a size is unknown or zero, or if a product's depth is not its input's last axis.
  static std::optional<LayerSize> Of(const Layer& layer, const PartialShape& output);

  // Rough times on one core: of the method that floats would get, and of products on these tiles.
  double FloatNanoseconds(bool has_constant_weights) const;
  double Nanoseconds(const simd::TileFamily& tiles) const;

  // Whether each output channel depends on one input channel, its own.
  bool is_depthwise() const {
    return convolution && count > 1 && columns == 1 && convolution->group_inputs() == 1;
  }

  size_t count;
  size_t rows;
  size_t depth;
  size_t columns;
  std::optional<simd::ConvolutionShape> convolution;
};

}  // namespace runnel::internal
