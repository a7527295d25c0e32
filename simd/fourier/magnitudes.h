// The sizes of complex numbers, each of which is a real part and then an imaginary part.
#pragma once

#include <cstddef>

namespace runnel::internal::simd {

// As hypot, to half a unit in the last place and a little more. `to` may be `from`.
void Magnitudes(const float* from, size_t count, float* to);

// The squares of the magnitudes rounded to float or, with `root`, the roots of those.
void Powers(const double* from, size_t count, bool root, float* to);

}  // namespace runnel::internal::simd
