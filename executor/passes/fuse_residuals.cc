#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"

namespace runnel::internal {

void FuseResiduals(Rewriter& rewriter) {
  if (!rewriter.Has(kLayerOps)) return;
  rewriter.ForEachNode(OpKind::kAdd, [&](Node& node) {
    // Sizes that are not known might turn out to broadcast.
    const PartialShape& shape = node.input(0).shape();
    if (!shape.IsFullyDefined() || shape != node.input(1).shape()) return;
    for (const int input : {0, 1}) {
      const auto absorb = [&](Layer& layer) {
        if (layer.residual || layer.has_activation()) return false;
        layer.residual = node.input(1 - input);
        return true;
      };
      if (ExtendLayer(rewriter, node, input, absorb)) return;
    }
  });
}

}  // namespace runnel::internal
