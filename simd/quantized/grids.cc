#include "runnel/simd/quantized/grids.h"

#include "runnel/simd/gemm/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/quantized/grids.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"
#include "runnel/simd/cpu/vector_bundle-inl.h"
#include "runnel/simd/quantized/codes-inl.h"
#include "runnel/simd/quantized/rounding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

enum Term : uint8_t { kLow, kHigh, kOrigin, kScale, kOffset, kStep, kBase, kCeiling };

template <typename T>
HWY_INLINE auto LoadTerm(GridTerms<T> grids, Term term, size_t at, size_t lanes) {
  const hn::ScalableTag<T> d;
  if (grids.stride == 1) return hn::Set(d, grids.data[term]);
  return LoadSome(d, grids.data + term * grids.stride + at, lanes);
}

template <typename T>
HWY_INLINE void ApplyToVector(GridTerms<T> grids, Rounding rounding, const T* x, size_t at,
                              size_t lanes, T* y) {
  const hn::ScalableTag<T> d;
  const auto term = [=](Term k) RUNNEL_VECTOR_LAMBDA { return LoadTerm(grids, k, at, lanes); };
  auto v = math::AtLeast(math::AtMost(LoadSome(d, x + at, lanes), term(kHigh)), term(kLow));
  v = Fused(hn::Sub(v, term(kOrigin)), term(kScale), term(kOffset));
  [[maybe_unused]] const auto unrounded = v;
  if (rounding == Rounding::kHalfAway) {
    v = RoundHalfAway(v);
  } else if (rounding == Rounding::kHalfToEven) {
    v = hn::Round(v);
  } else if (rounding == Rounding::kDown) {
    v = hn::Floor(v);
  }
  // Highway's portable rounding loses the sign of a zero.
  if constexpr (HWY_TARGET == HWY_EMU128) v = hn::CopySign(v, unrounded);
  v = hn::Add(hn::Mul(v, term(kStep)), term(kBase));
  StoreSome(math::AtMost(v, term(kCeiling)), d, y + at, lanes);
}

template <typename T>
void Apply(const void* terms, size_t stride, Rounding rounding, const void* input, size_t count,
           void* output) {
  constexpr size_t kAll = hn::MaxLanes(hn::ScalableTag<T>());
  const auto* const data = static_cast<const T*>(terms);
  const auto* const x = static_cast<const T*>(input);
  auto* const y = static_cast<T*>(output);
  size_t at = 0;
  for (; stride == 1 && at + kAll <= count; at += kAll) {
    ApplyToVector<T>({data, 1}, rounding, x, at, kAll, y);
  }
  for (; stride != 1 && at + kAll <= count; at += kAll) {
    ApplyToVector<T>({data, stride}, rounding, x, at, kAll, y);
  }
  if (kAll > 1 && at < count) ApplyToVector<T>({data, stride}, rounding, x, at, count % kAll, y);
}

template <typename T>
void Mask(const void* terms, size_t stride, const void* gradients, const void* input, size_t count,
          void* output) {
  const hn::ScalableTag<T> d;
  const GridTerms<T> grids{static_cast<const T*>(terms), stride};
  ForEachVector(d, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto x = LoadSome(d, static_cast<const T*>(input) + at, lanes);
    const auto inside = hn::And(hn::Ge(x, LoadTerm(grids, kLow, at, lanes)),
                                hn::Le(x, LoadTerm(grids, kHigh, at, lanes)));
    StoreSome(hn::Mul(LoadSome(d, static_cast<const T*>(gradients) + at, lanes),
                      hn::IfThenElseZero(inside, hn::Set(d, 1))),
              d, static_cast<T*>(output) + at, lanes);
  });
}

auto GridLoop(Element element) {
  return element == Element::kFloat ? &Apply<float> : &Apply<double>;
}

auto GridMaskLoop(Element element) {
  return element == Element::kFloat ? &Mask<float> : &Mask<double>;
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(GridLoop);
HWY_EXPORT(GridMaskLoop);

template <typename T>
void ApplyGrids(GridTerms<T> grids, Rounding rounding, const T* x, size_t count, T* y) {
  HWY_DYNAMIC_DISPATCH(GridLoop)(kElementOf<T>)(grids.data, grids.stride, rounding, x, count, y);
}
template void ApplyGrids(GridTerms<float>, Rounding, const float*, size_t, float*);
template void ApplyGrids(GridTerms<double>, Rounding, const double*, size_t, double*);

template <typename T>
void MaskByGrids(GridTerms<T> grids, const T* gradients, const T* x, size_t count, T* y) {
  HWY_DYNAMIC_DISPATCH(GridMaskLoop)
  (kElementOf<T>)(grids.data, grids.stride, gradients, x, count, y);
}
template void MaskByGrids(GridTerms<float>, const float*, const float*, size_t, float*);
template void MaskByGrids(GridTerms<double>, const double*, const double*, size_t, double*);

}  // namespace runnel::internal::simd
#endif
