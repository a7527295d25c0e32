// Giving numbers another type, with a check that they fit it.
#pragma once

#include "absl/functional/function_ref.h"
#include "runnel/tensor/tensor.h"

namespace runnel::internal {

// A value outside an integer type's range is an error under every rule.
enum class Conversion {
  // As a C++ cast: a float is cut to an integer, and any number but 0 is true.
  kCast,
  // A number may be rounded to a float, though not to an infinity. Only an integer becomes an
  // integer, and only 0 and 1 a bool; a bool stays one.
  kRoundToFloat,
  // No value may change.
  kExact,
};

struct Number {
  long double value;  // It holds every value of every real type.
  DataType type;
};

// A tensor whose element i is `number(i)`. An error gives the value and its place.
absl::StatusOr<Tensor> TensorOfNumbers(DataType type, const TensorShape& shape, Conversion rule,
                                       absl::FunctionRef<Number(int64_t)> number);

// Strings and complex numbers are not converted.
absl::StatusOr<Tensor> Converted(const Tensor& tensor, DataType type, Conversion rule);

}  // namespace runnel::internal
