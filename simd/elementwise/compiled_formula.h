#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runnel/simd/elementwise/interpreter.h"
#include "runnel/simd/elementwise/opcode.h"

namespace runnel::internal::simd {

// One operation of a formula. Values are numbered with the formula's inputs first, and then the
// results of its instructions in order.
struct Instruction {
  Operation operation;
  int a = 0;
  int b = 0;  // Only for a binary opcode.
};

// With no more instructions than temporaries, a formula cannot run out of them.
inline constexpr int kMaxInstructions = kMaxTemporaries;

// An element-wise formula on one type of lane, ready to run. Each operation rounds its own result,
// so a formula gives the same bits as its operations one by one, wherever in a run an element lies.
// Immutable, and safe to run from many threads.
class CompiledFormula {
 public:
  // The result is that of the last instruction. There must be 1 to kMaxInstructions of them, each
  // using only earlier values, and at most kMaxInputs inputs. If bit i of `scalar_inputs` is set,
  // input i is a single element. Each opcode must be defined for `lane`.
  CompiledFormula(std::span<const Instruction> instructions, int num_inputs, uint32_t scalar_inputs,
                  Lane lane = Lane::kFloat);

  // As a Loop.
  void Run(const void* const* inputs, void* output, size_t count) const {
    run_({steps_.data(), run_inputs_, num_inputs_, narrow_inputs_, has_narrow_output_}, inputs,
         output, count);
  }

 private:
  std::vector<Step> steps_;
  uint32_t run_inputs_;
  int num_inputs_;
  uint32_t narrow_inputs_ = 0;
  bool has_narrow_output_;
  decltype(Interpreter::run) run_;
};

// Applies a unary operation to `count` floats or doubles, with nothing to prepare. `output` may be
// `input`.
template <typename T>
void ApplyUnary(const Operation& operation, const T* input, T* output, size_t count);
// The same in place, for `rows` runs of `count` that begin `stride` elements apart.
template <typename T>
void ApplyUnaryToRows(const Operation& operation, T* values, size_t count, size_t rows,
                      size_t stride);

// A rough time for one element, in units of that of a float's addition in the L1 cache.
int RelativeCost(Opcode opcode, Lane lane);

}  // namespace runnel::internal::simd
