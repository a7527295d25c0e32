#pragma once

#include <complex>
#include <string>
#include <vector>

#include "runnel/tensor/tensor.h"

namespace runnel::conformance {

using Number = std::complex<double>;

// The relative error that a type is allowed, or 0 if it must match exactly.
double Tolerance(DataType type);

// The elements of a tensor. Strings give none.
std::vector<Number> Numbers(const Tensor& tensor);

// Empty if `got` is as good as `want`; otherwise where they first differ. A float may be off by
// slack * its type's tolerance * (its own size + a fifth of the tensor's typical size), an 8-bit
// integer by slack - 1, and nothing else at all. judge.py has the same rule.
std::string Difference(const Tensor& got, const Tensor& want, double slack);

}  // namespace runnel::conformance
