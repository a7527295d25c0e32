#include "runnel/ops/image/resized_batch.h"

#include <algorithm>
#include <utility>

#include "runnel/graph/inference/shape_rules.h"
#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {

absl::Status CheckImageBatch(const PartialShape& shape, absl::string_view name) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(shape, 4, name));
  if (shape.dim(1) == 0 || shape.dim(2) == 0) {
    return InvalidArgument(name, " must have a height and a width of at least 1, got ", shape);
  }
  return absl::OkStatus();
}

absl::StatusOr<Dims> HeightAndWidth(ShapeContext& c, int input, absl::string_view name,
                                    int64_t least) {
  if (!c.input(input).IsCompatibleWith({2})) {
    return InvalidArgument(name, " must hold a height and a width, but has shape ", c.input(input));
  }
  Dims size = c.input_partial_ints(input).value_or(Dims{kUnknownValue, kUnknownValue});
  for (int64_t& side : size) {
    if (side == kUnknownValue) {
      side = kUnknownDim;
    } else if (side < least) {
      return InvalidArgument(name, least > 0 ? " must be positive" : " must not be negative",
                             ", got ", side);
    }
  }
  return size;
}

absl::Status SetResizedOutput(ShapeContext& c, int64_t batch, int input, absl::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const Dims size, HeightAndWidth(c, input, name));
  c.set_output(0, {batch, size[0], size[1], c.input(0).dim(3)});
  return absl::OkStatus();
}

absl::Status SetOriginalOutput(ShapeContext& c) {
  const PartialShape& grads = c.input(0);
  const PartialShape& original = c.input(1);
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(grads, "grads"));
  RUNNEL_RETURN_IF_ERROR(CheckImageBatch(original, "original_image"));
  if (!DimsAgree(grads.dim(0), original.dim(0)) || !DimsAgree(grads.dim(3), original.dim(3))) {
    return InvalidArgument("grads and original_image must agree in batch and channels, got ", grads,
                           " and ", original);
  }
  c.set_output(0, {MergeDims(grads.dim(0), original.dim(0)), original.dim(1), original.dim(2),
                   MergeDims(grads.dim(3), original.dim(3))});
  return absl::OkStatus();
}

absl::Status CheckResizedSides(const TensorShape& images) {
  if (std::max(images.dim(1), images.dim(2)) <= kMaxResizedSide) return absl::OkStatus();
  return InvalidArgument("an image to resize may be at most ", kMaxResizedSide,
                         " pixels high and wide, got ", images);
}

absl::Status CheckResizedSides(const KernelSetup& s) {
  RUNNEL_RETURN_IF_ERROR(CheckResizedSides(s.input(0)));
  return CheckResizedSides(s.output(0));
}

SeparableFilterKernel::SeparableFilterKernel(KernelSetup& s, Filter for_rows, Filter for_columns)
    : layout(s),
      rows(std::move(for_rows)),
      columns(std::move(for_columns)),
      shuffle(ShuffleFor(layout.first, columns)) {
  const double row_taps = static_cast<double>(rows.num_taps()) / rows.size();
  row_flops = 2 * (row_taps * layout.first.width + columns.num_taps()) * layout.first.channels;
  s.set_flops(row_flops * layout.rows);
}

void SeparableFilterKernel::operator()(KernelContext& c) const {
  c.ParallelFor(layout.rows, 20 + row_flops / simd::Core().elementwise_flops_per_nanosecond,
                [&](int64_t begin, int64_t end) {
                  for (int64_t row = begin; row < end; ++row) {
                    const int64_t start = row * layout.row_size;
                    FilterRow(layout.Image(c, row / layout.height), rows[row % layout.height],
                              columns, shuffle, factor, c.output<float>() + start);
                  }
                });
}

}  // namespace runnel::internal
