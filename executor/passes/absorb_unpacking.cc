#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {

void AbsorbUnpacking(Rewriter& rewriter) {
  rewriter.ForEachNode(OpKind::kProduct, [&](Node& node) {
    if (ConstantOf(node.input(1))) return;
    std::optional<Layer> layer = Layer::Of(node);
    const Node* const unpacking = layer ? layer->unpacking() : nullptr;
    if (!unpacking || layer->scale || !layer->attrs["b_axes"].Ints().empty()) return;
    const MatrixForm form = MatrixFormOf(unpacking->attrs());
    const Dims sizes =
        form.transposed ? Dims{form.columns, form.depth} : Dims{form.depth, form.columns};
    if (layer->weights.shape() != sizes || layer->attrs["transpose_b"].Bool() != form.transposed)
      return;
    layer->weights = unpacking->input(0);
    layer->attrs.Set("packed_shape", sizes);
    layer->Replace(rewriter, node);
  });
}

}  // namespace runnel::internal
