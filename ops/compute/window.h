// The geometry of a window that slides over an image, shared by pooling and convolution.
#pragma once

#include <array>

#include "runnel/graph/inference/shape_context.h"
#include "runnel/simd/convolution/convolution_shape.h"

namespace runnel::internal {

// Where the dimensions of a batch of images lie: NHWC or NCHW, with one to three spatial ones.
struct ImageLayout {
  // Reads the attr data_format. Without one, channels come last.
  static ImageLayout Of(const AttrMap& attrs, int spatial_rank);

  int rank() const { return spatial_rank + 2; }
  int channel_dim() const { return channels_first ? 1 : spatial_rank + 1; }
  int spatial_dim(int i) const { return i + (channels_first ? 2 : 1); }

  // The spatial entries of `values`, an attr such as strides with an entry for each dimension.
  // They must be positive, and the entries for the batch and the channels must be 1.
  absl::StatusOr<Dims> SpatialEntries(absl::Span<const int64_t> values,
                                      absl::string_view name) const;

  int spatial_rank = 2;
  bool channels_first = false;
};

// One spatial axis. The default is an axis that is not there. Where `input` or `size` is
// kUnknownDim, so is what depends on it. Otherwise no position under any window overflows.
struct WindowAxis {
  // Needs every field to be known.
  simd::ConvolutionAxis ToSimd() const;

  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;  // The number of taps.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

struct Window {
  // Spatial axis `i` of the layout.
  const WindowAxis& axis(int i) const { return axes[3 - layout.spatial_rank + i]; }
  // In the image's layout.
  PartialShape OutputShape(int64_t output_channels) const;

  ImageLayout layout;
  int64_t batch = kUnknownDim;
  int64_t channels = kUnknownDim;
  std::array<WindowAxis, 3> axes;  // Planes, height and width; the absent ones come first.
};

// Slides a window over `image`, which messages call `name`, after checking its rank and the attrs
// data_format, padding (SAME, VALID or EXPLICIT), explicit_paddings and dilations. Only padding is
// required. `sizes` has an entry, perhaps kUnknownDim, for each of one to three spatial dimensions;
// `strides` has one for every dimension of the image.
//
// As in TensorFlow, a window that overhangs the padded image by less than two strides gives an
// empty output, and one that overhangs by more is an error.
absl::StatusOr<Window> SlideWindow(const AttrMap& attrs, const PartialShape& image,
                                   absl::Span<const int64_t> sizes,
                                   absl::Span<const int64_t> strides,
                                   absl::string_view name = "input");

}  // namespace runnel::internal
