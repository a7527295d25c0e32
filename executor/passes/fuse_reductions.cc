#include <optional>
#include <utility>

#include "runnel/executor/passes/passes.h"
#include "runnel/ops/elementwise/fused.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/ops/kernel/narrow_floats.h"
#include "runnel/ops/reduction/axis_reductions.h"
#include "runnel/ops/reduction/fused_reduction.h"

namespace runnel::internal {
namespace {

void FuseReduction(Rewriter& rewriter, Node& node) {
  const std::optional<ReductionKind> kind = AxisReductionKind(node.type_string());
  if (!kind) return;
  const Endpoint terms = node.input(0);
  const Node& source = *terms.node;
  const Tensor* axes = ConstantOf(node.input(1));
  // With known shapes, both nodes have passed their checks. A reduction of one term is a view.
  if (axes == nullptr || !rewriter.IsPrivate(terms) || IsNarrowFloat(terms.type()) ||
      source.num_inputs() == 0 || !FusesIfShapesAreKnown(source, nullptr) ||
      terms.shape().num_elements() <= node.output_shape(0).num_elements()) {
    return;
  }
  Formula formula = source.type_string() == kFusedElementwiseOp
                        ? FusedFormula(source.attrs())
                        : FusableFormula(source, ConstantOf(source.inputs().back()));
  if (formula.empty()) return;
  AttrMap attrs =
      FusedReductionAttrs(std::move(formula), *kind, ReadInts(*axes), node.output_shape(0));
  const Endpoints inputs(source.inputs().begin(), source.inputs().end());
  if (Node* fused = rewriter.Add(node, kFusedReductionOp, inputs, std::move(attrs))) {
    rewriter.Replace(node, Endpoint{fused, 0});
  }
}

}  // namespace

void FuseReductions(Rewriter& rewriter) {
  rewriter.ForEachNode({OpKind::kMean, OpKind::kOther},
                       [&](Node& node) { FuseReduction(rewriter, node); });
}

}  // namespace runnel::internal
