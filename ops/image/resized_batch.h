// What the ops share that make a batch of images of another size from the batch in input 0.
#pragma once

#include "runnel/ops/image/resampling.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

// Refuses another rank than 4, and images with no pixels.
absl::Status CheckImageBatch(const PartialShape& shape, absl::string_view name);

// The height and the width that `input` holds, as far as they are known. Neither is below `least`.
absl::StatusOr<Dims> HeightAndWidth(ShapeContext& c, int input, absl::string_view name,
                                    int64_t least = 1);
// Sets the output to `batch` images with the channels of input 0, and the size that `input` holds.
absl::Status SetResizedOutput(ShapeContext& c, int64_t batch, int input, absl::string_view name);
// The shape function of a gradient whose first inputs are grads and original_image.
absl::Status SetOriginalOutput(ShapeContext& c);

// Refuses images with a side that is longer than kMaxResizedSide.
absl::Status CheckResizedSides(const TensorShape& images);
// The same for input 0 and output 0.
absl::Status CheckResizedSides(const KernelSetup& s);

// The layout of input 0, and the rows of the output.
struct ResizedBatch {
  explicit ResizedBatch(const KernelSetup& s)
      : first{nullptr, s.input_type(0), s.input(0).dim(1), s.input(0).dim(2), s.input(0).dim(3)},
        height(s.output(0).dim(1)),
        rows(s.output(0).Count(0, 2)),
        row_size(s.output(0).Count(2)) {}

  ImageView Image(const KernelContext& c, int64_t index) const {
    ImageView image = first;
    image.pixels = c.input(0);
    return image.Next(index);
  }

  ImageView first;
  int64_t height;
  int64_t rows;  // Of the whole batch.
  int64_t row_size;
};

// Filters the rows and then the columns of input 0 into the floats of output 0.
struct SeparableFilterKernel {
  SeparableFilterKernel(KernelSetup& s, Filter for_rows, Filter for_columns);
  void operator()(KernelContext& c) const;

  ResizedBatch layout;
  Filter rows;
  Filter columns;
  std::optional<simd::RowShuffle> shuffle;
  float factor = 1;
  double row_flops;
};

}  // namespace runnel::internal
