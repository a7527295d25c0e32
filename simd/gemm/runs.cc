#include "runnel/simd/gemm/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/gemm/runs.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// What is left of each run, from element `j` on, by ever shorter vectors. They go across the runs,
// so that with few channels the inner loop is still long.
template <typename T, size_t kLanes>
HWY_INLINE void AddRest(const T* terms, size_t terms_step, T* sums, size_t sums_step, size_t count,
                        size_t j, size_t length) {
  if constexpr (kLanes > 0) {
    const hn::CappedTag<T, kLanes> d;
    if (length - j >= kLanes) {
      for (size_t i = 0; i < count; ++i) {
        T* const to = sums + i * sums_step + j;
        hn::StoreU(hn::Add(hn::LoadU(d, to), hn::LoadU(d, terms + i * terms_step + j)), d, to);
      }
      j += kLanes;
    }
    AddRest<T, kLanes / 2>(terms, terms_step, sums, sums_step, count, j, length);
  }
}

template <typename T>
void AddTerms(Runs<const void> terms, Runs<void> sums, size_t count, size_t length) {
  const hn::ScalableTag<T> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const T* const from = static_cast<const T*>(terms.data);
  const size_t whole = length / kLanes * kLanes;
  for (size_t i = 0; whole > 0 && i < count; ++i) {
    T* const to = static_cast<T*>(sums.data) + i * sums.step;
    for (size_t j = 0; j < whole; j += kLanes) {
      hn::StoreU(hn::Add(hn::LoadU(d, to + j), hn::LoadU(d, from + i * terms.step + j)), d, to + j);
    }
  }
  AddRest<T, kLanes / 2>(from, terms.step, static_cast<T*>(sums.data), sums.step, count, whole,
                         length);
}

template <typename T>
void AddRunProducts(Runs<const void> a, Runs<const void> b, Runs<void> sums, size_t count,
                    size_t length) {
  const hn::ScalableTag<T> d;
  const size_t whole = length / hn::Lanes(d) * hn::Lanes(d);
  for (size_t i = 0; i < count; ++i) {
    const T* const x = static_cast<const T*>(a.data) + i * a.step;
    const T* const y = static_cast<const T*>(b.data) + i * b.step;
    T* const to = static_cast<T*>(sums.data) + i * sums.step;
    for (size_t j = 0; j < whole; j += hn::Lanes(d)) {
      hn::StoreU(hn::MulAdd(hn::LoadU(d, x + j), hn::LoadU(d, y + j), hn::LoadU(d, to + j)), d,
                 to + j);
    }
    for (size_t j = whole; j < length; ++j) to[j] += x[j] * y[j];
  }
}

auto TermsLoop(Element element) {
  return ForSum(element, []<typename T>() { return &AddTerms<T>; });
}

auto ProductsLoop(Element element) {
  return ForFloating(element, []<typename T>() { return &AddRunProducts<T>; });
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(TermsLoop);
HWY_EXPORT(ProductsLoop);

void AddRuns(Element element, Runs<const void> terms, Runs<void> sums, size_t count,
             size_t length) {
  HWY_DYNAMIC_DISPATCH(TermsLoop)(element)(terms, sums, count, length);
}

void AddProducts(Element element, Runs<const void> a, Runs<const void> b, Runs<void> sums,
                 size_t count, size_t length) {
  HWY_DYNAMIC_DISPATCH(ProductsLoop)(element)(a, b, sums, count, length);
}

}  // namespace runnel::internal::simd
#endif
