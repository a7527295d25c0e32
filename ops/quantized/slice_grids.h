// Tensors that have one range, or a range for each slice of an axis.
#pragma once

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/quantized/grids.h"

namespace runnel::internal {

// The value of the attr axis that gives the whole tensor one range.
inline constexpr int kNoAxis = -1;

// Checks the attr axis against `input`, and the two inputs from `first` on, which hold the ends of
// the ranges. Gives the shape that TensorFlow infers for those: a scalar, or a vector.
absl::StatusOr<PartialShape> SliceRangesShape(const ShapeContext& c, const PartialShape& input,
                                              int first);

// Keeps a grid for each slice, in the kernel's memory, in the form in which vectors read them.
class SliceGrids {
 public:
  SliceGrids(const TensorShape& shape, int64_t axis, DataType real_type);

  int64_t slices() const { return slices_; }
  size_t bytes() const { return simd::Grid<float>::kTerms * entries_ * element_bytes_; }

  // `memory` has bytes(). T is the real type.
  template <typename T>
  void Set(void* memory, int64_t slice, const simd::Grid<T>& grid) const;

  // The most elements of a run.
  static constexpr int64_t kMaxRun = 1024;
  // `terms` and `stride` are those of the run's simd::GridTerms.
  using Visit = absl::FunctionRef<void(const void* terms, size_t stride, int64_t at, int64_t size)>;
  // Covers the tensor with runs, on the threads.
  void ForEachRun(const KernelContext& c, const void* memory, Visit visit) const;

 private:
  int64_t count_;
  int64_t slices_;
  int64_t run_;  // The neighbouring elements that share a grid.
  size_t element_bytes_;
  // Where runs are short, each element of a stretch of whole periods has an entry of its own.
  bool by_element_;
  int64_t entries_;
};

// Applies float grids to a run, with a cast before or after.
void DecodeRun(simd::GridTerms<float> grids, DataType type, const void* codes, int64_t count,
               float* reals);
// This one overwrites `room`, which has `count` floats and may be `reals`.
void EncodeRun(simd::GridTerms<float> grids, simd::Rounding rounding, const float* reals,
               int64_t count, float* room, DataType type, void* codes);

inline simd::GridTerms<float> TermsOf(const simd::Grid<float>& grid) {
  return {reinterpret_cast<const float*>(&grid)};
}

// Gives each code the one that stands for the same number under other grids.
void RecodeRun(const simd::Grid<float>& decoder, DataType from, const void* codes, int64_t count,
               const simd::Grid<float>& encoder, DataType to, void* result);

}  // namespace runnel::internal
