#include "runnel/simd/gemm/packing.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/packing.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <size_t kBytes>
void TransposeOneByOne(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
                       size_t to_stride) {
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) {
      std::memcpy(static_cast<char*>(to) + (j * to_stride + i) * kBytes,
                  static_cast<const char*>(from) + (i * from_stride + j) * kBytes, kBytes);
    }
  }
}

#if HWY_TARGET == HWY_SCALAR

template <typename D>
constexpr auto TransposeByVectors = TransposeOneByOne<sizeof(hn::TFromD<D>)>;

#else

// A vector of 128-bit blocks that lie `step` apart. The load unit does the shuffles across blocks.
template <typename D, typename T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> GatherBlocks(D d, const T* from, [[maybe_unused]] size_t step) {
  constexpr size_t kBlocks = hn::MaxLanes(D()) * sizeof(T) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, GatherBlocks(half, from + kBlocks / 2 * step, step),
                       GatherBlocks(half, from, step));
  }
}

// Takes tiles as high as a vector and as wide as a block. The last each way overlaps the one
// before.
template <typename D>
void TransposeByVectors(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
                        size_t to_stride) {
  using T = hn::TFromD<D>;
  constexpr size_t kHeight = hn::MaxLanes(D()), kWidth = 16 / sizeof(T);
  if (rows < kWidth || columns < kWidth) {
    return TransposeOneByOne<sizeof(T)>(from, from_stride, rows, columns, to, to_stride);
  }
  if constexpr (kHeight > kWidth) {
    if (rows < kHeight) {
      return TransposeByVectors<hn::Half<D>>(from, from_stride, rows, columns, to, to_stride);
    }
  }
  const D d;
  for (size_t next_row = 0; next_row < rows; next_row += kHeight) {
    const size_t i = std::min(next_row, rows - kHeight);
    for (size_t next_column = 0; next_column < columns; next_column += kWidth) {
      const size_t j = std::min(next_column, columns - kWidth);
      const T* const in = static_cast<const T*>(from) + i * from_stride + j;
      hn::Vec<D> v[kWidth], mixed[kWidth];
      RUNNEL_UNROLLED for (size_t r = 0; r < kWidth; ++r) {
        v[r] = GatherBlocks(d, in + r * from_stride, kWidth * from_stride);
      }
      RUNNEL_UNROLLED for (size_t round = 1; round < kWidth; round *= 2) {
        RUNNEL_UNROLLED for (size_t r = 0; r < kWidth / 2; ++r) {
          mixed[2 * r] = hn::InterleaveLower(d, v[r], v[r + kWidth / 2]);
          mixed[2 * r + 1] = hn::InterleaveUpper(d, v[r], v[r + kWidth / 2]);
        }
        RUNNEL_UNROLLED for (size_t r = 0; r < kWidth; ++r) v[r] = mixed[r];
      }
      RUNNEL_UNROLLED for (size_t r = 0; r < kWidth; ++r) {
        hn::StoreU(v[r], d, static_cast<T*>(to) + (j + r) * to_stride + i);
      }
    }
  }
}

#endif

auto TransposeLoop(size_t bytes) {
  return bytes == 4   ? TransposeByVectors<hn::ScalableTag<uint32_t>>
         : bytes == 8 ? TransposeByVectors<hn::ScalableTag<uint64_t>>
         : bytes == 1 ? TransposeOneByOne<1>
         : bytes == 2 ? TransposeOneByOne<2>
                      : TransposeOneByOne<16>;
}

// Some rows of B that are one vector wide, and the place where they are packed.
template <typename T>
struct Slice {
  IndexRange rows;
  size_t column;
  size_t columns;  // Fewer than a vector's lanes only if the layout is narrow.
  T* to;
  size_t to_stride;
};

template <typename T, void kPack(const PackingJob&, const Slice<T>&)>
void PackSlices(const PackingJob& job) {
  constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  const Panels layout = job.layout;
  const IndexRange rows{job.block.first, job.block.first + job.block.size()};
  if (layout.narrow()) std::fill_n(static_cast<T*>(job.packed), rows.size() * kLanes, T{0});
  // B is read in the order it lies in memory, a few rows at a time: no more streams than the L1
  // cache has ways, in case the stride is a power of two.
  const size_t band = job.b.transposed || layout.narrow() ? rows.size() : 8;
  for (size_t row = rows.begin; row < rows.end; row += band) {
    T* panel_start = static_cast<T*>(job.packed);
    for (size_t panel = job.panels.begin; panel < job.panels.end; ++panel) {
      const size_t vectors = layout.vectors(panel), width = vectors * kLanes;
      for (size_t v = 0; v < vectors; ++v) {
        const size_t offset = v + 1 == vectors ? layout.last_vector(panel) : v * kLanes;
        kPack(job, {{row, std::min(row + band, rows.end)},
                    layout.first_column(panel) + offset,
                    std::min(kLanes, layout.columns()),
                    panel_start + (row - rows.begin) * width + v * kLanes,
                    width});
      }
      panel_start += rows.size() * width;
    }
  }
}

template <typename From>
void PackWidening(const PackingJob& job, const Slice<uint32_t>& slice) {
  const auto [rows, column, columns, to, to_stride] = slice;
  const size_t row_stride = job.b.transposed ? 1 : job.b.stride;
  const size_t column_stride = job.b.transposed ? job.b.stride : 1;
  for (size_t j = 0; j < columns; ++j) {
    const From* const from = static_cast<const From*>(job.b.data) + (column + j) * column_stride;
    for (size_t i = 0; i < rows.size(); ++i)
      to[i * to_stride + j] = from[(rows.begin + i) * row_stride];
  }
}

template <typename T>
HWY_INLINE void PackVectors(const PackingJob& job, const Slice<T>& slice) {
  const hn::ScalableTag<T> d;
  const auto [rows, column, columns, to, to_stride] = slice;
  const bool whole = columns == hn::Lanes(d);
  const FirstLanes<T> lanes(columns);
  const T* from = static_cast<const T*>(job.b.data);
  size_t stride = job.b.stride;
  if (job.b.transposed) {
    TransposeLoop(sizeof(T))(from + column * stride + rows.begin, stride, columns, rows.size(), to,
                             to_stride);
    if (job.scale == nullptr) return;
    from = to;
    stride = to_stride;
  } else {
    from += rows.begin * stride + column;
  }
  const T* const scale = static_cast<const T*>(job.scale);
  const auto factor = scale == nullptr ? hn::Set(d, 1) : lanes.Read(scale + column);
  for (size_t i = 0; i < rows.size(); ++i) {
    auto x = whole ? hn::LoadU(d, from + i * stride) : lanes.Read(from + i * stride);
    if constexpr (std::is_floating_point_v<T>) x = hn::Mul(x, factor);
    hn::Store(x, d, to + i * to_stride);
  }
}

// The rows of a slice come in pairs, one for each row of complex numbers.
template <typename T>
HWY_INLINE void PackComplexSlice(const PackingJob& job, const Slice<T>& slice) {
  const auto [rows, column, columns, to, to_stride] = slice;
  const T* const b = static_cast<const T*>(job.b.data);
  const size_t row_stride = job.b.transposed ? 2 : job.b.stride;
  const size_t column_stride = job.b.transposed ? job.b.stride : 2;
  const T* from = b + rows.begin / 2 * row_stride;
  const T a_sign = job.b.conjugation.a ? -1 : 1, b_sign = job.b.conjugation.b ? -1 : 1;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<T> d;
  if (columns == hn::Lanes(d)) {
    from += column / 2 * column_stride;
    size_t stride = row_stride;
    if (job.b.transposed) {
      TransposeLoop(2 * sizeof(T))(from, column_stride / 2, columns / 2, rows.size() / 2, to,
                                   to_stride);
      from = to;
      stride = 2 * to_stride;
    }
    const auto upper_signs = hn::OddEven(hn::Set(d, b_sign), hn::Set(d, 1));
    const auto lower_signs = hn::OddEven(hn::Set(d, a_sign), hn::Set(d, -a_sign));
    for (size_t i = 0; i < rows.size() / 2; ++i) {
      const auto upper = hn::Mul(hn::LoadU(d, from + i * stride), upper_signs);
      hn::Store(upper, d, to + 2 * i * to_stride);
      hn::Store(hn::Mul(hn::Reverse2(d, upper), lower_signs), d, to + (2 * i + 1) * to_stride);
    }
    return;
  }
#endif
  for (size_t j = 0; j < columns; ++j) {
    const bool imaginary = (column + j) % 2 != 0;
    for (size_t i = 0; i < rows.size() / 2; ++i) {
      const T* const number = from + i * row_stride + (column + j) / 2 * column_stride;
      const T x = number[0], y = number[1] * b_sign;
      to[2 * i * to_stride + j] = imaginary ? y : x;
      to[(2 * i + 1) * to_stride + j] = (imaginary ? x : -y) * a_sign;
    }
  }
}

template <typename T>
constexpr auto RealPacker() {
  if constexpr (sizeof(T) < 4) {
    return &PackSlices<uint32_t, PackWidening<T>>;
  } else {
    return &PackSlices<T, PackVectors<T>>;
  }
}

auto RealLoop(Element operand) {
  return ForElement(operand, []<typename T>() { return RealPacker<T>(); });
}

auto ComplexLoop(Element part) {
  return ForFloating(part, []<typename T>() { return &PackSlices<T, PackComplexSlice<T>>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(RealLoop);
HWY_EXPORT(ComplexLoop);
HWY_EXPORT(TransposeLoop);

void PackReal(const PackingJob& job) {
  HWY_DYNAMIC_DISPATCH(RealLoop)(job.layout.tiles().operand)(job);
}

void PackComplex(const PackingJob& job) {
  HWY_DYNAMIC_DISPATCH(ComplexLoop)(job.layout.tiles().operand)(job);
}

void TransposeElements(size_t bytes, const void* from, size_t from_stride, size_t rows,
                       size_t columns, void* to, size_t to_stride) {
  HWY_DYNAMIC_DISPATCH(TransposeLoop)(bytes)(from, from_stride, rows, columns, to, to_stride);
}

}  // namespace runnel::internal::simd
#endif
