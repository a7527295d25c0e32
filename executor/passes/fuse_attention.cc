// Attention is a product of queries and keys, a scale, some masks, a softmax, and a product with
// values. The search starts at the last product, and goes back to the first.

#include <algorithm>
#include <cmath>

#include "runnel/executor/passes/attention_masks.h"
#include "runnel/executor/passes/attention_operands.h"
#include "runnel/executor/passes/contraction.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/pattern.h"
#include "runnel/simd/cpu/core_speed.h"
#include "runnel/simd/gemm/tiny_products.h"

namespace runnel::internal {
namespace {

using namespace pattern;

constexpr size_t kMaxSteps = 12;

// The nodes from `value` back to a product, each with the input that leads there. The last first.
using Path = std::vector<std::pair<const Node*, int>>;

// Each branch of the search spends some of `budget`.
bool FindPath(const Rewriter& rewriter, const Endpoint& value, int& budget, Path& path) {
  const Node& node = *value.node;
  const OpKind op = KindOf(node);
  if (--budget < 0 || path.size() == kMaxSteps || !rewriter.IsPrivate(value)) return false;
  if (op == OpKind::kProduct || op == OpKind::kEinsum) {
    return path.emplace_back(&node, -1), true;
  }
  constexpr OpKinds kUnary = {OpKind::kReshape, OpKind::kSoftmax, OpKind::kDivide,
                              OpKind::kSubtract};
  const int first = op == OpKind::kSelect ? 1 : 0;
  const int count = kUnary.Meets(op)                                                      ? 1
                    : OpKinds{OpKind::kAdd, OpKind::kMultiply, OpKind::kSelect}.Meets(op) ? 2
                                                                                          : 0;
  for (int input = first; input < first + count; ++input) {
    path.emplace_back(&node, input);
    if (FindPath(rewriter, node.input(input), budget, path)) return true;
    path.pop_back();
  }
  return false;
}

class Fusion {
 public:
  // `weights` is the input of `last` that the path begins at.
  bool Match(const Node& last, int weights, const Path& path) {
    const Node& first = *path.back().first;
    if (!MatchScores(first)) return false;
    scores_ = first.output_shape(0);
    bool is_normalized = false;
    for (auto step = path.rbegin() + 1; step != path.rend(); ++step) {
      const auto& [node, input] = *step;
      const PartialShape& shape = node->output_shape(0);
      if (KindOf(*node) == OpKind::kReshape) {
        if (!OnlyReshapes(*node) || shape.dim(-1) != scores_.dim(-1)) return false;
      } else if (KindOf(*node) == OpKind::kSoftmax) {
        if (std::exchange(is_normalized, true)) return false;
      } else if (!HasScoreMatrices(shape) ||
                 BatchOf(shape) != BatchOf(node->input(input).shape()) ||
                 !(is_normalized ? MatchZeroing(*node, input) : MatchMask(*node, input))) {
        return false;
      }
    }
    return is_normalized && MatchValues(last, weights);
  }

  // Whether the separate steps would serve better.
  bool IsBetterLeft(bool may_round) const {
    constexpr int64_t kTiny = simd::TinyShape::kMaxSize;
    if (ConstantOf(keys_.value) || ConstantOf(values_.value)) return true;
    // A mask might turn out to broadcast a single query or key, which takes a stride between rows.
    const auto is_by_rows = [](const AttentionOperand& operand) {
      return operand.matrices.column_axis + 1 == operand.value.shape().rank();
    };
    if (!scores_.IsFullyDefined())
      return !masks_.empty() && !(is_by_rows(queries_) && is_by_rows(keys_));
    const bool has_many_rows = has_rows_ && scores_.dim(-2) > kTiny;
    // Scores that stay in the cache cost less than bfloat16 saves.
    if (may_round && has_many_rows && 4.0 * scores_.num_elements() <= simd::Core().cache_bytes)
      return true;
    return scores_.dim(-1) <= kTiny && values_.value.shape().dim(-1) <= kTiny;
  }

  // With sizes, a computed mask for each query and key may prove to be a band, and need no memory.
  // And keys that are repeated may be read where they lie.
  bool GainsBySizes() const {
    if (Of(OpKind::kReshape, Of(OpKind::kRepeat))(keys_.value)) return true;
    const auto is_matrix = [](const AttentionForm::Term& term) {
      return term.matrices.row_axis >= 0 && term.matrices.column_axis >= 0;
    };
    auto input = masks_.begin();
    for (const AttentionForm::Mask& mask : form_.masks) {
      for (const AttentionForm::Term& term : mask.terms) {
        const Endpoint& value = *input++;
        if (is_matrix(term) && value.node->num_inputs() > 0 && !value.shape().IsFullyDefined())
          return true;
      }
    }
    return false;
  }

  // Takes in a Transpose of the result, if that keeps the last axis.
  bool Absorb(const Node& transpose) {
    const std::optional<Dims> order = PermutationOf(transpose);
    if (!order || order->back() + 1 != std::ssize(*order)) return false;
    for (AttentionForm::Factor& factor : form_.results.batch)
      factor.axis = AxisOf(*order, factor.axis);
    form_.results.row_axis = AxisOf(*order, form_.results.row_axis);
    return true;
  }

  Node* Add(Rewriter& rewriter, const Node& like) {
    Endpoints inputs = {queries_.value, keys_.value, values_.value};
    inputs.insert(inputs.end(), masks_.begin(), masks_.end());
    form_.queries = queries_.matrices;
    form_.keys = keys_.matrices;
    form_.values = values_.matrices;
    return rewriter.Add(like, kAttentionOp, std::move(inputs), AttentionAttrs(std::move(form_)));
  }

 private:
  int matrix_rank() const { return has_rows_ ? 2 : 1; }
  PartialShape BatchOf(const PartialShape& shape) const {
    return shape.Subshape(0, -matrix_rank());
  }

  // Whether the shape is that of the scores, but for how the batch falls into axes.
  bool HasScoreMatrices(const PartialShape& shape) const {
    return shape.rank() >= matrix_rank() &&
           shape.Subshape(-matrix_rank()) == scores_.Subshape(-matrix_rank()) &&
           BatchOf(shape).num_elements() == BatchOf(scores_).num_elements();
  }

  bool MatchScores(const Node& node) {
    std::optional<Contraction> p = Contraction::Of(node);
    const DataType type = node.output_type(0);
    if (!p || p->depth.size() != 1 || p->c.empty() || p->sizes[p->depth[0]] < 1 ||
        (type != DT_FLOAT && type != DT_DOUBLE) || node.input_type(0) != type ||
        node.input_type(1) != type) {
      return false;
    }
    const int64_t key = p->c.back(), depth = p->depth[0];
    const int keys = AxisOf(p->columns, key) >= 0 ? 1 : 0;
    if (keys == 0) p = p->Swapped();
    has_rows_ = p->c.size() > 1 && AxisOf(p->rows, p->c.end()[-2]) >= 0;
    const Dims batch(p->c.begin(), p->c.end() - matrix_rank());
    const auto queries = AttentionOperand::Of(node.input(1 - keys), p->a, batch, p->sizes,
                                              has_rows_ ? p->c.end()[-2] : -1, depth);
    const auto found = AttentionOperand::Of(node.input(keys), p->b, batch, p->sizes, key, depth);
    if (!queries || !found || AxisOf(p->columns, key) < 0) return false;
    (queries_ = *queries).Trace(&form_.scale);
    (keys_ = *found).Trace(&form_.scale);
    return true;
  }

  bool MatchValues(const Node& node, int weights) {
    std::optional<Contraction> p = Contraction::Of(node);
    if (p && weights == 1) p = p->Swapped();
    if (!p || !HasScoreMatrices(node.input(weights).shape()) || p->depth != Dims{p->a.back()} ||
        p->columns.size() != 1 || p->columns[0] != p->c.back() || p->sizes[p->c.back()] < 1 ||
        node.output_type(0) != node.input_type(weights) ||
        node.input_type(0) != node.input_type(1)) {
      return false;
    }
    const int64_t row = has_rows_ ? p->a.end()[-2] : -1;
    const Dims batch(p->a.begin(), p->a.end() - matrix_rank());
    const auto values = AttentionOperand::Of(node.input(1 - weights), p->b, batch, p->sizes,
                                             p->a.back(), p->c.back());
    const auto results = AttentionOperand::Of({const_cast<Node*>(&node), 0}, p->c, batch, p->sizes,
                                              row, p->c.back());
    if (!values || !results || AxisOf(p->b, row) >= 0 ||
        p->Count(batch) != BatchOf(scores_).num_elements()) {
      return false;
    }
    (values_ = *values).Trace(nullptr);
    form_.results = results->matrices;
    return true;
  }

  // Input `input` of a node that works on the scores.
  std::optional<Choice> ChoiceAt(const Node& node, int input) const {
    return Choice::Of(
        ScoreView::Broadcasting(node.input(input), node.output_shape(0).rank(), has_rows_));
  }

  // The condition under which a Select keeps the scores, and what it gives otherwise.
  std::optional<std::pair<Condition, double>> SelectionAt(const Node& node, int scores) const {
    const std::optional<Choice> fill = ChoiceAt(node, 3 - scores);
    const std::optional<Choice> flags = ChoiceAt(node, 0);
    if (!fill || !fill->is_uniform()) return std::nullopt;
    const double number = *NumberIn(fill->if_true);
    const double keeps = scores == 1 ? 1 : 0;
    if (const auto condition = Where(*flags, keeps)) return std::pair(*condition, number);
    const auto view =
        ScoreView::Broadcasting(node.input(0), node.output_shape(0).rank(), has_rows_);
    return std::pair(Condition{.terms = {{view, scores == 2}}}, number);
  }

  // The condition under which the choice is `number`, if it is not always some other.
  static std::optional<Condition> Where(const Choice& choice, double number) {
    const bool if_true = NumberIn(choice.if_true) == number;
    const bool if_false = NumberIn(choice.if_false) == number;
    if (if_true) return if_false ? Condition() : choice.condition;
    return if_false ? choice.condition.Negated() : std::nullopt;
  }

  bool MatchMask(const Node& node, int scores) {
    const OpKind op = KindOf(node);
    if (op == OpKind::kMultiply || op == OpKind::kDivide) {
      double factor = 1;
      return form_.masks.empty() &&
             Scaled(Same(node.input(scores)), factor)({const_cast<Node*>(&node), 0}) &&
             AttentionForm::CanScale(form_.scale *= factor);
    }
    if (op == OpKind::kSelect) {
      const auto selection = SelectionAt(node, scores);
      return selection &&
             AddCondition(node, selection->first, AttentionForm::Mask::kReplace, selection->second);
    }
    // A bias does not broadcast along the keys, and only its own op would check that.
    if (node.type_string().starts_with("BiasAdd") &&
        !(node.input(1).shape().IsFullyDefined() && node.input(0).shape().dim(-1) != kUnknownDim)) {
      return false;
    }
    const double sign = op == OpKind::kAdd ? 1 : -1;
    const std::optional<Choice> choice = ChoiceAt(node, 1 - scores);
    if (const auto condition = choice ? Where(*choice, 0) : std::nullopt) {
      const double fill = *NumberIn(choice->if_true) + *NumberIn(choice->if_false);
      return AddCondition(node, *condition, AttentionForm::Mask::kAddFill, sign * fill);
    }
    condition_.reset();
    form_.masks.push_back({.kind = AttentionForm::Mask::kAddTensor});
    return AddTerm(node, {ScoreView::Broadcasting(node.input(1 - scores),
                                                  node.output_shape(0).rank(), has_rows_),
                          sign < 0});
  }

  // Keras zeroes the masked weights again, for the sake of rows that are masked throughout.
  bool MatchZeroing(const Node& node, int weights) {
    if (!condition_ || std::exchange(form_.zeroes_weights, true) ||
        BatchOf(node.output_shape(0)) != condition_batch_) {
      return false;
    }
    if (KindOf(node) == OpKind::kMultiply) {
      const std::optional<Choice> choice = ChoiceAt(node, 1 - weights);
      return choice && Where(*choice, 1) == condition_ &&
             *NumberIn(choice->if_true) + *NumberIn(choice->if_false) == 1;
    }
    // A Select would also hide the NaN of such a row, so there must be none.
    const AttentionForm::Mask& last = form_.masks.back();
    return KindOf(node) == OpKind::kSelect && last.kind == AttentionForm::Mask::kReplace &&
           std::isfinite(last.fill) && SelectionAt(node, weights) == std::pair(*condition_, 0.0);
  }

  bool AddCondition(const Node& node, const Condition& condition, AttentionForm::Mask::Kind kind,
                    double fill) {
    // A band has no sizes of its own that a run could check.
    if (condition.band != AttentionForm::Band() && !scores_.IsFullyDefined()) return false;
    condition_ = condition;
    condition_batch_ = BatchOf(node.output_shape(0));
    form_.masks.push_back({kind, fill, condition.band});
    return std::ranges::all_of(condition.terms,
                               [&](const auto& term) { return AddTerm(node, term); });
  }

  bool AddTerm(const Node& node, const Condition::Term& term) {
    const auto& [value, axes] = term.booleans;
    AttentionForm::Matrices matrices = {
        {}, static_cast<int>(axes.end()[-2]), static_cast<int>(axes.back())};
    for (int i = 0; i + 2 < std::ssize(axes); ++i) {
      const int axis = static_cast<int>(axes[i]);
      if (axis >= 0 && value.shape().dim(axis) == kUnknownDim) return false;
      matrices.batch.push_back({node.output_shape(0).dim(i), axis});
    }
    form_.masks.back().terms.push_back({std::move(matrices), term.is_negated});
    masks_.push_back(value);
    return true;
  }

  AttentionForm form_;
  AttentionOperand queries_, keys_, values_;
  Endpoints masks_;
  PartialShape scores_;
  bool has_rows_ = true;  // Or else there is a single query, with no axis.
  // Of the last mask, if it is a condition.
  std::optional<Condition> condition_;
  PartialShape condition_batch_;
};

bool Fuse(Rewriter& rewriter, Node& node, int weights, bool may_round, bool will_get_sizes) {
  Path path;
  int budget = 4 * kMaxSteps;
  const auto is_softmax = [](const auto& step) { return KindOf(*step.first) == OpKind::kSoftmax; };
  Fusion fusion;
  if (!FindPath(rewriter, node.input(weights), budget, path) ||
      std::ranges::none_of(path, is_softmax) || !fusion.Match(node, weights, path) ||
      fusion.IsBetterLeft(may_round) || (will_get_sizes && fusion.GainsBySizes())) {
    return false;
  }
  Node* end = &node;
  if (rewriter.IsPrivate({&node, 0})) {
    Node* const reader = rewriter.Consumers({&node, 0}).front();
    if (fusion.Absorb(*reader)) end = reader;
  }
  Node* const fused = fusion.Add(rewriter, *end);
  if (fused) rewriter.Replace(*end, {fused, 0});
  return fused != nullptr;
}

}  // namespace

void FuseAttention(Rewriter& rewriter, bool may_round, bool will_get_sizes) {
  if (!rewriter.Has(OpKind::kSoftmax)) return;
  rewriter.ForEachNode({OpKind::kProduct, OpKind::kEinsum}, [&](Node& node) {
    if (node.num_inputs() == 2 && !Fuse(rewriter, node, 0, may_round, will_get_sizes))
      Fuse(rewriter, node, 1, may_round, will_get_sizes);
  });
}

}  // namespace runnel::internal
