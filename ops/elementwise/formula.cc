#include "runnel/ops/elementwise/formula.h"

#include <utility>

#include "runnel/simd/cpu/core_speed.h"

namespace runnel::internal {

std::optional<simd::Lane> LaneOf(DataType type) {
  using enum simd::Lane;
  switch (type) {
    case DT_FLOAT:
      return kFloat;
    case DT_DOUBLE:
      return kDouble;
    case DT_INT32:
      return kInt32;
    case DT_INT64:
      return kInt64;
    case DT_INT8:
    case DT_QINT8:
      return kInt8;
    case DT_INT16:
      return kInt16;
    case DT_BOOL:
    case DT_UINT8:
    case DT_QUINT8:
      return kUint8;
    case DT_UINT16:
      return kUint16;
    case DT_UINT32:
      return kUint32;
    case DT_UINT64:
      return kUint64;
    case DT_COMPLEX64:
      return kComplex64;
    default:
      return std::nullopt;
  }
}

Formula CodeFormula(absl::Span<const simd::Instruction> code, DataType type) {
  const std::optional<simd::Lane> lane = LaneOf(type);
  Formula formula;
  for (const auto& [operation, a, b] : code) {
    if (!lane || !simd::IsDefined(operation.opcode, *lane)) return {};
    formula.push_back({type, {a}, nullptr, operation, simd::RelativeCost(operation.opcode, *lane)});
    if (simd::IsBinary(operation.opcode)) formula.back().operands.push_back(b);
  }
  return formula;
}

Formula LoopFormula(Term::Loop loop, int num_inputs, DataType result, int cost) {
  Formula formula;
  formula.push_back({.type = result, .loop = std::move(loop), .cost = cost});
  for (int i = 0; i < num_inputs; ++i) formula.back().operands.push_back(i);
  return formula;
}

double NanosecondsEach(const Formula& formula) {
  int cost = 0;
  for (const Term& term : formula) cost += term.cost;
  return cost / simd::kElementwiseFlopsPerNanosecond;
}

}  // namespace runnel::internal
