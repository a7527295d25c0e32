#include "runnel/executor/passes/attention_operands.h"

#include <algorithm>

#include "runnel/executor/passes/contraction.h"
#include "runnel/executor/passes/pattern.h"

namespace runnel::internal {
namespace {

using namespace pattern;
using Matrices = AttentionForm::Matrices;

constexpr int kMaxSteps = 8;

bool HasAdjacentElements(const AttentionOperand& operand) {
  const int last = operand.value.shape().rank() - 1;
  return operand.matrices.column_axis == last || operand.matrices.row_axis == last;
}

void Renumber(Matrices& matrices, const auto& new_axis) {
  const auto renumber = [&](int& axis) {
    axis = axis < 0 ? axis : static_cast<int>(new_axis(axis));
  };
  for (AttentionForm::Factor& factor : matrices.batch) renumber(factor.axis);
  renumber(matrices.row_axis);
  renumber(matrices.column_axis);
}

// Puts two factors in the place of the one on `axis`. False if the batch has none there.
bool SplitFactor(Matrices& matrices, int axis, AttentionForm::Factor outer,
                 AttentionForm::Factor inner) {
  const auto found = std::ranges::find(matrices.batch, axis, &AttentionForm::Factor::axis);
  if (found == matrices.batch.end()) return false;
  *found = inner;
  matrices.batch.insert(found, outer);
  return true;
}

bool UndoTranspose(AttentionOperand& operand) {
  const std::optional<Dims> order = PermutationOf(*operand.value.node);
  if (order) Renumber(operand.matrices, [&](int axis) { return (*order)[axis]; });
  return order.has_value();
}

// A Tile, or a BroadcastTo that keeps the rank.
bool UndoRepeat(AttentionOperand& operand) {
  const Node& node = *operand.value.node;
  const PartialShape &from = node.input(0).shape(), &to = operand.value.shape();
  if (KindOf(node) != OpKind::kRepeat || from.rank() != to.rank()) return false;
  // An unknown size is known to stay only from the multiples of a Tile.
  const std::optional<Dims> multiples =
      node.type_string() == "Tile" ? ConstantInts(node.input(1), to.rank()) : std::nullopt;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t before = from.dim(axis), after = to.dim(axis);
    if (multiples ? (*multiples)[axis] == 1 : before == after && after != kUnknownDim) continue;
    if (before < 1 || after < 1 ||
        !SplitFactor(operand.matrices, axis, {after / before, -1}, {before, axis})) {
      return false;
    }
  }
  return true;
}

// The axis of size 1 that a repeat begins with.
bool UndoExpansion(AttentionOperand& operand) {
  const Node& node = *operand.value.node;
  const PartialShape &from = node.input(0).shape(), &to = operand.value.shape();
  const bool is_checked =
      OnlyReshapes(node) || (node.type_string() == "ExpandDims" && ConstantOf(node.input(1)));
  Matrices& matrices = operand.matrices;
  for (int axis = 0; is_checked && axis < to.rank(); ++axis) {
    PartialShape without = to;
    without.RemoveDim(axis);
    if (to.dim(axis) != 1 || without != from || axis == matrices.row_axis ||
        axis == matrices.column_axis)
      continue;
    Renumber(matrices, [&](int old) { return old == axis ? -1 : old - (old > axis); });
    return true;
  }
  return false;
}

// The Reshape after a repeat, which joins the copies to the axis beside them.
bool UndoMerge(AttentionOperand& operand) {
  Endpoint repeated;
  if (!Of(OpKind::kReshape, As(repeated, Of(OpKind::kRepeat)))(operand.value)) return false;
  const PartialShape &from = repeated.shape(), &to = operand.value.shape();
  // A size that is not known is sure to be the input's only if it was written as -1.
  if (from.rank() != to.rank() + 1 ||
      !(to.IsFullyDefined() || ConstantOf(operand.value.node->input(1)))) {
    return false;
  }
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t outer = from.dim(axis), inner = from.dim(axis + 1);
    if (outer < 1 || inner < 1 || outer * inner != to.dim(axis) ||
        from.Subshape(0, axis) != to.Subshape(0, axis) ||
        from.Subshape(axis + 2) != to.Subshape(axis + 1)) {
      continue;
    }
    Matrices split = operand.matrices;
    Renumber(split, [&](int old) { return old > axis ? old + 1 : old; });
    if (!SplitFactor(split, axis, {outer, axis}, {inner, axis + 1})) continue;
    operand.matrices = std::move(split);
    return true;
  }
  return false;
}

}  // namespace

std::optional<AttentionOperand> AttentionOperand::Of(const Endpoint& value, const Dims& labels,
                                                     const Dims& batch, const Dims& sizes,
                                                     int64_t row, int64_t column) {
  AttentionOperand operand = {value, {{}, AxisOf(labels, row), AxisOf(labels, column)}};
  for (const int64_t label : batch) {
    const int axis = AxisOf(labels, label);
    const int64_t own = axis < 0 ? 1 : value.shape().dim(axis);
    if (own < 1 || sizes[label] < 1) return std::nullopt;
    operand.matrices.batch.push_back({sizes[label], own == sizes[label] ? axis : -1});
  }
  return HasAdjacentElements(operand) ? std::optional(std::move(operand)) : std::nullopt;
}

void AttentionOperand::Trace(double* scale) {
  for (int step = 0; step < kMaxSteps; ++step) {
    const Node& node = *value.node;
    if (node.num_inputs() == 0 || !node.control_inputs().empty()) return;
    Endpoint unscaled;
    double factor = 1;
    if (scale && Scaled(Any(unscaled), factor)(value) && AttentionForm::CanScale(*scale * factor)) {
      *scale *= factor;
      value = unscaled;
      continue;
    }
    AttentionOperand earlier = *this;
    if (!UndoTranspose(earlier) && !UndoMerge(earlier) && !UndoRepeat(earlier) &&
        !UndoExpansion(earlier))
      return;
    earlier.value = node.input(0);
    if (!HasAdjacentElements(earlier)) return;
    *this = std::move(earlier);
  }
}

}  // namespace runnel::internal
