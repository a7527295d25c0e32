// Reading the integer inputs that set up an op.
#pragma once

#include <optional>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {

// The elements of a tensor of int8, int16, int32 or int64.
Dims ReadSignedInts(const Tensor& tensor);

// An input of one of those types, as far as it is known.
class PartialInts {
 public:
  PartialInts(ShapeContext& c, int input);
  explicit PartialInts(const Tensor& tensor);
  ~PartialInts();

  // -1 if unknown.
  int64_t size() const { return size_; }
  // Whether every element is known.
  bool complete() const { return complete_; }
  // Nothing if the element is unknown or absent.
  std::optional<int64_t> operator[](int64_t i) const;
  // As "[2,?,3]".
  std::string DebugString() const;

 private:
  Dims values_;
  int64_t size_;
  bool complete_ = false;
};

// The one element of an input, if it is known. An error if it has more, or a rank above 1.
absl::StatusOr<std::optional<int64_t>> ScalarParameter(ShapeContext& c, int input,
                                                       absl::string_view name);

// The dimension of `shape` that an axis input names, or -1 if that is not known yet.
absl::StatusOr<int> AxisParameter(ShapeContext& c, int input, const PartialShape& shape,
                                  absl::string_view name = "axis");

// An axis in [-rank, rank), as one in [0, rank).
inline int PositiveAxis(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// The rank of input 0, where input `vector` has one element for each of its dimensions; -1 if
// neither tells.
absl::StatusOr<int> RankFromVector(ShapeContext& c, int vector, absl::string_view name);

// An error unless input `pairs` is a matrix with two columns, `rows` rows (which may be
// kUnknownDim) and no negative element.
absl::Status CheckPairs(ShapeContext& c, int pairs, int64_t rows, absl::string_view name);

// An error if `type`, the value of the attr `name`, is int32 and cannot hold `count`.
absl::Status CheckCountFits(int64_t count, DataType type, absl::string_view name);

// The position of element `flat` in a tensor of this shape, as "[1,2]"; "" for a scalar.
std::string PositionText(int64_t flat, const TensorShape& shape);

}  // namespace runnel::internal
