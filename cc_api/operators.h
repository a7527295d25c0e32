// Arithmetic on Outputs. One side may be a number or a Tensor. The op is built in the scope that
// built the left Output, or else the right one. An Output that was made from a bare Node* has no
// scope; if neither side has one, the result is empty.
#pragma once

#include <source_location>

#include "runnel/cc_api/input.h"

namespace runnel {
namespace internal {

// An operator can have no default argument, so the conversion of its operand notes the line.
struct OutputAt {
  template <std::convertible_to<Output> T>
  OutputAt(const T& value, std::source_location where = std::source_location::current())
      : output(Copy(value)), where(where) {}

  static Output Copy(Output value) { return value; }

  Output output;
  std::source_location where;
};

}  // namespace internal

Output operator+(const internal::OutputAt& x, const internal::OutputAt& y);
Output operator+(const internal::OutputAt& x, const Input::Initializer& y);
Output operator+(const Input::Initializer& x, const internal::OutputAt& y);

Output operator-(const internal::OutputAt& x, const internal::OutputAt& y);
Output operator-(const internal::OutputAt& x, const Input::Initializer& y);
Output operator-(const Input::Initializer& x, const internal::OutputAt& y);

Output operator*(const internal::OutputAt& x, const internal::OutputAt& y);
Output operator*(const internal::OutputAt& x, const Input::Initializer& y);
Output operator*(const Input::Initializer& x, const internal::OutputAt& y);

// RealDiv, or for integers Div, which rounds toward zero as C++ does.
Output operator/(const internal::OutputAt& x, const internal::OutputAt& y);
Output operator/(const internal::OutputAt& x, const Input::Initializer& y);
Output operator/(const Input::Initializer& x, const internal::OutputAt& y);

Output operator-(const internal::OutputAt& x);

// Argument-dependent lookup on an op wrapper looks here.
namespace ops {
using runnel::operator+;
using runnel::operator-;
using runnel::operator*;
using runnel::operator/;
}  // namespace ops

}  // namespace runnel
