#pragma once

#include <optional>

#include "runnel/graph/node.h"

namespace runnel::internal {

// A product of two tensors, written as MatMul, a batched form or Einsum: c = a * b. Every axis has
// a label, which is an index into `sizes`, and no tensor has a label twice.
struct Contraction {
  // Nothing if a rank is unknown, if the node is fused already, or if a label is summed within one
  // operand.
  static std::optional<Contraction> Of(const Node& node);

  // The same product, with a and b changing places.
  Contraction Swapped() const { return {b, a, c, sizes, batch, columns, depth, rows}; }

  // If each tensor is one matrix as it lies, as in a dense layer, and b's sizes are known: whether
  // b is transposed.
  std::optional<bool> AsOneProduct() const;
  // The elements under these labels, or kUnknownDim.
  int64_t Count(const Dims& labels) const;

  Dims a, b, c;
  Dims sizes;
  // The labels by where they occur: on all three; on a and c; on a and b; on b and c.
  Dims batch, rows, depth, columns;
};

// Where `label` is among `labels`, or -1.
int AxisOf(const Dims& labels, int64_t label);
Dims Joined(Dims first, const Dims& second);

}  // namespace runnel::internal
