// The meaning of StridedSlice's begin, end, strides and five masks.
#pragma once

#include "runnel/ops/array/parameters.h"

namespace runnel::internal {

// One dimension of the input, or a new one.
struct SlicedDimension {
  enum class Kind {
    kRange,
    kIndex,  // One element, and no dimension in the result.
    kNew,    // A dimension of size 1 that the input lacks.
  };

  Kind kind;
  int64_t size;  // Perhaps kUnknownDim.
  // These are right only if the shape and all three vectors were known.
  int64_t start = 0;
  int64_t step = 1;
};

class SliceSpec {
 public:
  // The input's rank and the vectors' common `length` must be known.
  static absl::StatusOr<SliceSpec> Parse(const AttrMap& masks, const PartialShape& input,
                                         int64_t length, const PartialInts& begin,
                                         const PartialInts& end, const PartialInts& strides);

  PartialShape shape() const;

  // Where the result's elements lie in a tensor with `input_strides`: gives the stride of each of
  // the result's dimensions, and returns the first element's offset.
  int64_t Locate(const Dims& input_strides, Dims& strides) const;

 private:
  absl::InlinedVector<SlicedDimension, 6> dimensions_;
};

}  // namespace runnel::internal
