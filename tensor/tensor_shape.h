// Shapes, known in full or in part.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runnel/base/status.h"

namespace runnel {

class TensorShapeProto;

// Sizes, strides, axes or indices: one for each dimension.
using Dims = absl::InlinedVector<int64_t, 6>;

inline constexpr int64_t kUnknownDim = -1;
inline constexpr int kMaxRank = 254;
// Bounds the product of a shape's non-zero dimensions, so no stride or byte count can overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// A shape whose rank, or any of whose dimensions, may be unknown. No call on it fails: a shape that
// breaks a limit is held as given, and Validate reports it.
class PartialTensorShape {
 public:
  PartialTensorShape() = default;  // Of unknown rank.
  PartialTensorShape(absl::Span<const int64_t> sizes);
  PartialTensorShape(std::initializer_list<int64_t> sizes)
      : PartialTensorShape(absl::Span<const int64_t>(sizes)) {}
  PartialTensorShape(const Dims& sizes) : PartialTensorShape(absl::Span<const int64_t>(sizes)) {}
  PartialTensorShape(const TensorShapeProto& proto);

  static PartialTensorShape Scalar() { return PartialTensorShape(absl::Span<const int64_t>()); }
  // `rank` unknown dimensions; of unknown rank if `rank` is negative.
  static PartialTensorShape OfRank(int64_t rank);

  bool unknown_rank() const { return !has_rank_; }
  // -1 if unknown.
  int rank() const { return has_rank_ ? static_cast<int>(sizes_.size()) : -1; }
  // A negative `i` counts from the end. kUnknownDim if the shape has no such dimension.
  int64_t dim(int i) const {
    const size_t at = i < 0 ? i + sizes_.size() : i;
    return at < sizes_.size() ? sizes_[at] : kUnknownDim;
  }
  const Dims& dim_sizes() const { return sizes_; }
  // -1 unless the shape is fully defined and valid.
  int64_t num_elements() const { return num_elements_; }
  bool IsFullyDefined() const { return num_elements_ >= 0; }

  // TensorFlow's spellings of rank and dim.
  int dims() const { return rank(); }
  int64_t dim_size(int i) const { return dim(i); }

  // An error if the rank or the element count is past its limit, or a dimension is below -1.
  absl::Status Validate() const;
  // Whether some tensor could have both shapes.
  bool IsCompatibleWith(const PartialTensorShape& other) const;

  // These leave a shape of unknown rank, or one without dimension `i`, as it is.
  void set_dim(int i, int64_t size);
  void AddDim(int64_t size);
  void InsertDim(int i, int64_t size);
  void RemoveDim(int i);
  // The result's rank is unknown if either rank is.
  void AppendShape(const PartialTensorShape& other);

  // Dimensions [begin, end), clipped to the rank. Negative bounds count from the end.
  PartialTensorShape Subshape(int begin, int end = kMaxRank + 1) const;

  void AsProto(TensorShapeProto* proto) const;
  // "[2,?,3]", or "<unknown>".
  std::string DebugString() const;

  bool operator==(const PartialTensorShape& other) const {
    return has_rank_ == other.has_rank_ && sizes_ == other.sizes_;
  }

 protected:
  struct ScalarTag {};
  explicit PartialTensorShape(ScalarTag) : num_elements_(1), has_rank_(true) {}

 private:
  void CountElements();

  Dims sizes_;
  int64_t num_elements_ = -1;
  bool has_rank_ = false;
};

using PartialShape = PartialTensorShape;

// The shape of a tensor. One made with a negative size or past a limit is not fully defined, and
// whatever takes it returns an error.
class TensorShape : public PartialTensorShape {
 public:
  TensorShape() : PartialTensorShape(ScalarTag()) {}
  TensorShape(absl::Span<const int64_t> sizes) : PartialTensorShape(sizes) {}
  TensorShape(std::initializer_list<int64_t> sizes) : PartialTensorShape(sizes) {}
  TensorShape(const Dims& sizes) : PartialTensorShape(sizes) {}
  explicit TensorShape(const TensorShapeProto& proto) : PartialTensorShape(proto) {}
  explicit TensorShape(const PartialTensorShape& shape) : PartialTensorShape(shape) {}

  bool IsSameSize(const TensorShape& other) const { return *this == other; }
  // The product of dimensions [begin, end), with the bounds read as Subshape reads them.
  int64_t Count(int begin, int end = kMaxRank + 1) const;
};

std::ostream& operator<<(std::ostream& stream, const PartialTensorShape& shape);

}  // namespace runnel
