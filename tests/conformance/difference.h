#pragma once

#include <string>

#include "runnel/tensor/tensor.h"

namespace runnel::conformance {

// Empty if `got` is as good as `want`; otherwise where they first differ. A float may be off by
// slack * its type's tolerance * (its own size + a fifth of the tensor's typical size), an 8-bit
// integer by slack - 1, and nothing else at all. judge.py has the same rule.
std::string Difference(const Tensor& got, const Tensor& want, double slack);

}  // namespace runnel::conformance
