// The signatures and rules that element-wise ops share.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "runnel/ops/compute/broadcast.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/ops/elementwise/typed_loops.h"
#include "runnel/simd/elementwise/array_functions.h"

namespace runnel::internal {

using Code = std::vector<simd::Instruction>;

// An op's code, and the types that it serves.
struct TypedCode {
  absl::Span<const DataType> types;
  Code code;
};

template <typename... Types>
TypedCode Coded(TypeList<Types...>, Code code) {
  static constexpr DataType kTypes[] = {DataTypeToEnum<Types>::value...};
  return {kTypes, std::move(code)};
}
template <typename Types>
TypedCode Coded(Code code) {
  return Coded(Types(), std::move(code));
}
// One operation on the op's inputs in order.
template <typename Types>
TypedCode Just(simd::Opcode opcode, double first = 0, double second = 0) {
  return Coded<Types>({{{opcode, {first, second}}, 0, 1}});
}

// How an op whose inputs have one type is computed in each of its types.
struct Methods {
  Formula FormulaFor(const FormulaRequest& request) const;
  bool Has(DataType type) const;

  TypedCode code;
  // For the op's other types.
  TypedLoops loops;
  // What `loops` compute, if vector loops can do most of that in some of their types.
  std::optional<simd::Function> function;
};

// "T: {...}" with the types of `methods`, half and bfloat16 if float is among them, and `more`.
std::string TypeAttr(const Methods& methods, absl::string_view more = "");

// The rule that follows `methods`.
ElementwiseRule RuleOf(Methods methods, ElementwiseRule::Fuses fuses = nullptr);

// An op with a type attr T for the types of `methods`, whose inputs are broadcast together. Each
// name may come with a type, as in "y: bool"; otherwise its type is T. The caller adds the doc
// line.
OpBuilder DefineElementwise(OpRegistry& registry, absl::string_view name,
                            std::initializer_list<absl::string_view> inputs,
                            absl::string_view output, Methods methods,
                            ElementwiseRule::Fuses fuses = nullptr);

// The same, with the usual names: y = f(x), and z = f(x, y).
OpBuilder DefineUnary(OpRegistry& registry, absl::string_view name, Methods methods);
OpBuilder DefineBinary(OpRegistry& registry, absl::string_view name, Methods methods);

}  // namespace runnel::internal
