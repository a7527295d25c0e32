// Tensors and shapes under TensorFlow's names, with views in the place of Eigen's maps.
#pragma once

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <vector>

#include "runnel/compat/status.h"
#include "runnel/tensor/tensor.h"
#include "runnel/tensor/tensor_proto.h"

namespace tensorflow {

using runnel::Allocator, runnel::cpu_allocator;
using runnel::PartialTensorShape, runnel::Tensor, runnel::TensorShape;
using runnel::TensorProto, runnel::TensorShapeProto;

template <typename T, int kRank = 1>
struct TTypes {
  using Tensor = runnel::TensorView<T, kRank>;
  using ConstTensor = runnel::TensorView<const T, kRank>;
  using Scalar = runnel::TensorView<T, 0>;
  using ConstScalar = runnel::TensorView<const T, 0>;
  using Flat = runnel::TensorView<T, 1>;
  using ConstFlat = runnel::TensorView<const T, 1>;
  using Vec = Flat;
  using ConstVec = ConstFlat;
  using Matrix = runnel::TensorView<T, 2>;
  using ConstMatrix = runnel::TensorView<const T, 2>;
};

struct TensorShapeUtils {
  static bool IsScalar(const TensorShape& shape) { return shape.dims() == 0; }
  static bool IsVector(const TensorShape& shape) { return shape.dims() == 1; }
  static bool IsVectorOrHigher(const TensorShape& shape) { return shape.dims() >= 1; }
  static bool IsMatrix(const TensorShape& shape) { return shape.dims() == 2; }
  static bool IsMatrixOrHigher(const TensorShape& shape) { return shape.dims() >= 2; }
  static bool IsSquareMatrix(const TensorShape& shape) {
    return IsMatrix(shape) && shape.dim(0) == shape.dim(1);
  }
  static bool StartsWith(const TensorShape& shape, const TensorShape& prefix) {
    return shape.Subshape(0, prefix.dims()) == prefix;
  }

  template <typename Sizes>
  static Status MakeShape(const Sizes& sizes, TensorShape* shape) {
    const TensorShape made(runnel::Dims(sizes.begin(), sizes.end()));
    TF_RETURN_IF_ERROR(made.Validate());
    if (!made.IsFullyDefined()) return errors::InvalidArgument("a size is negative in ", made);
    *shape = made;
    return OkStatus();
  }
  template <typename Size>
  static Status MakeShape(const Size* sizes, int64_t count, TensorShape* shape) {
    return MakeShape(absl::MakeConstSpan(sizes, count), shape);
  }
};

// Whether 0 <= index < limit.
template <typename Index, typename Limit>
bool FastBoundsCheck(Index index, Limit limit) {
  return std::cmp_greater_equal(index, 0) && std::cmp_less(index, limit);
}

namespace tensor {

// Holds nothing if memory runs out.
inline Tensor DeepCopy(const Tensor& other) { return other.DeepCopy().value_or(Tensor()); }

}  // namespace tensor
}  // namespace tensorflow

namespace runnel {

// As Eigen prints a tensor: aligned columns, a line for each row, and a gap between matrices.
template <typename T, size_t N>
std::ostream& operator<<(std::ostream& stream, const TensorView<T, N>& view) {
  std::vector<std::string> cells;
  size_t width = 0;
  for (const T& value : view) {
    std::ostringstream cell;
    cell.copyfmt(stream);
    tensorflow::compat_internal::PrintOperand(cell, value);
    width = std::max(width, cells.emplace_back(cell.str()).size());
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    if (i > 0) {
      const size_t row = N > 0 ? view.dimension(N - 1) : 1;
      const size_t matrix = N > 1 ? row * view.dimension(N - 2) : row;
      stream << (i % row != 0 ? " " : i % matrix != 0 ? "\n" : "\n\n");
    }
    stream << std::setw(static_cast<int>(width)) << cells[i];
  }
  return stream;
}

}  // namespace runnel
