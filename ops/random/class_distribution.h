// The distributions over classes from which candidates are sampled. Each takes the same words from
// a stream as TensorFlow's does.
#pragma once

#include <memory>

#include "runnel/ops/kernel/kernel.h"
#include "runnel/simd/random/philox.h"

namespace runnel::internal {

class ClassDistribution {
 public:
  virtual ~ClassDistribution() = default;

  virtual int64_t Draw(simd::RandomWords& words) const = 0;
  virtual float Probability(int64_t value) const = 0;
};

using ClassDistributionOrError = absl::StatusOr<std::shared_ptr<const ClassDistribution>>;

// These read the node's attrs, and give classes in [0, range_max).
ClassDistributionOrError UniformClasses(KernelSetup& s);
// Zipf's law: the probability of class k is log((k + 2) / (k + 1)) / log(range_max + 1).
ClassDistributionOrError LogUniformClasses(KernelSetup& s);
// In proportion to a power of the weights in `unigrams` or in `vocab_file`.
ClassDistributionOrError UnigramClasses(KernelSetup& s);

}  // namespace runnel::internal
