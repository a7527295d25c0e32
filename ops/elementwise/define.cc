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
  if (!Has(request.type)) return {};
  const simd::Loop loop = loops.Find(request.type);
  if (loop == nullptr) return CodeFormula(code.code, request.type);
  if (function) {
    return LoopFormula(ArrayTerm(*function, request.type, request.result, loop),
                       request.num_inputs);
  }
  return LoopFormula(loop, request.num_inputs, request.result, static_cast<int>(loops.cost));
}

bool Methods::Has(DataType type) const {
  return loops.Find(type) != nullptr || std::ranges::count(code.types, type) > 0;
}

std::string TypeAttr(const Methods& methods, absl::string_view more) {
  std::string types(more);
  for (const DataType type : {DT_INT32, DT_INT64, DT_INT8, DT_INT16, DT_UINT8, DT_UINT16, DT_UINT32,
                              DT_UINT64, DT_FLOAT, DT_DOUBLE, DT_COMPLEX64, DT_COMPLEX128}) {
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
