// A recurrent cell, or a gated activation, cuts the last axis of one product into parts and
// combines them element by element. With several rows each part would be a copy.

#include <algorithm>
#include <optional>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/fused.h"
#include "runnel/ops/elementwise/rule.h"

namespace runnel::internal {
namespace {

struct Columns {
  Endpoint whole;
  int64_t first;
};

// Whether a StridedSlice takes adjacent elements, leaves each axis where it is, and does not end in
// an ellipsis.
bool IsPlainRange(const Node& node) {
  const AttrMap& attrs = node.attrs();
  const int64_t count = node.input(3).shape().num_elements();
  return attrs["new_axis_mask"].Int() == 0 && attrs["shrink_axis_mask"].Int() == 0 && count > 0 &&
         count < 32 && (attrs["ellipsis_mask"].Int() >> (count - 1) & 1) == 0 &&
         ConstantInts(node.input(3), count) == Dims(count, 1) && ConstantOf(node.input(2));
}

// Where a part begins along the last axis, if that is all that it is cut along.
std::optional<Columns> ColumnsOf(const Endpoint& part) {
  const Node& node = *part.node;
  if (KindOf(node) != OpKind::kSlice || !node.control_inputs().empty()) return std::nullopt;
  const std::string& op = node.type_string();
  const Endpoint whole = node.input(op == "Split" ? 1 : 0);
  const PartialShape &all = whole.shape(), &own = part.shape();
  // One row of it is a view already.
  if (!all.IsFullyDefined() || own.num_elements() <= own.dim(-1) || own.rank() != all.rank() ||
      own.Subshape(0, -1) != all.Subshape(0, -1) || own.dim(-1) >= all.dim(-1)) {
    return std::nullopt;
  }
  if (op.starts_with("Split")) {
    int64_t first = 0;
    for (int i = 0; i < part.index; ++i) first += node.output_shape(i).dim(-1);
    return Columns{whole, first};
  }
  const std::optional<Dims> begin =
      ConstantInts(node.input(1), node.input(1).shape().num_elements());
  if (!begin || (op == "StridedSlice" && !IsPlainRange(node))) return std::nullopt;
  // The last axis is cut, so the last entry is its own.
  const bool is_open = (node.attrs()["begin_mask"].Int() >> (begin->size() - 1) & 1) != 0;
  const int64_t first = is_open ? 0 : begin->back();
  return Columns{whole, first < 0 ? std::max<int64_t>(first + all.dim(-1), 0) : first};
}

void Absorb(Rewriter& rewriter, Node& node) {
  const bool is_fused = node.type_string() == kFusedElementwiseOp;
  // Shorter rows are quicker to cut all at once.
  constexpr int64_t kShortestRow = 16;
  if ((!is_fused && !node.schema().elementwise) || node.output_shape(0).dim(-1) < kShortestRow ||
      !FusesIfShapesAreKnown(node, nullptr) ||
      !std::ranges::all_of(node.inputs(), IsPlain, &Endpoint::type)) {
    return;
  }
  Endpoints inputs = node.inputs();
  Dims firsts(inputs.size(), -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Columns> columns = ColumnsOf(inputs[i]);
    if (!columns || inputs[i].shape() != node.output_shape(0)) continue;
    inputs[i] = columns->whole;
    firsts[i] = columns->first;
  }
  if (inputs == node.inputs()) return;
  Formula formula = is_fused ? FusedFormula(node.attrs())
                             : FusableFormula(node, ConstantOf(node.inputs().back()));
  if (formula.empty()) return;
  AttrMap attrs = FormulaAttrs(std::move(formula));
  attrs.Set("first_columns", firsts);
  attrs.Set("shape", node.output_shape(0));
  if (Node* fused = rewriter.Add(node, kFusedElementwiseOp, std::move(inputs), std::move(attrs))) {
    rewriter.Replace(node, {fused, 0});
  }
}

}  // namespace

void AbsorbSlices(Rewriter& rewriter) {
  if (rewriter.Has(OpKind::kSlice))
    rewriter.ForEachNode([&](Node& node) { Absorb(rewriter, node); });
}

}  // namespace runnel::internal
