// What the recurrent operators share: the weights of gates, states, and the loop over time.
#pragma once

#include <vector>

#include "runnel/io/tflite/operator.h"

namespace runnel::internal::tflite {

// The inputs at `positions`, one after another along their first axis, as float. Matrices are
// then transposed, so that one product serves all the gates.
Value Stacked(const Operator& op, absl::Span<const int> positions);

// Input `data`, as a matrix with a row for each step of each sequence, times Stacked(weights).
Value Projected(const Operator& op, int data, absl::Span<const int> weights);

// The state at input `position` as the file stores it, as a matrix of rows of `width`.
Value ReadState(const Operator& op, int position, int64_t width);
void WriteState(const Operator& op, int position, Value state);

// The axes of input 0, and of the result.
enum class Layout { kOneStep, kTimeMajor, kBatchMajor };

inline Layout SequenceLayout(bool is_time_major) {
  return is_time_major ? Layout::kTimeMajor : Layout::kBatchMajor;
}

// Adds to `graph` the nodes that give `states` their next values. `rows` are this step's.
using Step = absl::FunctionRef<void(NodeWriter& graph, Value rows, std::vector<Value>& states)>;

// Takes `states` through every step of input 0, and gives the values that the first of them took.
// `rows` has a row for each step of each sequence.
Value Scan(const Operator& op, Layout layout, bool goes_backward, Value rows,
           std::vector<Value>& states, Step step);

// Sets the outputs of an operator that goes both ways.
void SetBothWays(const Operator& op, bool merges, Value forward, Value backward);

}  // namespace runnel::internal::tflite
