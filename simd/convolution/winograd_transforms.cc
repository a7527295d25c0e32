#include "runnel/simd/convolution/winograd_transforms.h"

#include <algorithm>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/winograd_transforms.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/convolution/winograd_axis-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
constexpr size_t kLanes = hn::MaxLanes(Tag<T>());

constexpr size_t kMaxTaps = 5;

// to[i] = the sum over j < taps of weight(point, j, taps) * from[j * stride + i], for i < count.
template <typename T>
HWY_NOINLINE void Combine(double weight(size_t, size_t, size_t), size_t point, size_t taps,
                          const T* from, size_t stride, size_t count, T* HWY_RESTRICT to) {
  const Tag<T> d;
  T weights[kMaxTaps];
  for (size_t j = 0; j < taps; ++j) weights[j] = static_cast<T>(weight(point, j, taps));
  for (size_t i = 0; i < count; i += kLanes<T>) {
    Vector<T> sum = hn::Mul(hn::Set(d, weights[0]), hn::Load(d, from + i));
    RUNNEL_UNROLLED for (size_t j = 1; j < kMaxTaps; ++j) {
      if (j < taps)
        sum = hn::MulAdd(hn::Set(d, weights[j]), hn::Load(d, from + j * stride + i), sum);
    }
    hn::Store(sum, d, to + i);
  }
}

template <typename T, size_t kForm>
void TransformTaps(const void* taps, size_t size, void* points) {
  constexpr Winograd::Form kSize = Winograd::kForms[kForm];
  constexpr size_t kHigh = kSize.patch_rows - kSize.rows + 1;
  constexpr size_t kWide = kSize.patch_columns - kSize.columns + 1;
  constexpr size_t kChunk = 4096 / sizeof(T);  // A row of the filter stays in the L1 cache.
  HWY_ALIGN T row[kWide * kChunk];
  for (size_t first = 0; first < size; first += kChunk) {
    const size_t count = std::min(kChunk, size - first);
    T* to = static_cast<T*>(points) + first;
    for (size_t y = 0; y < kSize.patch_rows; ++y) {
      for (size_t x = 0; x < kWide; ++x) {
        Combine(AxisTransform<T, kSize.patch_rows>::FilterWeight, y, kHigh,
                static_cast<const T*>(taps) + x * size + first, kWide * size, count,
                row + x * kChunk);
      }
      for (size_t x = 0; x < kSize.patch_columns; ++x, to += size) {
        Combine(AxisTransform<T, kSize.patch_columns>::FilterWeight, x, kWide, row, kChunk, count,
                to);
      }
    }
  }
}

template <typename V>
HWY_INLINE auto Total(V x) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), x));
}

// Every window holds one of the patch's central pixels. Returns whether each of those is by itself
// within the spread, which costs one more operation for each load and settles nearly all tiles.
template <typename T, size_t kHigh, size_t kWide>
bool TransformPatch(const WinogradPatch& patch, void* to_points, size_t point_stride) {
  T* points = static_cast<T*>(to_points);
  constexpr size_t kQuarters = kHigh == 1 ? 2 : 4;
  const Tag<T> d;
  const size_t channels = patch.channels;
  Vector<T> half_done[kHigh][kWide];
  // The squares are summed by quarters of the patch, which keeps the chains of additions short.
  Vector<T> centre[kQuarters], around[kQuarters];
  RUNNEL_UNROLLED for (size_t i = 0; i < kQuarters; ++i) centre[i] = around[i] = hn::Zero(d);
  for (size_t slice = 0; slice < patch.slices; ++slice, points += channels) {
    const void* const* pixels = patch.pixels + slice * kHigh * kWide;
    for (size_t next = 0; next < channels; next += kLanes<T>) {
      // A ragged last vector is moved left until it is full.
      const size_t c = std::min(next, channels - kLanes<T>);
      RUNNEL_UNROLLED for (size_t y = 0; y < kHigh; ++y) {
        Vector<T> in[kWide];
        RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) {
          in[x] = hn::LoadU(d, static_cast<const T*>(pixels[y * kWide + x]) + c);
          const bool central = y - (kHigh - 1) / 2 < 2 && x - (kWide - 1) / 2 < 2;
          Vector<T>& squares = (central ? centre : around)[2 * (2 * y >= kHigh) + (2 * x >= kWide)];
          squares = hn::MulAdd(in[x], in[x], squares);
        }
        AxisTransform<T, kWide>::Input(in, half_done[y]);
      }
      const auto finish_column = [&](size_t x) HWY_ATTR __attribute__((always_inline)) {
        Vector<T> in[kHigh], out[kHigh];
        RUNNEL_UNROLLED for (size_t y = 0; y < kHigh; ++y) in[y] = half_done[y][x];
        AxisTransform<T, kHigh>::Input(in, out);
        T* const to = points + x * point_stride + c;
        RUNNEL_UNROLLED for (size_t y = 0; y < kHigh; ++y) {
          hn::StoreU(out[y], d, to + y * kWide * point_stride);
        }
      };
      if constexpr (kHigh == 1) {
        RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) finish_column(x);
      } else {
        for (size_t x = 0; x < kWide; ++x) finish_column(x);
      }
    }
  }
  RUNNEL_UNROLLED for (size_t i = 1; i < kQuarters; ++i) around[0] = hn::Add(around[0], around[i]);
  T squares = Total(around[0]);
  T least = std::numeric_limits<T>::infinity();
  RUNNEL_UNROLLED for (size_t i = 0; i < kQuarters; ++i) {
    const T pixel = Total(centre[i]);
    squares += pixel;
    least = std::min(least, pixel);
  }
  return IsWithinSpread(squares, least);
}

template <typename T, size_t kHigh, size_t kWide>
void SumSquares(const WinogradPatch& patch, double* squares) {
  const Tag<T> d;
  for (size_t y = 0; y < kHigh; ++y) {
    Vector<T> sums[kWide];
    RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) sums[x] = hn::Zero(d);
    for (size_t slice = 0; slice < patch.slices; ++slice) {
      const void* const* pixels = patch.pixels + (slice * kHigh + y) * kWide;
      for (size_t next = 0; next < patch.channels; next += kLanes<T>) {
        const size_t c = std::min(next, patch.channels - kLanes<T>);
        RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) {
          const Vector<T> in = hn::LoadU(d, static_cast<const T*>(pixels[x]) + c);
          sums[x] = hn::MulAdd(in, in, sums[x]);
        }
      }
    }
    RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) squares[y * kWide + x] = Total(sums[x]);
  }
}

template <typename T, size_t kForm>
void RestoreTile(const void* products, size_t point_stride, size_t channels, size_t rows,
                 size_t columns, size_t line_stride, const LayerOutput& output) {
  const T* const points = static_cast<const T*>(products);
  constexpr Winograd::Form kSize = Winograd::kForms[kForm];
  constexpr size_t kHigh = kSize.patch_rows, kWide = kSize.patch_columns;
  const Tag<T> d;
  const Vector<T> low = hn::Set(d, output.activation.min);
  const Vector<T> high = hn::Set(d, output.activation.max);
  const auto* const biases = static_cast<const T*>(output.bias);
  const auto* const residual = static_cast<const T*>(output.residual);
  T* const data = static_cast<T*>(output.data);
  const size_t stride = output.stride;
  Vector<T> half_done[kWide][kSize.rows];
  for (size_t next = 0; next < channels; next += kLanes<T>) {
    const size_t c = std::min(next, channels - kLanes<T>);
    for (size_t x = 0; kHigh > 1 && x < kWide; ++x) {
      Vector<T> in[kHigh];
      const T* from = points + x * point_stride + c;
      RUNNEL_UNROLLED for (size_t y = 0; y < kHigh; ++y) {
        in[y] = hn::LoadU(d, from + y * kWide * point_stride);
      }
      AxisTransform<T, kHigh>::Output(in, half_done[x]);
    }
    const Vector<T> bias = biases == nullptr ? hn::Zero(d) : hn::LoadU(d, biases + c);
    for (size_t y = 0; y < rows; ++y) {
      Vector<T> in[kWide], out[kSize.columns];
      RUNNEL_UNROLLED for (size_t x = 0; x < kWide; ++x) {
        in[x] = kHigh > 1 ? half_done[x][y] : hn::LoadU(d, points + x * point_stride + c);
      }
      AxisTransform<T, kWide>::Output(in, out);
      RUNNEL_UNROLLED for (size_t x = 0; x < kSize.columns; ++x) {
        if (x == columns) break;
        const size_t at = y * line_stride + x * stride + c;
        Vector<T> sum = hn::Add(out[x], bias);
        if (residual != nullptr) sum = hn::Add(sum, hn::LoadU(d, residual + at));
        hn::StoreU(AtMost(AtLeast(sum, low), high), d, data + at);
      }
    }
  }
}

template <typename T, size_t kForm>
constexpr WinogradTransforms MakeTransforms() {
  constexpr size_t kHigh = Winograd::kForms[kForm].patch_rows;
  constexpr size_t kWide = Winograd::kForms[kForm].patch_columns;
  static_assert(kHigh * kWide <= WinogradPatch::kMaxPixels);
  return {&TransformTaps<T, kForm>, &TransformPatch<T, kHigh, kWide>, &SumSquares<T, kHigh, kWide>,
          &RestoreTile<T, kForm>};
}

template <typename T, size_t... kForm>
WinogradTransforms TransformsOf(size_t form, std::index_sequence<kForm...>) {
  static constexpr WinogradTransforms kTransforms[] = {MakeTransforms<T, kForm>()...};
  return kTransforms[form];
}

WinogradTransforms PickTransforms(Element element, size_t form) {
  constexpr auto kForms = std::make_index_sequence<std::size(Winograd::kForms)>();
  return element == Element::kFloat ? TransformsOf<float>(form, kForms)
                                    : TransformsOf<double>(form, kForms);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickTransforms);

WinogradTransforms WinogradTransforms::For(Element element, size_t form) {
  return HWY_DYNAMIC_DISPATCH(PickTransforms)(element, form);
}

}  // namespace runnel::internal::simd
#endif
