#pragma once

#include <cstddef>

#include "runnel/simd/elementwise/opcode.h"

// The integers that the interpreter lacks are too rare to earn its many routines. They get one loop
// for each opcode.

namespace runnel::internal::simd {

// As a Loop.
using IntegerLoop = void (*)(const Operation& operation, const void* const* inputs, void* output,
                             size_t count);

// For any integer lanes but those two, and an opcode that the interpreter has for int32. Null for
// others.
IntegerLoop FindIntegerLoop(Opcode opcode, Lane lane);

// Raises signed integers to powers that are not negative. Null for other lanes.
Loop FindIntegerPower(Lane lane);

}  // namespace runnel::internal::simd
