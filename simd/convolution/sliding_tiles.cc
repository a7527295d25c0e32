#include "runnel/simd/convolution/sliding_tiles.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runnel/simd/cpu/index_range.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convolution/sliding_tiles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/accumulate-inl.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

SlidingTiles PickSlidingTiles(size_t, size_t, size_t) { return {}; }

#else

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr size_t kLanes = hn::MaxLanes(Tag());

// The sums, the weights of the taps and one input must fit the registers.
template <size_t kTaps>
constexpr size_t kPixels = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 16
                           : kTaps <= 3                                     ? 12
                                                                            : 8;

// A vector in which `kCount` floats repeat. The load unit does that by itself.
template <size_t kCount>
HWY_INLINE Vector Repeated(const float* from) {
  if constexpr (kCount == 1) {
    return hn::Set(Tag(), *from);
  } else if constexpr (kCount == 2) {
    uint64_t pair;
    std::memcpy(&pair, from, sizeof(pair));
    return hn::BitCast(Tag(), hn::Set(hn::ScalableTag<uint64_t>(), pair));
  } else {
    return hn::LoadDup128(Tag(), from);
  }
}

// Adds adjacent lanes until each output has one, which leaves 1 / kInterleave of the vectors.
template <size_t kInterleave, size_t kCount>
HWY_INLINE void AddUpLanes(Vector (&sums)[kCount]) {
  RUNNEL_UNROLLED for (size_t parts = 2; parts <= kInterleave; parts *= 2) {
    RUNNEL_UNROLLED for (size_t i = 0; i < kCount / parts; ++i) {
      sums[i] = hn::Add(hn::ConcatEven(Tag(), sums[2 * i + 1], sums[2 * i]),
                        hn::ConcatOdd(Tag(), sums[2 * i + 1], sums[2 * i]));
    }
  }
}

// Each input is loaded once, and serves all the taps that it lies under.
template <size_t kTaps, size_t kStride, size_t kInterleave>
void Slide(const SlidingLine& given) {
  constexpr size_t kTile = kPixels<kTaps>;
  const SlidingLine line = given;  // A copy, which no store can be suspected of changing.
  const Tag d;
  for (size_t next = 0; next < line.pixels; next += kTile) {
    const size_t first = std::min(next, line.pixels - kTile);
    Vector sums[kTile];
    RUNNEL_UNROLLED for (Vector& sum : sums) sum = hn::LoadU(d, line.bias);
    const float* weights = line.weights;
    for (size_t step = 0; step < line.steps; ++step, weights += kTaps * kLanes) {
      const float* const inputs = line.inputs[step] + first * kStride * kSlidingPixel;
      Vector taps[kTaps];
      RUNNEL_UNROLLED for (size_t t = 0; t < kTaps; ++t) taps[t] =
          hn::Load(d, weights + t * kLanes);
      _Pragma("GCC unroll 64") for (size_t x = 0; x < (kTile - 1) * kStride + kTaps; ++x) {
        const Vector input = Repeated<kInterleave>(inputs + x * kSlidingPixel);
        RUNNEL_UNROLLED for (size_t t = 0; t < kTaps; ++t) {
          const size_t pixel = (x - t) / kStride;
          if (t <= x && (x - t) % kStride == 0 && pixel < kTile)
            Accumulate(input, taps[t], sums[pixel]);
        }
      }
    }
    AddUpLanes<kInterleave>(sums);
    const Vector low = hn::Set(d, line.min), high = hn::Set(d, line.max);
    const size_t stride = kInterleave == 1 ? line.stride : kLanes;
    float* to = line.results + first * stride / kInterleave;
    RUNNEL_UNROLLED for (size_t i = 0; i < kTile / kInterleave; ++i, to += stride) {
      hn::StoreU(AtMost(AtLeast(sums[i], low), high), d, to);
    }
  }
}

void Copy(const float* from, size_t stride, size_t channels, size_t pixels, float* to) {
  using Part = hn::CappedTag<float, kSlidingPixel>;
  constexpr size_t kPart = hn::MaxLanes(Part());
  for (size_t at = 0; at < kSlidingPixel; at += kPart) {
    if (at + kPart <= channels) {
      _Pragma("GCC unroll 4") for (size_t x = 0; x < pixels; ++x) {
        hn::Store(hn::LoadU(Part(), from + x * stride + at), Part(), to + x * kSlidingPixel + at);
      }
    } else if (at < channels) {
      // A masked load is slow, so it is kept for the pixels near the end.
      const auto wanted = hn::FirstN(Part(), channels - at);
      const size_t whole = pixels - std::min(pixels, CeilDiv(kPart, stride));
      _Pragma("GCC unroll 4") for (size_t x = 0; x < whole; ++x) {
        hn::Store(hn::IfThenElseZero(wanted, hn::LoadU(Part(), from + x * stride + at)), Part(),
                  to + x * kSlidingPixel + at);
      }
      for (size_t x = whole; x < pixels; ++x)
        hn::Store(LoadSome(Part(), from + x * stride + at, channels - at), Part(),
                  to + x * kSlidingPixel + at);
    }
  }
}

template <size_t kTaps, size_t kStride, size_t kInterleave>
constexpr SlidingTiles kTiles = {
    &Slide<kTaps, kStride, kInterleave>, &Copy, kLanes, kTaps, kInterleave, kPixels<kTaps>};

template <size_t kTaps>
SlidingTiles ForOutputs(size_t outputs) {
  if (4 * outputs <= kLanes) return kTiles<kTaps, 1, 4>;
  return 2 * outputs <= kLanes ? kTiles<kTaps, 1, 2> : kTiles<kTaps, 1, 1>;
}

SlidingTiles PickSlidingTiles(size_t filter, size_t stride, size_t outputs) {
  if (stride == 2 && filter % 3 == 0)
    return 2 * outputs <= kLanes ? kTiles<3, 2, 2> : kTiles<3, 2, 1>;
  if (stride != 1) return {};
  return (filter % 3 == 0   ? ForOutputs<3>
          : filter % 5 == 0 ? ForOutputs<5>
                            : ForOutputs<1>)(outputs);
}

#endif

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickSlidingTiles);

SlidingTiles SlidingTiles::For(size_t filter, size_t stride, size_t outputs) {
  return HWY_DYNAMIC_DISPATCH(PickSlidingTiles)(filter, stride, outputs);
}

}  // namespace runnel::internal::simd
#endif
