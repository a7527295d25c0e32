#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/cpu/lane.h"

// The loops that give bools, and the one that takes them.

namespace runnel::internal::simd {

// With a NaN, only kNotEqual holds.
enum class Comparison : uint8_t { kEqual, kNotEqual, kLess, kLessEqual };

// Compares two arrays. Null for an order of complex numbers.
Loop FindComparison(Comparison comparison, Lane lane);

enum class FloatClass : uint8_t { kFinite, kInfinite, kNan };

// Tells which floats or doubles are of this class.
Loop FindClassTest(FloatClass float_class, Lane lane);

// output[i] = inputs[0][i] ? inputs[1][i] : inputs[2][i], for elements of 1, 2, 4 or 8 bytes. Null
// for other sizes.
Loop FindSelection(size_t element_bytes);

}  // namespace runnel::internal::simd
