// The interpreter's opcodes on complex numbers, each as a loop.
#pragma once

#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

// A term with no operands yet. It has no loop if the opcode means nothing for complex numbers.
FormulaTerm ComplexTerm(const simd::Operation& operation, DataType type);

}  // namespace runnel::internal
