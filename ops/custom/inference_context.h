// What the shape function of a user's op sees, with TensorFlow's calls.
#pragma once

#include <vector>

#include "runnel/graph/attr.h"

namespace runnel::internal {
class ShapeContext;
}

namespace runnel::shape_inference {

// A size, which may be unknown.
class DimensionHandle {
 public:
  DimensionHandle(int64_t size = kUnknownDim) : size_(size) {}

 private:
  friend class InferenceContext;

  int64_t size_;
};
using DimensionOrConstant = DimensionHandle;

using ShapeHandle = PartialShape;

// A call that returns a status checks a rule, and passes whatever is not known yet. An input or
// output that does not exist throws std::out_of_range, which becomes the node's error.
class InferenceContext {
 public:
  static constexpr int64_t kUnknownDim = runnel::kUnknownDim;
  static constexpr int32_t kUnknownRank = -1;

  explicit InferenceContext(internal::ShapeContext& context);

  int num_inputs() const;
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  ShapeHandle input(int i) const;
  // Null unless the value is known before the run.
  const Tensor* input_tensor(int i);
  ShapeHandle output(int i) const { return outputs_.at(i); }
  void set_output(int i, const ShapeHandle& shape);

  const AttrMap& attrs() const;
  template <typename T>
  absl::Status GetAttr(absl::string_view name, T* value) const {
    return GetNodeAttr(attrs(), name, value);
  }

  static int32_t Rank(const ShapeHandle& shape) { return shape.rank(); }
  static bool RankKnown(const ShapeHandle& shape) { return !shape.unknown_rank(); }
  static bool FullyDefined(const ShapeHandle& shape) { return shape.IsFullyDefined(); }
  // A negative `i` counts from the end.
  static DimensionHandle Dim(const ShapeHandle& shape, int64_t i);
  static DimensionHandle NumElements(const ShapeHandle& shape) { return shape.num_elements(); }
  static int64_t Value(DimensionHandle dim) { return dim.size_; }
  static bool ValueKnown(DimensionHandle dim) { return dim.size_ != kUnknownDim; }
  static std::string DebugString(const ShapeHandle& shape) { return shape.DebugString(); }
  static std::string DebugString(DimensionHandle dim);

  static absl::Status WithRank(ShapeHandle shape, int64_t rank, ShapeHandle* out);
  static absl::Status WithRankAtLeast(ShapeHandle shape, int64_t rank, ShapeHandle* out);
  static absl::Status WithRankAtMost(ShapeHandle shape, int64_t rank, ShapeHandle* out);
  static absl::Status WithValue(DimensionHandle dim, int64_t value, DimensionHandle* out);
  // All that either knows, or an error if they disagree.
  static absl::Status Merge(const ShapeHandle& a, const ShapeHandle& b, ShapeHandle* out);
  static absl::Status Merge(DimensionHandle a, DimensionHandle b, DimensionHandle* out);

  // Dimensions [begin, end). Negative bounds count from the end.
  static absl::Status Subshape(const ShapeHandle& shape, int64_t begin, ShapeHandle* out);
  static absl::Status Subshape(const ShapeHandle& shape, int64_t begin, int64_t end,
                               ShapeHandle* out);
  static absl::Status Concatenate(const ShapeHandle& a, const ShapeHandle& b, ShapeHandle* out);
  static absl::Status ReplaceDim(ShapeHandle shape, int64_t i, DimensionHandle dim,
                                 ShapeHandle* out);

  static ShapeHandle MakeShape(const std::vector<DimensionHandle>& dims);
  static ShapeHandle UnknownShape() { return {}; }
  static ShapeHandle UnknownShapeOfRank(int64_t rank) { return ShapeHandle::OfRank(rank); }
  static ShapeHandle Scalar() { return ShapeHandle::Scalar(); }
  static ShapeHandle Vector(DimensionHandle size) { return {size.size_}; }
  static ShapeHandle Matrix(DimensionHandle rows, DimensionHandle columns) {
    return {rows.size_, columns.size_};
  }
  static DimensionHandle MakeDim(DimensionHandle dim) { return dim; }
  static DimensionHandle UnknownDim() { return {}; }
  static absl::Status MakeShapeFromPartialTensorShape(const PartialShape& shape, ShapeHandle* out);
  static absl::Status MakeShapeFromTensorShape(const TensorShape& shape, ShapeHandle* out) {
    return MakeShapeFromPartialTensorShape(shape, out);
  }
  // The values of an int32 or int64 input, read as a shape or as one size.
  absl::Status MakeShapeFromShapeTensor(int input, ShapeHandle* out);
  absl::Status MakeDimForScalarInput(int input, DimensionHandle* out);

  static absl::Status Add(DimensionHandle a, DimensionHandle b, DimensionHandle* out);
  static absl::Status Subtract(DimensionHandle a, DimensionHandle b, DimensionHandle* out);
  static absl::Status Multiply(DimensionHandle a, DimensionHandle b, DimensionHandle* out);
  static absl::Status Divide(DimensionHandle a, DimensionHandle b, bool evenly_divisible,
                             DimensionHandle* out);
  static absl::Status Min(DimensionHandle a, DimensionHandle b, DimensionHandle* out);
  static absl::Status Max(DimensionHandle a, DimensionHandle b, DimensionHandle* out);

 private:
  internal::ShapeContext& context_;
  std::vector<ShapeHandle> outputs_;
};

}  // namespace runnel::shape_inference
