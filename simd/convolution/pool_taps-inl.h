// Two ways to visit the taps of a PoolRun in order. ForEach gives each tap's offset from the first.

#if defined(RUNNEL_SIMD_POOL_TAPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RUNNEL_SIMD_POOL_TAPS_INL_H_
#undef RUNNEL_SIMD_POOL_TAPS_INL_H_
#else
#define RUNNEL_SIMD_POOL_TAPS_INL_H_
#endif

#include <cstddef>

#include "hwy/highway.h"
#include "runnel/simd/convolution/pool.h"
#include "runnel/simd/cpu/accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {

class AnyTaps {
 public:
  HWY_INLINE explicit AnyTaps(const PoolRun& run) : run_(run) {}

  template <typename Visit>
  HWY_INLINE void ForEach(Visit visit) const {
    for (size_t a = 0; a < run_.taps[0]; ++a) {
      for (size_t b = 0; b < run_.taps[1]; ++b) {
        const size_t line = a * run_.strides[0] + b * run_.strides[1];
        for (size_t c = 0; c < run_.taps[2]; ++c) visit(line + c * run_.strides[2]);
      }
    }
  }

 private:
  PoolRun run_;  // A copy, which no store can be suspected of changing.
};

// For a run with exactly kTaps. Over so few, the loops would cost more than the work in them.
template <size_t kTaps>
class FewTaps {
 public:
  HWY_INLINE explicit FewTaps(const PoolRun& run) {
    size_t a = 0, b = 0, c = 0;
    RUNNEL_UNROLLED for (size_t& offset : offsets_) {
      offset = a * run.strides[0] + b * run.strides[1] + c * run.strides[2];
      c = c + 1 == run.taps[2] ? 0 : c + 1;
      if (c == 0) b = b + 1 == run.taps[1] ? 0 : b + 1;
      a += b == 0 && c == 0;
    }
  }

  template <typename Visit>
  HWY_INLINE void ForEach(Visit visit) const {
    RUNNEL_UNROLLED for (const size_t offset : offsets_) visit(offset);
  }

 private:
  size_t offsets_[kTaps];
};

}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // RUNNEL_SIMD_POOL_TAPS_INL_H_
