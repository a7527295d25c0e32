// What one element-wise node, or a group of them, computes for each element.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// One operation of a formula. Values are numbered with the formula's inputs first, and then the
// results of its terms in order.
struct Term {
  // As a simd::Loop, with an array for each operand.
  using Loop = std::function<void(const void* const* inputs, void* output, size_t count)>;

  DataType type;  // Of the result.
  absl::InlinedVector<int, 3> operands;
  // Without a loop, the interpreter computes `operation`, and the operands are of `type` too.
  Loop loop;
  simd::Operation operation = {};
  int cost = 1;  // In the units of simd::RelativeCost.
};

// Its result is that of its last term. It has up to simd::kMaxInputs inputs and
// simd::kMaxInstructions terms.
using Formula = std::vector<Term>;

// How the vector routines see a type, if they know it.
std::optional<simd::Lane> LaneOf(DataType type);

// The interpreter's `code`, on operands of `type`. Empty if it lacks an opcode for that type.
Formula CodeFormula(absl::Span<const simd::Instruction> code, DataType type);

// One loop that takes all `num_inputs` inputs in order.
Formula LoopFormula(Term::Loop loop, int num_inputs, DataType result, int cost);

// A rough time for one element that is in the L1 cache.
double NanosecondsEach(const Formula& formula);

}  // namespace runnel::internal
