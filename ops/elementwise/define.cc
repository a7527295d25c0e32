#include "runnel/ops/elementwise/define.h"

#include <algorithm>
#include <utility>

namespace runnel::internal {
namespace {

std::string Argument(absl::string_view spec) {
  return Text(spec, spec.find(':') == absl::string_view::npos ? ": T" : "");
}

}  // namespace

Formula Methods::FormulaFor(const FormulaRequest& request) const {
  const simd::Loop loop = loops.Find(request.type);
  if (loop == nullptr) return CodeFormula(code, request.type);
  const std::optional<simd::Lane> lane = LaneOf(request.type);
  const simd::ArrayFunction vectors =
      function && lane ? simd::FindArrayFunction(*function, *lane) : simd::ArrayFunction();
  if (vectors.run == nullptr) {
    return LoopFormula(loop, request.num_inputs, request.result, static_cast<int>(loops.cost));
  }
  return LoopFormula([run = vectors.run, loop](const void* const* inputs, void* output,
                                               size_t count) { run(inputs, output, count, loop); },
                     request.num_inputs, request.result, vectors.cost);
}

bool Methods::Has(DataType type) const {
  const std::optional<simd::Lane> lane = LaneOf(type);
  const auto is_defined = [&](const simd::Instruction& instruction) {
    return lane && simd::IsDefined(instruction.operation.opcode, *lane);
  };
  return loops.Find(type) != nullptr || (!code.empty() && std::ranges::all_of(code, is_defined));
}

std::string TypeAttr(const Methods& methods, absl::string_view more) {
  std::string types(more);
  for (const DataType type : {DT_INT32, DT_INT64, DT_INT8, DT_INT16, DT_UINT8, DT_UINT16, DT_UINT32,
                              DT_UINT64, DT_FLOAT, DT_DOUBLE, DT_COMPLEX64}) {
    if (!methods.Has(type)) continue;
    if (!types.empty()) types += ", ";
    types += type == DT_FLOAT ? "half, bfloat16, float" : DataTypeString(type);
  }
  return Text("T: {", types, "}");
}

ElementwiseRule RuleOf(Methods methods, ElementwiseRule::Fuses fuses) {
  return {[methods = std::move(methods)](const FormulaRequest& request) {
            return methods.FormulaFor(request);
          },
          fuses};
}

OpBuilder DefineElementwise(OpRegistry& registry, absl::string_view name,
                            std::initializer_list<absl::string_view> inputs,
                            absl::string_view output, Methods methods,
                            ElementwiseRule::Fuses fuses) {
  OpBuilder op = registry.Define(name);
  for (const absl::string_view input : inputs) op.Input(Argument(input));
  op.Output(Argument(output)).Attr(TypeAttr(methods)).Shape(BroadcastShape);
  if (!methods.Has(DT_HALF)) op.ComputesInFloat();
  SetRule(op, RuleOf(std::move(methods), fuses));
  return op;
}

OpBuilder DefineUnary(OpRegistry& registry, absl::string_view name, Methods methods) {
  return DefineElementwise(registry, name, {"x"}, "y", std::move(methods));
}

OpBuilder DefineBinary(OpRegistry& registry, absl::string_view name, Methods methods) {
  return DefineElementwise(registry, name, {"x", "y"}, "z", std::move(methods));
}

}  // namespace runnel::internal
