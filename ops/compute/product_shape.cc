#include "runnel/ops/compute/product_shape.h"

#include <functional>
#include <numeric>
#include <utility>

namespace runnel::internal {
namespace {

// Makes rows of an axis over which only a and c move.
bool JoinRows(ProductShape& shape, int axis) {
  if (shape.b.batch_strides[axis] != 0) return false;
  const int64_t a_stride = shape.a.batch_strides[axis];
  const int64_t c_stride = shape.c.batch_strides[axis];
  if (shape.m == 1 && shape.a.column_stride == 1) {
    shape.a.row_stride = a_stride;
    shape.c.row_stride = c_stride;
  }
  if (a_stride != shape.m * shape.a.row_stride || c_stride != shape.m * shape.c.row_stride) {
    return false;
  }
  shape.m *= shape.batch[axis];
  return true;
}

// Makes an axis part of the next one, if each operand steps evenly over both.
bool JoinNextAxis(ProductShape& shape, int axis) {
  if (axis + 1 == std::ssize(shape.batch)) return false;
  for (const MatrixLayout* layout : {&shape.a, &shape.b, &shape.c}) {
    const Dims& strides = layout->batch_strides;
    if (strides[axis] != strides[axis + 1] * shape.batch[axis + 1]) return false;
  }
  shape.batch[axis + 1] *= shape.batch[axis];
  return true;
}

}  // namespace

ProductShape ProductShape::Simplified() const {
  ProductShape shape = *this;
  for (int axis = std::ssize(batch) - 1; axis >= 0; --axis) {
    if (batch[axis] > 1 && !JoinRows(shape, axis) && !JoinNextAxis(shape, axis)) continue;
    for (Dims* dims :
         {&shape.batch, &shape.a.batch_strides, &shape.b.batch_strides, &shape.c.batch_strides}) {
      dims->erase(dims->begin() + axis);
    }
  }
  return shape;
}

int64_t ProductShape::count() const {
  return std::accumulate(batch.begin(), batch.end(), int64_t{1}, std::multiplies());
}

ProductShape::Offsets ProductShape::OffsetsOf(int64_t index) const {
  Offsets offsets;
  for (int axis = std::ssize(batch) - 1; index > 0; --axis) {
    // Divisions show beside a small product, and the first axis needs none.
    const int64_t rest = axis == 0 ? 0 : index / batch[axis];
    const int64_t at = std::exchange(index, rest) - rest * batch[axis];
    offsets.a += at * a.batch_strides[axis];
    offsets.b += at * b.batch_strides[axis];
    offsets.c += at * c.batch_strides[axis];
  }
  return offsets;
}

void ProductShape::AppendAxis(int64_t size, const Offsets& strides) {
  batch.push_back(size);
  a.batch_strides.push_back(strides.a);
  b.batch_strides.push_back(strides.b);
  c.batch_strides.push_back(strides.c);
}

}  // namespace runnel::internal
