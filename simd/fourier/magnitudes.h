// The sizes of complex numbers, each of which is a real part and then an imaginary part.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// The squares of the magnitudes rounded to float or, with `root`, the roots of those.
void Powers(const double* from, size_t count, bool root, float* to);

}  // namespace runnel::internal::simd
