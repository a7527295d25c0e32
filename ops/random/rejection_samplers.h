// Distributions with parameters. Every loop here keeps a fixed share of what it tries, whatever the
// parameters are, so none runs for long.
#pragma once

#include "runnel/base/status.h"
#include "runnel/ops/random/variates.h"

namespace runnel::internal {

// Draws `count` numbers. parameters[k][i] is the k-th parameter of the i-th number.
using RejectionSampler = absl::Status (*)(Variates& variates, const double* const* parameters,
                                          int64_t count, double* to);

// The shape. A negative one gives NaN.
absl::Status DrawGamma(Variates& variates, const double* const* parameters, int64_t count,
                       double* to);
// The rate. A negative one gives 0.
absl::Status DrawPoisson(Variates& variates, const double* const* parameters, int64_t count,
                         double* to);
// The number of trials, and the probability, which is limited to [0, 1].
absl::Status DrawBinomial(Variates& variates, const double* const* parameters, int64_t count,
                          double* to);
// The mean, the deviation and the two bounds. An error if they describe no distribution.
absl::Status DrawBoundedNormal(Variates& variates, const double* const* parameters, int64_t count,
                               double* to);

}  // namespace runnel::internal
