#include "runnel/simd/movement/interleave.h"

#include <algorithm>
#include <cstring>

#include "runnel/simd/cpu/lane.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/movement/interleave.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// In both loops, the last vector overlaps the one before it.
template <typename T, int kChannels>
void Split(const char* pixels, char* const* channels, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  char* to[kChannels];
  std::copy_n(channels, kChannels, to);
  if (kLanes == 1 || count < kLanes) {
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int c = 0; c < kChannels; ++c, pixels += sizeof(T)) {
        std::memcpy(to[c] + i * sizeof(T), pixels, sizeof(T));
      }
    }
    return;
  }
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t at = std::min(next, count - kLanes) * sizeof(T);
    const auto* from = reinterpret_cast<const T*>(pixels + at * kChannels);
    hn::Vec<decltype(d)> v[kChannels];
    if constexpr (kChannels == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
    if constexpr (kChannels == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
    if constexpr (kChannels == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) hn::StoreU(v[c], d, reinterpret_cast<T*>(to[c] + at));
  }
}

template <typename T, int kChannels>
void Join(const char* const* channels, char* pixels, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const char* from[kChannels];
  std::copy_n(channels, kChannels, from);
  if (kLanes == 1 || count < kLanes) {
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int c = 0; c < kChannels; ++c, pixels += sizeof(T)) {
        std::memcpy(pixels, from[c] + i * sizeof(T), sizeof(T));
      }
    }
    return;
  }
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t at = std::min(next, count - kLanes) * sizeof(T);
    auto* to = reinterpret_cast<T*>(pixels + at * kChannels);
    hn::Vec<decltype(d)> v[kChannels];
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c)
      v[c] = hn::LoadU(d, reinterpret_cast<const T*>(from[c] + at));
    if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], d, to);
    if constexpr (kChannels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, to);
    if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, to);
  }
}

InterleavingLoops PickInterleaving(int64_t channels, int64_t bytes) {
  return ForWord(bytes, [channels]<typename T>() -> InterleavingLoops {
    if (channels == 2) return {&Split<T, 2>, &Join<T, 2>};
    if (channels == 3) return {&Split<T, 3>, &Join<T, 3>};
    return {&Split<T, 4>, &Join<T, 4>};
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickInterleaving);

InterleavingLoops InterleavingLoopsFor(int64_t channels, int64_t bytes) {
  return HWY_DYNAMIC_DISPATCH(PickInterleaving)(channels, bytes);
}

}  // namespace runnel::internal::simd
#endif
