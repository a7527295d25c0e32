#include "runnel/simd/linalg/secular_sum.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/linalg/secular_sum.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "runnel/simd/cpu/partial_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::internal::simd::HWY_NAMESPACE {
namespace {

double SecularLoop(const double* z, const double* d, const double* shifted, size_t count, double mu,
                   double shift) {
  const hn::ScalableTag<double> tag;
  const auto mus = hn::Set(tag, mu), shifts = hn::Set(tag, shift);
  auto sum = hn::Zero(tag);
  ForEachVector(tag, count, [&](size_t at, size_t lanes) RUNNEL_VECTOR_LAMBDA {
    const auto zs = LoadSome(tag, z + at, lanes);
    // The product of the two divisors could underflow.
    const auto near = hn::Div(zs, hn::Sub(LoadSome(tag, shifted + at, lanes), mus));
    const auto far = hn::Div(zs, hn::Add(hn::Add(LoadSome(tag, d + at, lanes), shifts), mus));
    sum = hn::Add(sum, hn::IfThenZeroElse(hn::Eq(zs, hn::Zero(tag)), hn::Mul(near, far)));
  });
  return hn::GetLane(hn::SumOfLanes(tag, sum));
}

}  // namespace
}  // namespace runnel::internal::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::internal::simd {

HWY_EXPORT(SecularLoop);

static auto ChosenSecularLoop() { return HWY_DYNAMIC_DISPATCH(SecularLoop); }

}  // namespace runnel::internal::simd

namespace runnel::internal::linalg {

double SecularSum(const double* z, const double* d, const double* shifted, int64_t count, double mu,
                  double shift) {
  return simd::ChosenSecularLoop()(z, d, shifted, count, mu, shift);
}

}  // namespace runnel::internal::linalg
#endif
