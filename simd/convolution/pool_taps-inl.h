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
  HWY_INLINE explicit AnyTaps(const PoolRun& run)
      : planes_{run.taps[0], run.strides[0]},
        lines_{run.taps[1], run.strides[1]},
        columns_{run.taps[2], run.strides[2]} {}

  template <typename Visit>
  HWY_INLINE void ForEach(Visit visit) const {
    for (size_t a = 0; a < planes_.taps; ++a) {
      for (size_t b = 0; b < lines_.taps; ++b) {
        const size_t line = a * planes_.stride + b * lines_.stride;
        for (size_t c = 0; c < columns_.taps; ++c) visit(line + c * columns_.stride);
      }
    }
  }

 private:
  struct Axis {
    size_t taps;
    size_t stride;
  };

  Axis planes_, lines_, columns_;  // Copies, which no store can be suspected of changing.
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
