#pragma once

#include <optional>

#include "runnel/graph/node.h"
#include "runnel/ops/nn/attention/form.h"

namespace runnel::internal {

// The queries, keys or values of attention: a tensor, and where its matrices lie.
struct AttentionOperand {
  // For an operand of a product, with these labels. Nothing if it has sizes that are not known in
  // its batch, or if neither the rows nor the columns lie along its last axis.
  static std::optional<AttentionOperand> Of(const Endpoint& value, const Dims& labels,
                                            const Dims& batch, const Dims& sizes, int64_t row,
                                            int64_t column);

  // Moves back through transposes, and through the repeats that give a group of heads the same
  // keys. If `scale` is not null, also through factors, which multiply it.
  void Trace(double* scale);

  Endpoint value;
  AttentionForm::Matrices matrices;
};

}  // namespace runnel::internal
