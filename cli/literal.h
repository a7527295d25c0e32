// A tensor's values, written as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace runnel::cli {

using Scalar = std::variant<bool, int64_t, uint64_t, double, std::string>;

// A scalar, or nested lists of scalars.
struct Literal {
  std::vector<int64_t> shape;
  std::vector<Scalar> values;  // In row-major order.
  std::string error;           // Empty if the text was a literal.
  bool is_json = true;
};

// The text may have comments, as in C++.
Literal ParseLiteral(const std::string& text);

}  // namespace runnel::cli
