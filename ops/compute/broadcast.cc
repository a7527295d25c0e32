#include "runnel/ops/compute/broadcast.h"

#include <algorithm>

#include "runnel/graph/inference/shape_rules.h"

namespace runnel::internal {
namespace {

// Dimension `i` counted from the last, which is 1. A shape has as many leading ones as are needed.
int64_t TrailingDim(const PartialShape& shape, int i) {
  return i <= shape.rank() ? shape.dim(-i) : 1;
}

}  // namespace

absl::StatusOr<PartialShape> BroadcastShapes(const PartialShape& a, const PartialShape& b) {
  if (a.unknown_rank() || b.unknown_rank()) return PartialShape();
  if (a == b) return a;
  const int rank = std::max(a.rank(), b.rank());
  Dims sizes(rank);
  for (int i = 1; i <= rank; ++i) {
    const int64_t from_a = TrailingDim(a, i);
    const int64_t from_b = TrailingDim(b, i);
    if (from_a == 1 || from_b == 1) {
      sizes[rank - i] = from_a == 1 ? from_b : from_a;
    } else if (DimsAgree(from_a, from_b)) {
      sizes[rank - i] = MergeDims(from_a, from_b);
    } else {
      return InvalidArgument("incompatible shapes: ", a, " and ", b, " do not broadcast, as sizes ",
                             from_a, " and ", from_b, " differ and neither is 1");
    }
  }
  return PartialShape(sizes);
}

absl::Status BroadcastShape(ShapeContext& c) {
  PartialShape shape = c.input(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, c.input(i)));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

BroadcastRuns::BroadcastRuns(const TensorShape& output, absl::Span<const TensorShape> inputs)
    : num_inputs_(inputs.size()) {
  Dims inner_elements(num_inputs_, 1);
  Dims strides(num_inputs_);
  for (int i = 1; i <= output.rank(); ++i) {
    const int64_t size = output.dim(-i);
    if (size == 1) continue;
    bool merges = !sizes_.empty();
    for (size_t k = 0; k < num_inputs_; ++k) {
      const int64_t input_size = TrailingDim(inputs[k], i);
      strides[k] = input_size == 1 ? 0 : inner_elements[k];
      inner_elements[k] *= input_size;
      merges = merges && strides[k] == strides_[strides_.size() - num_inputs_ + k] * sizes_.back();
    }
    if (merges) {
      sizes_.back() *= size;
    } else {
      sizes_.push_back(size);
      strides_.insert(strides_.end(), strides.begin(), strides.end());
    }
  }
  if (sizes_.empty()) {
    sizes_.push_back(1);
    strides_.assign(num_inputs_, 1);
  }
}

void BroadcastRuns::ForEach(int64_t begin, int64_t end, Visitor visit) const {
  if (begin >= end) return;
  Dims offsets(num_inputs_, 0);
  Dims index(sizes_.size(), 0);
  const auto move = [&](size_t dim, int64_t steps) {
    index[dim] += steps;
    for (size_t k = 0; k < num_inputs_; ++k) offsets[k] += steps * strides_[dim * num_inputs_ + k];
  };
  size_t dim = 0;
  for (int64_t rest = begin; rest > 0; rest /= sizes_[dim++]) move(dim, rest % sizes_[dim]);

  while (true) {
    const int64_t length = std::min(run_length() - index[0], end - begin);
    visit(offsets.data(), begin, length);
    begin += length;
    if (begin == end) return;
    if (index[0] > 0) move(0, -index[0]);
    for (dim = 1; index[dim] + 1 == sizes_[dim]; ++dim) move(dim, -index[dim]);
    move(dim, 1);
  }
}

}  // namespace runnel::internal
