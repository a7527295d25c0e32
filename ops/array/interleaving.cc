#include "runnel/ops/array/interleaving.h"

#include <algorithm>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/interleave.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Threads get whole blocks of rows, so that they write whole cache lines.
constexpr int64_t kBlockRows = 256;

// The bytes in a row of each of `count` parts, or 0 if there is no loop for them.
template <typename ShapeOf>
int64_t PartBytes(DataType type, int count, int64_t rows, ShapeOf shape_of) {
  if (!IsPlain(type) || rows < 2) return 0;
  const int64_t bytes = shape_of(0).num_elements() / rows * ElementBytes(type);
  if (!simd::CanInterleave(count, bytes)) return 0;
  for (int i = 1; i < count; ++i) {
    if (shape_of(i).num_elements() != shape_of(0).num_elements()) return 0;
  }
  return bytes;
}

template <typename Move>
Kernel RowsKernel(int64_t rows, int64_t row_bytes, Move move) {
  const double nanoseconds =
      static_cast<double>(2 * kBlockRows * row_bytes) / simd::kBytesPerNanosecond;
  return [=](KernelContext& c) {
    c.ParallelFor(
        (rows + kBlockRows - 1) / kBlockRows, nanoseconds, [&](int64_t begin, int64_t end) {
          move(c, begin * kBlockRows, std::min(rows, end * kBlockRows) - begin * kBlockRows);
        });
  };
}

}  // namespace

Kernel InterleavingKernel(KernelSetup& s, int first, int count, int64_t rows) {
  const int64_t bytes =
      PartBytes(s.output_type(0), count, rows, [&](int i) { return s.input(first + i); });
  if (bytes == 0) return {};
  const auto join = simd::InterleavingLoopsFor(count, bytes).join;
  return RowsKernel(rows, count * bytes, [=](const KernelContext& c, int64_t row, int64_t size) {
    const char* parts[simd::kMaxInterleaved];
    for (int i = 0; i < count; ++i) parts[i] = c.input<char>(first + i) + row * bytes;
    join(parts, c.output<char>() + row * count * bytes, size);
  });
}

Kernel DeinterleavingKernel(KernelSetup& s, int input, int64_t rows) {
  const int count = s.num_outputs();
  const int64_t bytes =
      PartBytes(s.output_type(0), count, rows, [&](int i) { return s.output(i); });
  if (bytes == 0) return {};
  const auto split = simd::InterleavingLoopsFor(count, bytes).split;
  return RowsKernel(rows, count * bytes, [=](const KernelContext& c, int64_t row, int64_t size) {
    char* parts[simd::kMaxInterleaved];
    for (int i = 0; i < count; ++i) parts[i] = c.output<char>(i) + row * bytes;
    split(c.input<char>(input) + row * count * bytes, parts, size);
  });
}

}  // namespace runnel::internal
