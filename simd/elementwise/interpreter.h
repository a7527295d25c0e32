#pragma once

#include <cstddef>
#include <cstdint>

#include "runnel/simd/elementwise/opcode.h"

// The machine that runs element-wise code; simd/elementwise/compiled_formula.h is the way to use
// it.
//
// It has an accumulator of several vectors, which stays in registers. A step updates the
// accumulator, perhaps with an operand from memory, and jumps to the next step. So a chain of
// operations touches memory only for its inputs and its result, and one jump serves many vectors.

namespace runnel::internal::simd {

inline constexpr int kMaxInputs = 32;
inline constexpr int kMaxTemporaries = 32;

// Where a step finds its memory operand.
struct Operand {
  enum class Kind : uint8_t {
    kRun,        // An input with an element for each result.
    kScalar,     // An input with one element for all results.
    kTemporary,  // An accumulator that was saved.
    kNone,       // Of a first step that leaves the loading to the second.
  };
  Kind kind = Kind::kRun;
  uint8_t index = 0;
};

// The machine code of a step, for the whole accumulator and for a single vector.
struct Routine {
  void (*wide)();
  void (*narrow)();
};

struct Step {
  Routine routine;
  Operand operand;
  alignas(8) std::byte parameters[16] = {};  // Two of the lanes' type.
  // Only for a restart.
  Operand first;
  uint8_t saved = 0;
};

// A sequence of steps that begins with a load and ends with the store.
struct Code {
  const Step* steps;
  uint32_t run_inputs;  // Bit i is set if input i is read as a run.
  int num_inputs;
  uint32_t narrow_inputs = 0;  // Those of 16 bits.
  bool has_narrow_output = false;
};

// The routines for one SIMD target and one type of lane. Those of different ones cannot be mixed.
struct Interpreter {
  // accumulator = operand
  Routine (*load)(Operand::Kind kind);
  // accumulator = opcode(accumulator). An opcode that Widens takes the step's operand instead, and
  // one that Narrows stores its result.
  Step (*unary)(const Operation& operation);
  // accumulator = opcode(accumulator, operand), or opcode(operand, accumulator) if `reversed`
  Routine (*binary)(Opcode opcode, Operand::Kind kind, bool reversed);
  // saved = accumulator; accumulator = opcode(first, operand), where `first` is not a scalar. Each
  // branch of a formula begins so, and one step saves two jumps. Only for opcodes that CanRestart.
  Routine (*restart)(Opcode opcode, Operand::Kind kind);
  // temporary = accumulator
  Routine save;
  // output = accumulator
  Routine store;

  void (*run)(const Code& code, const void* const* inputs, void* output, size_t count);
};

// The commonest opcodes. Each routine costs code in every type and target.
constexpr bool CanRestart(Opcode opcode) { return opcode <= Opcode::kDiv; }

// The interpreters of the best target that this CPU has.
const Interpreter& FloatInterpreter();
const Interpreter& DoubleInterpreter();
const Interpreter& Int32Interpreter();
const Interpreter& Int64Interpreter();

}  // namespace runnel::internal::simd
