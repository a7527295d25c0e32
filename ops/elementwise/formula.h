// What one element-wise node, or a group of them, computes for each element.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runnel/ops/compute/lane_of.h"
#include "runnel/simd/elementwise/array_functions.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// One operation of a formula. Values are numbered with the formula's inputs first, and then the
// results of its terms in order.
struct FormulaTerm {
  // As a simd::Loop, with an array for each operand.
  using Loop = std::function<void(const void* const* inputs, void* output, size_t count)>;

  DataType type;  // Of the result.
  absl::InlinedVector<int, 3> operands;
  // Without a loop, the interpreter computes `operation`, and the operands are of `type` too,
  // unless it widens or narrows.
  Loop loop;
  simd::Operation operation = {};
  int cost = 1;  // In the units of simd::RelativeCost.
};

// Its result is that of its last term. It has up to simd::kMaxInputs inputs and
// simd::kMaxInstructions terms.
using Formula = std::vector<FormulaTerm>;

// `code` on operands of `type`. For a type that the interpreter lacks, each instruction is a loop.
// Empty if an opcode means nothing for that type.
Formula CodeFormula(absl::Span<const simd::Instruction> code, DataType type);

// One loop that takes all `num_inputs` inputs in order.
Formula LoopFormula(FormulaTerm term, int num_inputs);
Formula LoopFormula(FormulaTerm::Loop loop, int num_inputs, DataType result, int cost);

// A term, with no operands yet, that computes `function` on operands of `type`. What the function's
// vector loop leaves, or all if there is none, goes to `exact`.
FormulaTerm ArrayTerm(simd::Function function, DataType type, DataType result, simd::Loop exact);

// A rough time for one element that is in the L1 cache.
double NanosecondsEach(const Formula& formula);

}  // namespace runnel::internal
