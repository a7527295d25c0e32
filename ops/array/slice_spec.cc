#include "runnel/ops/array/slice_spec.h"

#include <algorithm>
#include <bit>

namespace runnel::internal {
namespace {

using Kind = SlicedDimension::Kind;
using MaybeInt = std::optional<int64_t>;

class Mask {
 public:
  explicit Mask(const Attribute& attr) : bits_(attr.Int()) {}
  bool operator[](int64_t i) const { return i < 64 && (bits_ >> i & 1) != 0; }
  int count() const { return std::popcount(bits_); }

 private:
  uint64_t bits_;
};

// A bound that lies past that end of any dimension.
int64_t Farthest(bool upwards) {
  return upwards ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min();
}

SlicedDimension SliceRange(int64_t size, MaybeInt begin, MaybeInt end, int64_t step) {
  if (size == kUnknownDim || !begin || !end) return {Kind::kRange, kUnknownDim};
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto clip = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
  };
  const int64_t start = clip(*begin);
  const int64_t distance = clip(*end) - start;
  if (distance == 0 || (distance < 0) != (step < 0)) return {Kind::kRange, 0};
  const int64_t count = distance / step + (distance % step != 0);
  // A step that is never taken may be too large to multiply.
  return {Kind::kRange, count, start, count > 1 ? step : 1};
}

absl::StatusOr<SlicedDimension> SliceIndex(const PartialShape& input, int axis, MaybeInt index,
                                           MaybeInt step) {
  if (step.value_or(1) < 0) {
    return InvalidArgument("an index takes no negative stride, got ", *step, " in dimension ",
                           axis);
  }
  const int64_t size = input.dim(axis);
  if (size == kUnknownDim || !index) return SlicedDimension{Kind::kIndex, 1};
  if (*index < -size || *index >= size) {
    return InvalidArgument("index ", *index, " is out of range for dimension ", axis, " of ",
                           input);
  }
  return SlicedDimension{Kind::kIndex, 1, *index < 0 ? *index + size : *index};
}

}  // namespace

absl::StatusOr<SliceSpec> SliceSpec::Parse(const AttrMap& masks, const PartialShape& input,
                                           int64_t length, const PartialInts& begin,
                                           const PartialInts& end, const PartialInts& strides) {
  const Mask from_start(masks["begin_mask"]);
  const Mask to_end(masks["end_mask"]);
  const Mask ellipsis(masks["ellipsis_mask"]);
  const Mask new_axis(masks["new_axis_mask"]);
  const Mask shrink(masks["shrink_axis_mask"]);
  if (ellipsis.count() > 1) {
    return InvalidArgument("ellipsis_mask may have one bit set, got ", masks["ellipsis_mask"]);
  }
  int64_t named = length;
  for (int i = 0; i < std::min<int64_t>(length, 64); ++i) named -= ellipsis[i] || new_axis[i];
  if (named > input.rank()) {
    return InvalidArgument("the slice names ", named, " dimensions, but the input is ", input);
  }

  SliceSpec slice;
  int axis = 0;
  const auto take_whole = [&](int64_t count) {
    for (; count > 0; --count) slice.dimensions_.push_back({Kind::kRange, input.dim(axis++)});
  };
  for (int i = 0; i < length; ++i) {
    if (ellipsis[i]) {
      take_whole(input.rank() - named);
      continue;
    }
    SlicedDimension dimension = {Kind::kRange, kUnknownDim};
    const MaybeInt step = strides[i];
    if (new_axis[i]) {
      dimension = {Kind::kNew, 1};
    } else if (step == 0) {
      return InvalidArgument("strides must not be 0, got ", strides);
    } else if (shrink[i]) {
      RUNNEL_ASSIGN_OR_RETURN(dimension, SliceIndex(input, axis, begin[i], step));
    } else if (step) {
      dimension = SliceRange(input.dim(axis), from_start[i] ? Farthest(*step < 0) : begin[i],
                             to_end[i] ? Farthest(*step > 0) : end[i], *step);
    }
    slice.dimensions_.push_back(dimension);
    axis += !new_axis[i];
  }
  take_whole(input.rank() - axis);
  return slice;
}

PartialShape SliceSpec::shape() const {
  Dims sizes;
  for (const SlicedDimension& dimension : dimensions_) {
    if (dimension.kind != Kind::kIndex) sizes.push_back(dimension.size);
  }
  return sizes;
}

int64_t SliceSpec::Locate(const Dims& input_strides, Dims& strides) const {
  int64_t offset = 0;
  int axis = 0;
  for (const SlicedDimension& dimension : dimensions_) {
    const int64_t stride = dimension.kind == Kind::kNew ? 0 : input_strides[axis++];
    offset += dimension.start * stride;
    if (dimension.kind != Kind::kIndex) strides.push_back(dimension.step * stride);
  }
  return offset;
}

}  // namespace runnel::internal
