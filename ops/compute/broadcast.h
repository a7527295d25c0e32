// NumPy's broadcasting: the rule for shapes, and iteration by runs.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "runnel/graph/inference/shape_context.h"

namespace runnel::internal {

// The shape that `a` and `b` broadcast to, as far as it is known, or an error that gives both.
absl::StatusOr<PartialShape> BroadcastShapes(const PartialShape& a, const PartialShape& b);

// The shape function of an op whose one output has the shape that all its inputs broadcast to.
absl::Status BroadcastShape(ShapeContext& c);

// Cuts an output into the longest equal runs within which each input is either contiguous or
// repeats one element. All offsets and lengths count elements.
class BroadcastRuns {
 public:
  // `offsets` has one entry for each input.
  using Visitor =
      absl::FunctionRef<void(const int64_t* offsets, int64_t output_offset, int64_t length)>;

  // Each of `inputs` must broadcast to `output`.
  BroadcastRuns(const TensorShape& output, absl::Span<const TensorShape> inputs);

  int64_t run_length() const { return sizes_[0]; }
  // Whether the input gives one element to a whole run.
  bool repeats(int input) const { return strides_[input] == 0; }

  // Visits, in order, the runs or parts of runs that make up the output's elements [begin, end).
  void ForEach(int64_t begin, int64_t end, Visitor visit) const;

 private:
  size_t num_inputs_;
  Dims sizes_;                    // Innermost first, with neighbours merged where all inputs allow.
  std::vector<int64_t> strides_;  // By dimension, then by input.
};

}  // namespace runnel::internal
