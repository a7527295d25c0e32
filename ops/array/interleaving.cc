#include "runnel/ops/array/interleaving.h"

#include <algorithm>
#include <cstring>

#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/movement/interleave.h"
#include "runnel/simd/movement/transpose.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

// Threads get whole blocks of rows, so that they write whole cache lines.
constexpr int64_t kBlockRows = 256;

// With more parts than one shuffle takes, rows are transposed through a buffer that stays in L1.
constexpr int64_t kBufferBytes = 8192;
constexpr int kMaxParts = 64;

// The bytes in a row of each of `count` parts, or 0 if there is no loop for them.
template <typename ShapeOf>
int64_t PartBytes(DataType type, int count, int64_t rows, ShapeOf shape_of) {
  if (!IsPlain(type) || rows < 2 || count < 2) return 0;
  const int64_t bytes = shape_of(0).num_elements() / rows * ElementBytes(type);
  // A transposition needs 16 bytes each way.
  const bool can_transpose = simd::CanInterleave(2, bytes) && count <= kMaxParts &&
                             std::min<int64_t>(count, rows) * bytes >= 16;
  if (!simd::CanInterleave(count, bytes) && !can_transpose) return 0;
  for (int i = 1; i < count; ++i) {
    if (shape_of(i).num_elements() != shape_of(0).num_elements()) return 0;
  }
  return bytes;
}

template <typename Move>
Kernel RowsKernel(int64_t rows, int64_t row_bytes, bool is_buffered, Move move) {
  const int64_t most = is_buffered ? kBufferBytes / row_bytes / 16 * 16 : rows;
  const double nanoseconds =
      static_cast<double>(2 * kBlockRows * row_bytes) / simd::Core().bytes_per_nanosecond;
  return [=](KernelContext& c) {
    c.ParallelFor((rows + kBlockRows - 1) / kBlockRows, nanoseconds,
                  [&](int64_t begin, int64_t end) {
                    const int64_t stop = std::min(rows, end * kBlockRows);
                    for (int64_t row = begin * kBlockRows; row < stop; row += most)
                      move(c, row, std::min(most, stop - row));
                  });
  };
}

}  // namespace

Kernel InterleavingKernel(KernelSetup& s, int first, int count, int64_t rows) {
  const int64_t bytes =
      PartBytes(s.output_type(0), count, rows, [&](int i) { return s.input(first + i); });
  if (bytes == 0) return {};
  if (count > simd::kMaxInterleaved) {
    return RowsKernel(rows, count * bytes, /*is_buffered=*/true,
                      [=](const KernelContext& c, int64_t row, int64_t size) {
                        alignas(64) char buffer[kBufferBytes];
                        for (int i = 0; i < count; ++i)
                          std::memcpy(buffer + i * size * bytes,
                                      c.input<char>(first + i) + row * bytes, size * bytes);
                        simd::TransposeMatrix(bytes, count, size, buffer, size,
                                              c.output<char>() + row * count * bytes, count);
                      });
  }
  const auto join = simd::InterleavingLoopsFor(count, bytes).join;
  return RowsKernel(rows, count * bytes, /*is_buffered=*/false,
                    [=](const KernelContext& c, int64_t row, int64_t size) {
                      const char* parts[simd::kMaxInterleaved];
                      for (int i = 0; i < count; ++i)
                        parts[i] = c.input<char>(first + i) + row * bytes;
                      join(parts, c.output<char>() + row * count * bytes, size);
                    });
}

Kernel DeinterleavingKernel(KernelSetup& s, int input, int64_t rows) {
  const int count = s.num_outputs();
  const int64_t bytes =
      PartBytes(s.output_type(0), count, rows, [&](int i) { return s.output(i); });
  if (bytes == 0) return {};
  if (count > simd::kMaxInterleaved) {
    return RowsKernel(
        rows, count * bytes, /*is_buffered=*/true,
        [=](const KernelContext& c, int64_t row, int64_t size) {
          alignas(64) char buffer[kBufferBytes];
          simd::TransposeMatrix(bytes, size, count, c.input<char>(input) + row * count * bytes,
                                count, buffer, size);
          for (int i = 0; i < count; ++i)
            std::memcpy(c.output<char>(i) + row * bytes, buffer + i * size * bytes, size * bytes);
        });
  }
  const auto split = simd::InterleavingLoopsFor(count, bytes).split;
  return RowsKernel(rows, count * bytes, /*is_buffered=*/false,
                    [=](const KernelContext& c, int64_t row, int64_t size) {
                      char* parts[simd::kMaxInterleaved];
                      for (int i = 0; i < count; ++i) parts[i] = c.output<char>(i) + row * bytes;
                      split(c.input<char>(input) + row * count * bytes, parts, size);
                    });
}

}  // namespace runnel::internal
