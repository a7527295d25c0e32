#include "runnel/ops/quantized/slice_grids.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runnel/base/interrupt_watch.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/ops/quantized/code_range.h"
#include "runnel/simd/elementwise/cast.h"

namespace runnel::internal {
namespace {

// A shorter run spends more time on its call than on its elements.
constexpr int64_t kShortRun = 64;
constexpr int64_t kTerms = simd::Grid<float>::kTerms;

}  // namespace

absl::StatusOr<PartialShape> SliceRangesShape(const ShapeContext& c, const PartialShape& input,
                                              int first) {
  const int64_t axis = c.attr("axis").Int();
  if (axis < kNoAxis || axis >= (input.unknown_rank() ? kMaxRank : input.rank())) {
    return InvalidArgument("axis must be -1 or a dimension of ", input, ", got ", axis);
  }
  int64_t ranges = axis == kNoAxis ? 1 : input.dim(static_cast<int>(axis));
  for (const int i : {first, first + 1}) {
    if (c.input(i).rank() > 1 || !DimsAgree(c.input(i).num_elements(), ranges)) {
      return InvalidArgument(
          "for axis ", axis, " of ", input, ", the minimum and the maximum must have ", ranges,
          " elements each, got shapes ", c.input(first), " and ", c.input(first + 1));
    }
    ranges = MergeDims(ranges, c.input(i).num_elements());
  }
  return axis == kNoAxis ? PartialShape(TensorShape()) : PartialShape({ranges});
}

SliceGrids::SliceGrids(const TensorShape& shape, int64_t axis, DataType real_type)
    : count_(shape.num_elements()),
      slices_(axis == kNoAxis ? 1 : shape.dim(static_cast<int>(axis))),
      run_(slices_ == 1 ? count_ : shape.Count(static_cast<int>(axis) + 1)),
      element_bytes_(DataTypeSize(real_type)),
      by_element_(slices_ > 1 && count_ > 0 && run_ < kShortRun && run_ * slices_ < count_),
      entries_(slices_) {
  if (!by_element_) return;
  const int64_t period = run_ * slices_;
  entries_ = period * std::max<int64_t>(1, 2 * kShortRun / period);
}

template <typename T>
void SliceGrids::Set(void* memory, int64_t slice, const simd::Grid<T>& grid) const {
  const auto terms = std::bit_cast<std::array<T, kTerms>>(grid);
  T* const to = static_cast<T*>(memory);
  if (!by_element_) return void(std::ranges::copy(terms, to + slice * kTerms));
  for (int64_t at = slice * run_; at < entries_; at += slices_ * run_) {
    for (int64_t k = 0; k < kTerms; ++k) std::fill_n(to + k * entries_ + at, run_, terms[k]);
  }
}
template void SliceGrids::Set(void*, int64_t, const simd::Grid<float>&) const;
template void SliceGrids::Set(void*, int64_t, const simd::Grid<double>&) const;

void SliceGrids::ForEachRun(const KernelContext& c, const void* memory, Visit visit) const {
  const int64_t length = by_element_ ? entries_ : run_;
  const double nanoseconds = 0.2 + 20 / static_cast<double>(std::max<int64_t>(length, 1));
  ForEachStretch(c, count_, nanoseconds, [&](int64_t at, int64_t end) {
    while (at < end) {
      const int64_t size = std::min({end - at, length - at % length, kMaxRun});
      const int64_t first = by_element_ ? at % length : at / length % slices_ * kTerms;
      visit(static_cast<const char*>(memory) + first * element_bytes_, by_element_ ? entries_ : 1,
            at, size);
      at += size;
    }
  });
}

void DecodeRun(simd::GridTerms<float> grids, DataType type, const void* codes, int64_t count,
               float* reals) {
  simd::FindCast(RealLaneOf(type), simd::Lane::kFloat)(&codes, reals, count);
  simd::ApplyGrids(grids, simd::Rounding::kNone, reals, count, reals);
}

void EncodeRun(simd::GridTerms<float> grids, simd::Rounding rounding, const float* reals,
               int64_t count, float* room, DataType type, void* codes) {
  simd::ApplyGrids(grids, rounding, reals, count, room);
  const void* const rounded = room;
  simd::FindCast(simd::Lane::kFloat, RealLaneOf(type))(&rounded, codes, count);
}

void RecodeRun(const simd::Grid<float>& decoder, DataType from, const void* codes, int64_t count,
               const simd::Grid<float>& encoder, DataType to, void* result) {
  float reals[SliceGrids::kMaxRun];
  for (int64_t at = 0; at < count; at += SliceGrids::kMaxRun) {
    const int64_t size = std::min(count - at, SliceGrids::kMaxRun);
    DecodeRun(TermsOf(decoder), from, static_cast<const char*>(codes) + at * DataTypeSize(from),
              size, reals);
    EncodeRun(TermsOf(encoder), simd::Rounding::kHalfAway, reals, size, reals, to,
              static_cast<char*>(result) + at * DataTypeSize(to));
    NoteWork(static_cast<double>(size));
  }
}

}  // namespace runnel::internal
