#include "runnel/simd/reduction/scan.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/reduction/scan.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/reduction/folding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

using namespace lanes;

// Does whole vectors of columns from `c` on, and returns where they end.
template <typename F, int64_t kCount>
HWY_INLINE int64_t ScanStrips(const ScanRows s, int64_t c, typename F::Total* totals) {
  using V = Vector<typename F::Total, kCount>;
  const auto* input = static_cast<const typename F::Element*>(s.input);
  auto* output = static_cast<typename F::Element*>(s.output);
  for (; c + kCount <= s.width; c += kCount) {
    V total = Read<V>(totals + c);
    if (s.exclusive) {
#pragma GCC unroll 2
      for (int64_t r = 0, at = c; r < s.rows; ++r, at += s.step) {
        const V x = Read<V>(input + at);
        Write(total, output + at);
        total = F::Combine(total, x);
      }
    } else {
#pragma GCC unroll 2
      for (int64_t r = 0, at = c; r < s.rows; ++r, at += s.step) {
        total = F::Combine(total, Read<V>(input + at));
        Write(total, output + at);
      }
    }
    Write(total, totals + c);
  }
  return c;
}

template <typename F>
void Scan(const ScanRows& all, void* running) {
  using T = typename F::Element;
  using Total = typename F::Total;
  auto* totals = static_cast<Total*>(running);
  // A total stays in a register for a group of rows, which is longer where there are few others
  // to work on while it passes through memory.
  const int64_t group = all.width == 1                           ? all.rows
                        : all.width <= int64_t{4 * kWide<Total>} ? 8 * kFoldGroup
                                                                 : kFoldGroup;
  ScanRows s = all;
  for (int64_t r = 0; r < all.rows; r += group) {
    s.input = static_cast<const T*>(all.input) + r * s.step;
    s.output = static_cast<T*>(all.output) + r * s.step;
    s.rows = std::min(group, all.rows - r);
    ScanStrips<F, 1>(s, ScanStrips<F, kWide<Total>>(s, 0, totals), totals);
  }
}

ScanLoop PickScanLoop(Fold fold, Lane type) {
  return ForRealLane(type, [fold]<typename T>() {
    return fold == Fold::kProduct ? &Scan<Folding<Fold::kProduct, Wrapping<T>>>
                                  : &Scan<Folding<Fold::kSum, Wrapping<T>>>;
  });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(PickScanLoop);

ScanLoop ScanLoopFor(Fold fold, Lane type) {
  return HWY_DYNAMIC_DISPATCH(PickScanLoop)(fold, type);
}

}  // namespace runnel::internal::simd
#endif
