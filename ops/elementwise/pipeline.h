// Running a formula whose terms are of several types, or are not all the interpreter's.
#pragma once

#include <cstdint>
#include <vector>

#include "runnel/ops/elementwise/formula.h"

namespace runnel::internal {

// Whether the interpreter can run all of the formula by itself.
bool IsOneStretchOfCode(const Formula& formula, int num_inputs);
// Compiles such a formula. Bit i of `scalar_inputs` is set if input i is a single element.
simd::CompiledFormula Compile(const Formula& formula, int num_inputs, uint32_t scalar_inputs);

// A formula as a row of stages, each of which is one term's loop or a stretch of the interpreter's
// code. A block of elements goes through all stages before the next one starts, so the values that
// pass between them stay in the L1 cache. Immutable, and safe to run from many threads.
class Pipeline {
 public:
  Pipeline(const Formula& formula, absl::Span<const DataType> inputs, uint32_t scalar_inputs);

  // As a simd::Loop.
  void operator()(const void* const* inputs, void* output, size_t count) const;

 private:
  // The inputs are the first places, and the buffers follow them.
  using Place = uint8_t;

  struct Stage {
    FormulaTerm::Loop loop;
    absl::InlinedVector<Place, 16> operands;
    Place result;  // Not used by the last stage.
  };
  // A scalar input that a loop needs as an array.
  struct Fill {
    Place input;
    Place buffer;
    uint8_t element_bytes;
  };

  class Builder;

  std::vector<Stage> stages_;
  absl::InlinedVector<Fill, 4> fills_;
  absl::InlinedVector<uint8_t, 16> input_steps_;  // In bytes; 0 for a scalar.
  size_t output_step_;
  size_t num_buffers_ = 0;
  size_t buffer_bytes_ = 0;
  size_t block_ = 0;
};

}  // namespace runnel::internal
