#include "runnel/executor/passes/narrow_weights.h"

#include <algorithm>

#include "runnel/executor/passes/layer.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/ops/kernel/float_adapter.h"
#include "runnel/ops/kernel/narrow_floats.h"

namespace runnel::internal {
namespace {

// A float copy of fewer elements takes under 64 KB, which is not worth slower planning.
constexpr int64_t kFewestWeights = 1 << 14;

// The narrow constant of which `value` is the float form, or null.
const Tensor* NarrowSource(const Endpoint& value) {
  const Node& node = *value.node;
  const bool widens = value.type() == DT_FLOAT && node.type_string() == "Cast" &&
                      (IsNarrowFloat(node.input_type(0)) || node.input_type(0) == DT_INT8) &&
                      node.control_inputs().empty();
  return widens ? ConstantOf(node.input(0)) : nullptr;
}

}  // namespace

bool WidensWeights(const Rewriter& rewriter, Node& node) {
  const Endpoint wide = {&node, 0};
  const Tensor* const narrow = node.num_outputs() == 1 ? NarrowSource(wide) : nullptr;
  return narrow && narrow->NumElements() >= kFewestWeights &&
         std::ranges::all_of(rewriter.Consumers(wide), [&](const Node* reader) {
           return Layer::Of(*reader) && reader->input(1) == wide &&
                  std::ranges::count(reader->inputs(), wide) == 1;
         });
}

bool IsConstantOrWidened(const Endpoint& value) { return ConstantOf(value) || NarrowSource(value); }

std::optional<Tensor> ConstantOrWidened(const Endpoint& value) {
  if (const Tensor* constant = ConstantOf(value)) return *constant;
  const Tensor* const narrow = NarrowSource(value);
  if (!narrow) return std::nullopt;
  absl::StatusOr<Tensor> wide = FloatCopy(*narrow);
  return wide.ok() ? std::optional(*std::move(wide)) : std::nullopt;
}

void AbsorbWideningOfWeights(Rewriter& rewriter) {
  if (!rewriter.Has(OpKind::kCast)) return;
  rewriter.ForEachNode(kLayerOps, [&](Node& node) {
    if (!NarrowSource(node.input(1))) return;
    std::optional<Layer> layer = Layer::Of(node);
    if (!layer) return;
    layer->weights = layer->weights.node->input(0);
    layer->Replace(rewriter, node);
  });
}

}  // namespace runnel::internal
