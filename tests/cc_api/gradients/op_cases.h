// The nodes whose gradients are checked, from cases/. Each word of a case is an attr, as in
// `axis=1`, or an input. An input is a letter, a shape, and after a colon some numbers:
//
//   x2,3         differentiated, with random values from -1 to 1
//   x2,3:1,4     the same, from 1 to 4; f is the same but always float, and c always complex
//   v3:1,0,2     differentiated, with these values
//   i2,2:0,1,1,0 a constant of int32; l is int64, b is bool, and k has the type of x
//   i:4  i:4,    a constant with no shape is a scalar, or a vector if it has a comma
//
// tests/conformance/special_values reads these lines too.
#pragma once

namespace runnel::test {

enum class Types { kDouble, kFloat, kComplexToo };

struct OpCase {
  const char* ops;
  const char* arguments;
  Types types = Types::kDouble;
  int orders = 2;   // How often it is differentiated.
  int outputs = 9;  // How many outputs are, at most.
};

inline constexpr Types kFloat = Types::kFloat;
inline constexpr Types kComplexToo = Types::kComplexToo;

inline constexpr OpCase kOpCases[] = {
#include "tests/cc_api/gradients/cases/arrays.inc"
#include "tests/cc_api/gradients/cases/basic.inc"
#include "tests/cc_api/gradients/cases/images.inc"
#include "tests/cc_api/gradients/cases/linalg.inc"
#include "tests/cc_api/gradients/cases/quantized.inc"
#include "tests/cc_api/gradients/cases/sequences.inc"
#include "tests/cc_api/gradients/cases/sparse.inc"
#include "tests/cc_api/gradients/cases/special.inc"
#include "tests/cc_api/gradients/cases/state.inc"
};

}  // namespace runnel::test
