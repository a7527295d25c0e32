#pragma once

#include "runnel/cc_api/scope.h"

namespace runnel {
namespace internal {

// A constant of `type`; of the value's own type if that is DT_INVALID.
Output BuildConst(const Scope& scope, const Input::Initializer& value, DataType type,
                  std::source_location where);

}  // namespace internal

namespace ops {

// A constant from literals, or from a copy of a Tensor: Const(scope, {{1.f, 2.f}, {3.f, 4.f}}).
inline Output Const(const Scope& scope, const Input::Initializer& value,
                    std::source_location where = std::source_location::current()) {
  return internal::BuildConst(scope, value, DT_INVALID, where);
}

// The same, cast to T. A value outside the range of an integer T is an error.
template <internal::Literal T>
Output Const(const Scope& scope, const Input::Initializer& value,
             std::source_location where = std::source_location::current()) {
  return internal::BuildConst(scope, value, DataTypeToEnum<internal::LiteralElement<T>>::value,
                              where);
}

// One value fills the shape; a list must have as many elements as the shape.
template <internal::Literal T>
Output Const(const Scope& scope, const T& value, const TensorShape& shape,
             std::source_location where = std::source_location::current()) {
  return Const(scope, Input::Initializer(value, shape), where);
}
template <internal::Literal T>
Output Const(const Scope& scope, const std::initializer_list<T>& values, const TensorShape& shape,
             std::source_location where = std::source_location::current()) {
  return Const(scope, Input::Initializer(values, shape), where);
}

Output ConstFromProto(const Scope& scope, const TensorProto& proto,
                      std::source_location where = std::source_location::current());

}  // namespace ops
}  // namespace runnel
