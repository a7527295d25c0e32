#pragma once

#include <cstdint>
#include <optional>

#include "runnel/simd/elementwise/compiled_formula.h"
#include "runnel/tensor/data_type.h"

namespace runnel::internal {

// Changes runs of a variable's elements in place, by as many updates or by a single one.
class Combiner {
 public:
  // Integers wrap around, and their division truncates. An extreme passes over a NaN update.
  enum Rule { kReplace, kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };

  // kReplace takes any type but handles, the extremes real numbers, and the others any numbers.
  Combiner(Rule rule, DataType type, bool single_update);

  // Run i of the updates changes run positions[i] of the values, in order of i, unless that is -1.
  // The two arrays may not overlap, and no integer divisor may be 0.
  struct Runs {
    const void* updates;
    const int64_t* positions;
    int64_t count;
    int64_t width;
    void* values;
  };
  void operator()(const Runs& runs) const;
  // One run.
  void operator()(const void* updates, int64_t width, void* values) const;

  // A rough time for one element of a long run.
  double nanoseconds() const;

 private:
  Rule rule_;
  DataType type_;
  bool single_update_;
  void (*loop_)(const Runs& runs, bool single_update);
  std::optional<simd::CompiledFormula> on_floats_;
};

}  // namespace runnel::internal
