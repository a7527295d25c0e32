#include "runnel/simd/elementwise/compare.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/elementwise/compare.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
HWY_INLINE hn::Vec<D> Read(D d, RunOrScalar operand, size_t i) {
  return operand.is_scalar ? hn::Set(d, *operand.data) : hn::LoadU(d, operand.data + i);
}

// Both functions work on whole vectors from `i` on, and return where they stopped.
template <Comparison kComparison, typename D>
HWY_INLINE size_t CompareVectors(D d, RunOrScalar a, RunOrScalar b, bool* output, size_t i,
                                 size_t count) {
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto x = Read(d, a, i);
    const auto y = Read(d, b, i);
    // Highway's own inequality is false for NaN.
    const auto holds = kComparison == Comparison::kEqual      ? hn::Eq(x, y)
                       : kComparison == Comparison::kNotEqual ? hn::Not(hn::Eq(x, y))
                       : kComparison == Comparison::kLess     ? hn::Lt(x, y)
                                                              : hn::Le(x, y);
    const auto ones = hn::IfThenElseZero(hn::RebindMask(words, holds), hn::Set(words, 1));
    hn::StoreU(hn::U8FromU32(ones), bytes, reinterpret_cast<uint8_t*>(output) + i);
  }
  return i;
}

template <typename D>
HWY_INLINE size_t SelectVectors(D d, const bool* condition, RunOrScalar a, RunOrScalar b,
                                float* output, size_t i, size_t count) {
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto flags = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(condition) + i);
    const auto is_false = hn::RebindMask(d, hn::Eq(hn::PromoteTo(words, flags), hn::Zero(words)));
    hn::StoreU(hn::IfThenElse(is_false, Read(d, b, i), Read(d, a, i)), d, output + i);
  }
  return i;
}

template <Comparison kComparison>
void CompareAll(RunOrScalar a, RunOrScalar b, bool* output, size_t count) {
  const size_t done = CompareVectors<kComparison>(hn::ScalableTag<float>(), a, b, output, 0, count);
  CompareVectors<kComparison>(hn::CappedTag<float, 1>(), a, b, output, done, count);
}

void CompareRuns(Comparison comparison, RunOrScalar a, RunOrScalar b, bool* output, size_t count) {
  using enum Comparison;
  switch (comparison) {
    case kEqual:
      return CompareAll<kEqual>(a, b, output, count);
    case kNotEqual:
      return CompareAll<kNotEqual>(a, b, output, count);
    case kLess:
      return CompareAll<kLess>(a, b, output, count);
    case kLessEqual:
      return CompareAll<kLessEqual>(a, b, output, count);
    case kGreater:
      return CompareAll<kLess>(b, a, output, count);
    case kGreaterEqual:
      return CompareAll<kLessEqual>(b, a, output, count);
  }
}

void SelectRuns(const bool* condition, RunOrScalar a, RunOrScalar b, float* output, size_t count) {
  const size_t done = SelectVectors(hn::ScalableTag<float>(), condition, a, b, output, 0, count);
  SelectVectors(hn::CappedTag<float, 1>(), condition, a, b, output, done, count);
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(CompareRuns);
HWY_EXPORT(SelectRuns);

void Compare(Comparison comparison, RunOrScalar a, RunOrScalar b, bool* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(CompareRuns)(comparison, a, b, output, count);
}

void Select(const bool* condition, RunOrScalar a, RunOrScalar b, float* output, size_t count) {
  HWY_DYNAMIC_DISPATCH(SelectRuns)(condition, a, b, output, count);
}

}  // namespace runnel::internal::simd
#endif
