// Rectangular parts of a tensor, as checkpoints hold a variable that was partitioned.
#pragma once

#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel {
class TensorSliceProto;
}

namespace runnel::internal {

struct TensorSlice {
  // The length that stands for all of a dimension.
  static constexpr int64_t kWhole = -1;

  static TensorSlice AllOf(const TensorShape& full);
  // TensorFlow's notation: the full shape, then "start,length" or "-" for each dimension. Rows 4 to
  // 6 of a 10 x 20 matrix are "10 20 4,3:-".
  static absl::StatusOr<TensorSlice> Parse(absl::string_view spec);

  // An error unless the slice lies within `full`. The rest may be used only if it does.
  absl::Status Validate() const;
  TensorShape shape() const;
  // The elements that both slices of one tensor have; perhaps none.
  TensorSlice Intersect(const TensorSlice& other) const;
  // The key of the slice's entry in a checkpoint's index. It begins with a NUL.
  std::string KeyFor(absl::string_view name) const;

  TensorShape full;
  Dims starts;
  Dims lengths;
};

// Not yet validated.
TensorSlice SliceOf(const TensorSliceProto& proto, const TensorShape& full);

// Puts a slice together from others of the same tensor.
class SliceAssembler {
 public:
  // `result` has the shape of `wanted`.
  SliceAssembler(TensorSlice wanted, Tensor result);

  // Copies what is wanted of `value`, which holds `slice`. False if some of it had been given.
  bool Add(const TensorSlice& slice, const Tensor& value);
  const Tensor& result() const { return result_; }

 private:
  const TensorSlice wanted_;
  Tensor result_;
  std::vector<bool> is_filled_;
};

}  // namespace runnel::internal
