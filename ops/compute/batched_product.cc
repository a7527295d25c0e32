#include "runnel/ops/compute/batched_product.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"
#include "runnel/base/watched_algorithms.h"
#include "runnel/ops/compute/epilogue.h"
#include "runnel/ops/compute/typed_product.h"
#include "runnel/ops/kernel/counted_memory.h"
#include "runnel/simd/gemm/gemv.h"
#include "runnel/simd/gemm/product_split.h"

namespace runnel::internal {
namespace {

// A dot product shorter than this spends most of its time adding up the lanes of a vector.
constexpr int64_t kShortestDot = 16;
// Packing b block by block reads all of a once for each block. That costs more than packing b
// first, once a no longer fits the L2 cache and b has several blocks.
constexpr int64_t kLargeOperandFloats = (512 << 10) / sizeof(float);
constexpr int64_t kFewestRowsToPackFirst = 192;
constexpr int64_t kFewestColumnsToPackFirst = 192;
constexpr double kPackingNanosecondsPerFloat = 0.3;

// Drops the batch axes of one element, and makes rows of those over which only a and c move.
void Simplify(ProductShape& shape) {
  for (int axis = std::ssize(shape.batch) - 1; axis >= 0; --axis) {
    const int64_t size = shape.batch[axis];
    if (size > 1) {
      if (shape.b.batch_strides[axis] != 0) continue;
      const int64_t a_stride = shape.a.batch_strides[axis];
      const int64_t c_stride = shape.c.batch_strides[axis];
      if (shape.m == 1 && shape.a.column_stride == 1) {
        shape.a.row_stride = a_stride;
        shape.c.row_stride = c_stride;
      }
      if (a_stride != shape.m * shape.a.row_stride || c_stride != shape.m * shape.c.row_stride) {
        continue;
      }
      shape.m *= size;
    }
    for (Dims* dims :
         {&shape.batch, &shape.a.batch_strides, &shape.b.batch_strides, &shape.c.batch_strides}) {
      dims->erase(dims->begin() + axis);
    }
  }
}

// A matrix of one column is not transposed, whatever its strides.
simd::MatrixView View(const float* data, const MatrixLayout& layout, int64_t columns) {
  const bool transposed = layout.column_stride != 1 && columns > 1;
  return {data, static_cast<size_t>(transposed ? layout.column_stride : layout.row_stride),
          transposed};
}

simd::LayerOutput Shifted(simd::LayerOutput output, int64_t offset) {
  output.data += offset;
  if (output.residual != nullptr) output.residual += offset;
  return output;
}

// The epilogue of a vector of sums. `step` is 1 along a row, and 0 down a column.
void FinishVector(const simd::LayerOutput& output, const float* scale, simd::IndexRange range,
                  size_t step) {
  float* const y = output.data;
  if (scale != nullptr || output.bias != nullptr || output.residual != nullptr) {
    for (size_t i = range.begin; i < range.end; ++i) {
      if (scale != nullptr) y[i] *= scale[i * step];
      if (output.bias != nullptr) y[i] += output.bias[i * step];
      if (output.residual != nullptr) y[i] += output.residual[i];
    }
  }
  simd::Activate(output.activation, y + range.begin, range.size());
}

}  // namespace

BatchedProduct::BatchedProduct(DataType type, ProductShape shape)
    : type_(type), shape_(std::move(shape)), depth_(1, shape_.k), panels_(shape_.n) {
  Simplify(shape_);
  for (const int64_t size : shape_.batch) count_ *= size;
  const bool long_sums = shape_.k >= kShortestDot;
  if (type != DT_FLOAT) {
    method_ = Method::kTyped;
  } else if (long_sums && shape_.n == 1 && shape_.b.row_stride == 1 && shape_.c.row_stride == 1) {
    method_ = Method::kMatrixTimesColumn;
  } else if (long_sums && shape_.m == 1 && shape_.a.column_stride == 1) {
    method_ = Method::kRowTimesMatrix;
  } else {
    method_ = Method::kTiles;
  }
}

bool BatchedProduct::Pack(KernelSetup& setup, const Tensor& b, const Tensor* scale) {
  if (method_ == Method::kTyped || method_ == Method::kMatrixTimesColumn || shape_.k == 0) {
    return false;
  }
  method_ = Method::kTiles;  // Also if there is no room to pack, so that the bits are the same.
  // Columns are padded to whole vectors, so narrow matrices grow many times over.
  const int64_t size = shape_.k * shape_.n, count = b.NumElements() / size;
  const size_t packed_size = simd::PackedMatrices(depth_, panels_, nullptr).matrix_size();
  if (!HasRoomFor(count * packed_size * sizeof(float))) return false;
  const std::string key =
      Text("matrices", Dims{shape_.k, shape_.n, shape_.b.row_stride, shape_.b.column_stride});
  packed_ = SharedWeights(setup, key, {&b, scale}, count * packed_size, [&] {
    simd::PackedMatrices packed(count, depth_, shape_.n);
    for (int64_t i = 0; i < count; ++i) {
      packed.Pack(i, View(FloatsOrNull(&b) + i * size, shape_.b, shape_.n), FloatsOrNull(scale));
    }
    return packed;
  });
  return true;
}

void BatchedProduct::UseScratch(KernelSetup& setup) {
  packs_into_scratch_ = method_ == Method::kTiles && packed_ == nullptr && count_ == 1 &&
                        shape_.m >= kFewestRowsToPackFirst &&
                        shape_.n >= kFewestColumnsToPackFirst &&
                        shape_.m * shape_.k >= kLargeOperandFloats;
  if (!packs_into_scratch_) return;
  setup.ReserveScratch(simd::PackedMatrices(depth_, panels_, nullptr).matrix_size() *
                       sizeof(float));
}

simd::PackedMatrices BatchedProduct::PackIntoScratch(const KernelContext& context, const float* b,
                                                     const float* scale) const {
  simd::PackedMatrices packed(depth_, panels_, context.scratch<float>());
  const size_t panels = panels_.count();
  const double nanoseconds = kPackingNanosecondsPerFloat * depth_[0].size() * panels_.usual_width();
  context.ParallelFor(depth_.count() * panels, nanoseconds, [&](size_t begin, size_t end) {
    while (begin < end) {
      const simd::IndexRange part{begin % panels, std::min(panels, begin % panels + end - begin)};
      packed.PackPart(0, View(b, shape_.b, shape_.n), scale, begin / panels, part);
      begin += part.size();
    }
  });
  return packed;
}

BatchedProduct::Offsets BatchedProduct::OffsetsOf(int64_t index) const {
  Offsets offsets;
  for (int axis = std::ssize(shape_.batch) - 1; index > 0; --axis) {
    const int64_t at = index % shape_.batch[axis];
    index /= shape_.batch[axis];
    offsets.a += at * shape_.a.batch_strides[axis];
    offsets.b += at * shape_.b.batch_strides[axis];
    offsets.c += at * shape_.c.batch_strides[axis];
  }
  return offsets;
}

void BatchedProduct::Run(const KernelContext& context, const void* a, const void* b,
                         void* c) const {
  if (method_ == Method::kTyped) {
    return RunTyped(context, static_cast<const char*>(a), static_cast<const char*>(b),
                    static_cast<char*>(c));
  }
  Run(context, static_cast<const float*>(a), static_cast<const float*>(b), nullptr,
      {.data = static_cast<float*>(c)});
}

void BatchedProduct::Run(const KernelContext& context, const float* a, const float* b,
                         const float* scale, simd::LayerOutput output) const {
  output.stride = shape_.c.row_stride;
  if (method_ == Method::kTiles) return RunTiles(context, a, b, scale, output);
  RunVectors(context, a, b, scale, output);
}

void BatchedProduct::RunTiles(const KernelContext& context, const float* a, const float* b,
                              const float* scale, const simd::LayerOutput& output) const {
  std::optional<simd::PackedMatrices> packed_now;
  const simd::PackedMatrices* const packed =
      packs_into_scratch_ ? &packed_now.emplace(PackIntoScratch(context, b, scale)) : packed_.get();
  const simd::ProductSplit split(context.num_threads(), count_, shape_.m, shape_.k, panels_,
                                 packed != nullptr, InterruptScope::IsWatching());
  const int64_t parts = split.count();
  context.ParallelFor(count_ * parts, split.nanoseconds_each(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Offsets at = OffsetsOf(i / parts);
      const simd::MatrixRows rows(View(a + at.a, shape_.a, shape_.k));
      if (packed != nullptr) {
        simd::Multiply(rows, *packed, at.b / (shape_.k * shape_.n), split[i % parts],
                       Shifted(output, at.c));
      } else {
        simd::Multiply(rows, View(b + at.b, shape_.b, shape_.n), scale, depth_, panels_,
                       split[i % parts], Shifted(output, at.c));
      }
    }
  });
}

void BatchedProduct::RunVectors(const KernelContext& context, const float* a, const float* b,
                                const float* scale, const simd::LayerOutput& output) const {
  // Whole cache lines, and enough of them in a row for the hardware to prefetch.
  constexpr size_t kUnit = 256;
  const bool row = method_ == Method::kRowTimesMatrix;
  const size_t length = row ? shape_.n : shape_.m;
  const int64_t parts = simd::CeilDiv(length, kUnit);
  const double nanoseconds = simd::ProductNanoseconds(1, shape_.k, std::min(length, kUnit));
  context.ParallelFor(count_ * parts, nanoseconds, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t first = begin % parts;
      const int64_t last = std::min(parts, first + end - begin);
      const simd::IndexRange range{first * kUnit, std::min(length, last * kUnit)};
      const Offsets at = OffsetsOf(begin / parts);
      simd::MatrixView matrix =
          row ? View(b + at.b, shape_.b, shape_.n) : View(a + at.a, shape_.a, shape_.k);
      if (!row) matrix.transposed = !matrix.transposed;
      simd::MultiplyVector(row ? a + at.a : b + at.b, matrix, shape_.k, range, output.data + at.c);
      FinishVector(Shifted(output, at.c), scale, range, row ? 1 : 0);
      begin += last - first;
    }
  });
}

void BatchedProduct::RunTyped(const KernelContext& context, const char* a, const char* b,
                              char* c) const {
  constexpr int64_t kBandRows = 32;
  const AddProduct add_product = AddProductFor(type_);
  const int64_t bytes = DataTypeSize(type_);
  const int64_t bands = simd::CeilDiv(shape_.m, kBandRows);
  const double nanoseconds =
      kTypedMultiplyAddNanoseconds * std::min(shape_.m, kBandRows) * (shape_.k + 1) * shape_.n;
  const auto matrix = [bytes](const char* data, int64_t offset, const MatrixLayout& layout) {
    return StridedMatrix{data + offset * bytes, layout.row_stride, layout.column_stride,
                         layout.conjugate};
  };
  context.ParallelFor(count_ * bands, nanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Offsets at = OffsetsOf(i / bands);
      const int64_t row = i % bands * kBandRows;
      const int64_t rows = std::min(kBandRows, shape_.m - row);
      const int64_t stride = shape_.c.row_stride;
      char* const band = c + (at.c + row * stride) * bytes;
      for (int64_t r = 0; r < rows; ++r) WatchedFill(band + r * stride * bytes, shape_.n * bytes);
      add_product(rows, shape_.k, shape_.n, matrix(a, at.a + row * shape_.a.row_stride, shape_.a),
                  matrix(b, at.b, shape_.b), band, stride);
    }
  });
}

}  // namespace runnel::internal
