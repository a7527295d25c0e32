#include "runnel/ops/elementwise/formula.h"

#include <utility>

#include "runnel/ops/elementwise/complex_terms.h"
#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/elementwise/integer_loops.h"

namespace runnel::internal {
namespace {

// With no operands yet, and with no loop if there is none for these lanes.
FormulaTerm LoopTerm(const simd::Operation& operation, DataType type, simd::Lane lane) {
  if (DataTypeIsComplex(type)) return ComplexTerm(operation, type);
  const simd::IntegerLoop loop = simd::FindIntegerLoop(operation.opcode, lane);
  if (loop == nullptr) return {.type = type};
  return {.type = type, .loop = std::bind_front(loop, operation)};
}

}  // namespace

Formula CodeFormula(absl::Span<const simd::Instruction> code, DataType type) {
  const std::optional<simd::Lane> lane = LaneOf(type);
  if (!lane) return {};
  Formula formula;
  for (const auto& [operation, a, b] : code) {
    if (simd::IsDefined(operation.opcode, *lane)) {
      formula.push_back(
          {type, {}, nullptr, operation, simd::RelativeCost(operation.opcode, *lane)});
    } else if (!formula.emplace_back(LoopTerm(operation, type, *lane)).loop) {
      return {};
    }
    formula.back().operands.push_back(a);
    if (simd::IsBinary(operation.opcode)) formula.back().operands.push_back(b);
  }
  return formula;
}

Formula LoopFormula(FormulaTerm term, int num_inputs) {
  for (int i = 0; i < num_inputs; ++i) term.operands.push_back(i);
  Formula formula;
  formula.push_back(std::move(term));
  return formula;
}

Formula LoopFormula(FormulaTerm::Loop loop, int num_inputs, DataType result, int cost) {
  return LoopFormula({.type = result, .loop = std::move(loop), .cost = cost}, num_inputs);
}

FormulaTerm ArrayTerm(simd::Function function, DataType type, DataType result, simd::Loop exact) {
  const std::optional<simd::Lane> lane = LaneOf(type);
  const auto [run, cost] = lane ? simd::FindArrayFunction(function, *lane) : simd::ArrayFunction();
  if (run == nullptr)
    return {.type = result, .loop = exact, .cost = static_cast<int>(Cost::kCostly)};
  const auto loop = [run = run, exact](const void* const* inputs, void* output, size_t count) {
    run(inputs, output, count, exact);
  };
  return {.type = result, .loop = loop, .cost = cost};
}

double NanosecondsEach(const Formula& formula) {
  int cost = 0;
  for (const FormulaTerm& term : formula) cost += term.cost;
  return cost / simd::Core().elementwise_flops_per_nanosecond;
}

}  // namespace runnel::internal
