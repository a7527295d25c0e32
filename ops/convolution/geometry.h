// The shapes and attrs that convolutions share with their gradients.
#pragma once

#include <utility>

#include "runnel/graph/schema/op_builder.h"
#include "runnel/graph/schema/op_registry.h"
#include "runnel/ops/compute/window.h"

namespace runnel::internal {

enum class ConvolutionForm { k2D, kDepthwise, k3D };

struct ConvolutionGeometry {
  PartialShape OutputShape() const { return window.OutputShape(output_channels); }

  // Needs every size to be known.
  simd::ConvolutionShape ToSimd() const {
    simd::ConvolutionShape shape = {.batch = static_cast<size_t>(window.batch),
                                    .planes = window.axes[0].ToSimd(),
                                    .height = window.axes[1].ToSimd(),
                                    .width = window.axes[2].ToSimd(),
                                    .input_channels = static_cast<size_t>(window.channels),
                                    .output_channels = static_cast<size_t>(output_channels),
                                    .groups = static_cast<size_t>(groups)};
    // A column lies in memory as a row does, and the convolvers read long runs only along rows.
    const simd::ConvolutionAxis& width = shape.width;
    if (width.input == 1 && width.output == 1 && width.filter == 1 && width.padding == 0) {
      shape.width = std::exchange(shape.height, {});
    }
    return shape;
  }

  Window window;
  int64_t output_channels = kUnknownDim;
  int64_t groups = kUnknownDim;
};

// Checks an image and a filter against each other and the attrs.
absl::StatusOr<ConvolutionGeometry> MeasureConvolution(ConvolutionForm form, const AttrMap& attrs,
                                                       const PartialShape& image,
                                                       const PartialShape& filter);

double ConvolutionFlops(const simd::ConvolutionShape& shape);

// The attrs that the two-dimensional ops end with, and those of the three-dimensional ones.
void AddPlanarAttrs(OpBuilder& op);
void AddVolumeAttrs(OpBuilder& op);

}  // namespace runnel::internal
