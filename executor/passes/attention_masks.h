// Reading a mask of attention as a condition, so that it need not be computed. A causal mask of
// 16,384 tokens would take a gigabyte.
#pragma once

#include <optional>
#include <vector>

#include "runnel/graph/node.h"
#include "runnel/ops/nn/attention/form.h"

namespace runnel::internal {

// A tensor as it broadcasts to the scores.
struct ScoreView {
  static ScoreView Broadcasting(const Endpoint& value, int score_rank, bool has_rows);

  bool operator==(const ScoreView&) const = default;

  Endpoint value;
  // Its axis for each batch axis of the scores, for their rows, and for their columns; or -1.
  Dims axes;
};

// True where the band and all the terms are.
struct Condition {
  struct Term {
    bool operator==(const Term&) const = default;

    ScoreView booleans;
    bool is_negated = false;
  };

  bool operator==(const Condition&) const = default;
  // Nothing if the negation is not of this form.
  std::optional<Condition> Negated() const;

  AttentionForm::Band band;
  std::vector<Term> terms;
};

// A tensor that has one scalar where the condition holds, and another elsewhere.
struct Choice {
  // Always succeeds for booleans, if need be with the view itself as the one term.
  static std::optional<Choice> Of(const ScoreView& view);

  bool is_uniform() const { return condition == Condition(); }

  Condition condition;
  Tensor if_true;
  Tensor if_false;
};

// The element of a scalar of bool, or of a real type of at least 32 bits.
std::optional<double> NumberIn(const Tensor& scalar);

}  // namespace runnel::internal
