#pragma once

#include "runnel/simd/cpu/lane.h"

namespace runnel::internal::simd {

// Converts between two different types of real number. A float is rounded towards zero to become
// an integer: out of range it gives the nearest limit, and NaN gives 0. A narrower integer keeps
// the low bits.
Loop FindCast(Lane from, Lane to);

// Tells which real numbers are not zero.
Loop FindCastToBool(Lane from);

}  // namespace runnel::internal::simd
