#include "runnel/simd/elementwise/compiled_formula.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

namespace runnel::internal::simd {
namespace {

// Turns instructions into steps. A result stays in the accumulator for the next instruction, and
// is saved only if it is needed from memory.
class Assembler {
 public:
  Assembler(const Interpreter& interpreter, std::span<const Instruction> instructions,
            int num_inputs, uint32_t scalar_inputs)
      : interpreter_(interpreter) {
    for (int i = 0; i < num_inputs; ++i) {
      const auto kind = scalar_inputs >> i & 1 ? Operand::Kind::kScalar : Operand::Kind::kRun;
      homes_[i] = {kind, static_cast<uint8_t>(i)};
    }
    int result = num_inputs;
    for (const Instruction& instruction : instructions) {
      last_use_[instruction.a] = result;
      if (IsBinary(instruction.operation.opcode)) last_use_[instruction.b] = result;
      ++result;
    }
    steps_.reserve(2 * instructions.size() + 1);
    result = num_inputs;
    for (const Instruction& instruction : instructions) Emit(instruction, result++);
    steps_.push_back({interpreter_.store});
  }

  std::vector<Step> Finish() && { return std::move(steps_); }

 private:
  void Emit(const Instruction& instruction, int result) {
    const auto& [operation, a, b] = instruction;
    const bool squares = operation.opcode == Opcode::kMul && a == b;
    const Opcode opcode = squares ? Opcode::kSquare : operation.opcode;
    const bool binary = IsBinary(opcode);

    const bool saves = accumulator_ >= 0 && (last_use_[accumulator_] > result ||
                                             (binary && a == accumulator_ && b == accumulator_));
    const bool reversed = binary && a != accumulator_ && b == accumulator_;
    const bool loads = a != accumulator_ && !reversed;
    if (saves) homes_[accumulator_] = NewTemporary();

    if (Widens(opcode)) {
      if (saves) steps_.push_back({interpreter_.save, homes_[accumulator_]});
      if (steps_.empty()) steps_.push_back({{}, {Operand::Kind::kNone}});
      steps_.push_back(interpreter_.unary(operation));
      steps_.back().operand = homes_[a];
    } else if (saves && loads && (CanRestart(opcode) || opcode == Opcode::kSquare) &&
               homes_[a].kind != Operand::Kind::kScalar) {
      const Operand other = homes_[binary ? b : a];
      steps_.push_back({.routine = interpreter_.restart(binary ? opcode : Opcode::kMul, other.kind),
                        .operand = other,
                        .first = homes_[a],
                        .saved = homes_[accumulator_].index});
    } else {
      if (saves) steps_.push_back({interpreter_.save, homes_[accumulator_]});
      if (loads) steps_.push_back({interpreter_.load(homes_[a].kind), homes_[a]});
      if (binary) {
        const Operand other = homes_[reversed ? a : b];
        steps_.push_back({interpreter_.binary(opcode, other.kind, reversed), other});
      } else {
        steps_.push_back(interpreter_.unary(squares ? Operation{opcode} : operation));
      }
    }
    if (binary) Release(b, result);
    Release(a, result);
    accumulator_ = result;
  }

  Operand NewTemporary() {
    const int temporary = std::countr_one(busy_temporaries_);
    busy_temporaries_ |= uint32_t{1} << temporary;
    return {Operand::Kind::kTemporary, static_cast<uint8_t>(temporary)};
  }

  void Release(int value, int user) {
    if (last_use_[value] == user && homes_[value].kind == Operand::Kind::kTemporary) {
      busy_temporaries_ &= ~(uint32_t{1} << homes_[value].index);
    }
  }

  const Interpreter& interpreter_;
  std::array<Operand, kMaxInputs + kMaxInstructions> homes_;
  std::array<int, kMaxInputs + kMaxInstructions> last_use_ = {};
  uint32_t busy_temporaries_ = 0;
  int accumulator_ = -1;
  std::vector<Step> steps_;
};

const Interpreter& InterpreterOf(Lane lane) {
  if (lane == Lane::kFloat) return FloatInterpreter();
  if (lane == Lane::kDouble) return DoubleInterpreter();
  return lane == Lane::kInt32 ? Int32Interpreter() : Int64Interpreter();
}

// One unary operation on floats or doubles.
template <typename T>
class UnaryCode {
 public:
  explicit UnaryCode(const Operation& operation)
      : steps_{{interpreter_.load(Operand::Kind::kRun)},
               interpreter_.unary(operation),
               {interpreter_.store}} {}

  void Run(const void* input, T* output, size_t count) const {
    interpreter_.run({steps_, 1, 1}, &input, output, count);
  }

 private:
  const Interpreter& interpreter_ =
      InterpreterOf(std::is_same_v<T, float> ? Lane::kFloat : Lane::kDouble);
  Step steps_[3];
};

int CostInFloat(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case kDiv:
    case kReciprocal:
    case kSoftsign:
    case kSqrt:
      return 4;
    case kCos:
    case kElu:
    case kErf:
    case kExp:
    case kExpm1:
    case kLog:
    case kRsqrt:
    case kSelu:
    case kSigmoid:
    case kSin:
    case kSwish:
    case kTanh:
      return 8;
    case kErfc:
    case kGelu:
    case kGeluTanh:
    case kLog1p:
    case kSoftplus:
      return 12;
    default:
      return 1;
  }
}

}  // namespace

CompiledFormula::CompiledFormula(std::span<const Instruction> instructions, int num_inputs,
                                 uint32_t scalar_inputs, Lane lane)
    : run_inputs_(~scalar_inputs),
      num_inputs_(num_inputs),
      has_narrow_output_(Narrows(instructions.back().operation.opcode)) {
  for (const Instruction& instruction : instructions) {
    if (Widens(instruction.operation.opcode)) narrow_inputs_ |= uint32_t{1} << instruction.a;
  }
  const Interpreter& interpreter = InterpreterOf(lane);
  steps_ = Assembler(interpreter, instructions, num_inputs, scalar_inputs).Finish();
  run_ = interpreter.run;
}

template <typename T>
void ApplyUnary(const Operation& operation, const T* input, T* output, size_t count) {
  UnaryCode<T>(operation).Run(input, output, count);
}
template void ApplyUnary(const Operation&, const float*, float*, size_t);
template void ApplyUnary(const Operation&, const double*, double*, size_t);

template <typename T>
void ApplyUnaryToRows(const Operation& operation, T* values, size_t count, size_t rows,
                      size_t stride) {
  // The hardware does not foresee the jump to the next row.
  constexpr size_t kLine = 64 / sizeof(T), kMaxPrefetched = 16 * kLine;
  const UnaryCode<T> code(operation);
  for (size_t row = 0; row < rows; ++row) {
    T* const data = values + row * stride;
    const size_t ahead = row + 1 < rows ? std::min(count, kMaxPrefetched) : 0;
    for (size_t i = 0; i < ahead; i += kLine) __builtin_prefetch(data + stride + i);
    code.Run(data, data, count);
  }
}
template void ApplyUnaryToRows(const Operation&, float*, size_t, size_t, size_t);
template void ApplyUnaryToRows(const Operation&, double*, size_t, size_t, size_t);

int RelativeCost(Opcode opcode, Lane lane) {
  const int cost = CostInFloat(opcode);
  if (lane == Lane::kFloat || lane == Lane::kInt32) return cost;
  // A vector holds half as many, and a double's polynomials are longer.
  return cost * (cost > 1 ? 3 : 2);
}

}  // namespace runnel::internal::simd
