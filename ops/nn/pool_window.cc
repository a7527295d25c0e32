#include "runnel/ops/nn/pool_window.h"

#include <vector>

namespace runnel::internal {

void AddPoolWindow(OpBuilder& op, PoolForm form) {
  for (const char* list : {"ksize", "strides"}) {
    if (form == PoolForm::k2DFromInputs) {
      op.Parameter(Text(list, ": int32"));
    } else {
      op.Attr(Text(list, ": list(int) >= ", SpatialRank(form) + 2));
    }
  }
  if (form == PoolForm::k2DWithExplicitPadding) {
    op.Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}").Attr("explicit_paddings: list(int) = []");
  } else {
    op.Attr("padding: {'SAME', 'VALID'}");
  }
  op.Attr(form == PoolForm::k3D ? "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'"
                                : "data_format: {'NHWC', 'NCHW'} = 'NHWC'");
}

Dims PoolWindowEntries(const KernelSetup& s, int input, absl::string_view name) {
  if (input < s.num_inputs()) return s.ints(input);
  const std::vector<int64_t>& values = s.attr(name).Ints();
  return Dims(values.begin(), values.end());
}

absl::StatusOr<Window> SlidePoolWindow(const AttrMap& attrs, const PartialShape& image,
                                       int spatial_rank, absl::Span<const int64_t> ksize,
                                       absl::Span<const int64_t> strides) {
  RUNNEL_ASSIGN_OR_RETURN(const Dims sizes,
                          ImageLayout::Of(attrs, spatial_rank).SpatialEntries(ksize, "ksize"));
  RUNNEL_ASSIGN_OR_RETURN(const Window window, SlideWindow(attrs, image, sizes, strides));
  for (const WindowAxis& axis : window.axes) {
    if (std::max(axis.pad_before, axis.pad_after) < axis.size) continue;
    return InvalidArgument("explicit_paddings must be smaller than the window, got ",
                           attrs["explicit_paddings"].Ints(), " and ksize ", ksize);
  }
  return window;
}

}  // namespace runnel::internal
