#include "runnel/ops/random/class_sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/kernel_context.h"
#include "runnel/simd/cpu/index_range.h"
#include "runnel/simd/random/class_weights.h"

namespace runnel::internal {
namespace {

constexpr int64_t kGroup = simd::kClassGroup;

// As std::upper_bound, for a `count` above 0, but with no branch for random points to mispredict.
int64_t CountUpTo(const double* sums, int64_t count, double point) {
  int64_t first = 0;
  for (; count > 1; count -= count / 2)
    first += -int64_t{sums[first + count / 2 - 1] <= point} & count / 2;
  return first + (sums[first] <= point);
}

}  // namespace

ClassSampler::ClassSampler(int64_t classes)
    : classes_(classes),
      groups_(simd::CeilDiv(classes, kGroup)),
      weights_(static_cast<double*>(ThreadScratch(groups_ * (kGroup + 2) * sizeof(double)))),
      ends_(weights_ + groups_ * kGroup),
      is_summed_(reinterpret_cast<bool*>(ends_ + groups_)) {}

template <typename T>
void ClassSampler::SetLogits(const T* logits) {
  double largest = -INFINITY, total = 0;
  for (const auto [at, size] : Pieces(classes_, 1)) {
    largest = std::max(largest, simd::LargestFinite(logits + at, size));
  }
  for (const auto [first, groups] : Pieces(groups_, kGroup)) {
    const int64_t at = first * kGroup;
    simd::ClassWeights(logits + at, std::min(groups * kGroup, classes_ - at), largest,
                       weights_ + at, ends_ + first);
    for (int64_t group = first; group < first + groups; ++group) {
      ends_[group] = total += ends_[group];
      is_summed_[group] = false;
    }
  }
}

template void ClassSampler::SetLogits(const float*);
template void ClassSampler::SetLogits(const double*);

int64_t ClassSampler::Draw(double uniform) {
  const double point = uniform * ends_[groups_ - 1];
  const int64_t group = CountUpTo(ends_, groups_, point);
  if (group == groups_) return classes_;
  const int64_t first = group * kGroup, size = std::min(kGroup, classes_ - first);
  double* const sums = weights_ + first;
  if (!std::exchange(is_summed_[group], true)) std::partial_sum(sums, sums + size, sums);
  const int64_t place = CountUpTo(sums, size, point - (group == 0 ? 0 : ends_[group - 1]));
  if (place < size) return first + place;
  // The group's sum was rounded otherwise. Its last class that has a weight takes the difference.
  return first + (std::lower_bound(sums, sums + size, sums[size - 1]) - sums);
}

}  // namespace runnel::internal
