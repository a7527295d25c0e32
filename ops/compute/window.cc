#include "runnel/ops/compute/window.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

absl::Status CheckExplicitPaddings(const ImageLayout& layout, absl::string_view padding,
                                   absl::Span<const int64_t> pads) {
  if (padding != "EXPLICIT") {
    if (pads.empty()) return absl::OkStatus();
    return InvalidArgument("explicit_paddings must be empty where padding is ", padding, ", got ",
                           pads);
  }
  if (std::ssize(pads) != 2 * layout.rank()) {
    return InvalidArgument("explicit_paddings must have ", 2 * layout.rank(), " entries, got ",
                           pads);
  }
  for (int i = 0; i < std::ssize(pads); ++i) {
    if (pads[i] < 0 || pads[i] > kMaxElements) {
      return InvalidArgument("explicit_paddings must lie in [0, 2^56], got ", pads);
    }
    if (pads[i] != 0 && (i / 2 == 0 || i / 2 == layout.channel_dim())) {
      return InvalidArgument("explicit_paddings must be 0 for the batch and the channels, got ",
                             pads);
    }
  }
  return absl::OkStatus();
}

// Fills in the output size, and the padding if it is SAME.
absl::Status Slide(WindowAxis& axis, bool same_padding, int dimension) {
  if (axis.size != kUnknownDim && axis.size < 1) {
    return InvalidArgument("the window's size must be positive, got ", axis.size, " in dimension ",
                           dimension);
  }
  const int64_t span =
      axis.size == kUnknownDim ? kUnknownDim : MultiplyDims(axis.size - 1, axis.dilation) + 1;
  if (span > kMaxElements) {
    return InvalidArgument("a window of size ", axis.size, " with dilation ", axis.dilation,
                           " is too large");
  }
  const bool known = axis.input != kUnknownDim && span != kUnknownDim;
  axis.output = kUnknownDim;
  if (same_padding) {
    axis.pad_before = axis.pad_after = kUnknownDim;
    if (axis.input != kUnknownDim) axis.output = (axis.input + axis.stride - 1) / axis.stride;
    if (!known) return absl::OkStatus();
    const int64_t total = std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input);
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
  } else if (known) {
    const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
    axis.output = (padded - span + axis.stride) / axis.stride;
    if (axis.output < 0) {
      return InvalidArgument("the window spans ", span, " positions, but dimension ", dimension,
                             " has ", padded, " with its padding");
    }
  }
  return absl::OkStatus();
}

}  // namespace

ImageLayout ImageLayout::Of(const AttrMap& attrs, int spatial_rank) {
  return {spatial_rank, absl::StartsWith(attrs["data_format"].String(), "NC")};
}

absl::StatusOr<Dims> ImageLayout::SpatialEntries(absl::Span<const int64_t> values,
                                                 absl::string_view name) const {
  if (std::ssize(values) != rank()) {
    return InvalidArgument(name, " must have ", rank(), " entries, got ", values);
  }
  for (const int64_t value : values) {
    if (value < 1) return InvalidArgument(name, " must be positive, got ", values);
    if (value > kMaxElements) return InvalidArgument(name, " must not exceed 2^56, got ", values);
  }
  if (values[0] != 1 || values[channel_dim()] != 1) {
    return InvalidArgument(name, " must be 1 for the batch and the channels, got ", values);
  }
  const int64_t* first = &values[spatial_dim(0)];
  return Dims(first, first + spatial_rank);
}

simd::ConvolutionAxis WindowAxis::ToSimd() const {
  return {.input = static_cast<size_t>(input),
          .output = static_cast<size_t>(output),
          .filter = static_cast<size_t>(size),
          .stride = static_cast<size_t>(stride),
          .dilation = static_cast<size_t>(dilation),
          .padding = static_cast<size_t>(pad_before)};
}

PartialShape Window::OutputShape(int64_t output_channels) const {
  Dims sizes(layout.rank());
  sizes[0] = batch;
  sizes[layout.channel_dim()] = output_channels;
  for (int i = 0; i < layout.spatial_rank; ++i) sizes[layout.spatial_dim(i)] = axis(i).output;
  return sizes;
}

absl::StatusOr<Window> SlideWindow(const AttrMap& attrs, const PartialShape& image,
                                   absl::Span<const int64_t> sizes,
                                   absl::Span<const int64_t> strides, absl::string_view name) {
  const ImageLayout layout = ImageLayout::Of(attrs, static_cast<int>(sizes.size()));
  RUNNEL_RETURN_IF_ERROR(CheckRank(image, layout.rank(), name));
  RUNNEL_ASSIGN_OR_RETURN(const Dims steps, layout.SpatialEntries(strides, "strides"));
  Dims rates(sizes.size(), 1);
  if (const Attribute* dilations = attrs.Find("dilations")) {
    RUNNEL_ASSIGN_OR_RETURN(rates, layout.SpatialEntries(dilations->Ints(), "dilations"));
  }
  const std::string& padding = attrs["padding"].String();
  const std::vector<int64_t>& pads = attrs["explicit_paddings"].Ints();
  RUNNEL_RETURN_IF_ERROR(CheckExplicitPaddings(layout, padding, pads));

  Window window{layout, image.dim(0), image.dim(layout.channel_dim())};
  for (int i = 0; i < layout.spatial_rank; ++i) {
    const int dimension = layout.spatial_dim(i);
    WindowAxis& axis = window.axes[3 - layout.spatial_rank + i];
    axis = {
        .input = image.dim(dimension), .size = sizes[i], .stride = steps[i], .dilation = rates[i]};
    if (!pads.empty()) {
      axis.pad_before = pads[2 * dimension];
      axis.pad_after = pads[2 * dimension + 1];
    }
    RUNNEL_RETURN_IF_ERROR(Slide(axis, padding == "SAME", dimension));
  }
  return window;
}

}  // namespace runnel::internal
