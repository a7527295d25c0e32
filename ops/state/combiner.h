#pragma once

#include <cstdint>
#include <optional>

#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// Changes a run of a variable's elements in place, by as many updates or by a single one.
class Combiner {
 public:
  // Integers wrap around, and their division truncates. An extreme passes over a NaN update.
  enum Rule { kReplace, kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };

  // kReplace takes any type but handles, the extremes real numbers, and the others any numbers.
  Combiner(Rule rule, DataType type, bool single_update);

  // The two may not overlap, and no integer divisor may be 0.
  void operator()(const void* updates, int64_t count, void* values) const;

 private:
  std::optional<simd::CompiledFormula> on_floats_;
  void (*loop_)(const void* updates, int64_t step, int64_t count, void* values) = nullptr;
  int64_t step_;
};

}  // namespace runnel::internal
