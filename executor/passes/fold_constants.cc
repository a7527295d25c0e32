#include <algorithm>

#include "runnel/executor/passes/narrow_weights.h"
#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/executor/passes/unused_constants.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/ops/kernel/prepared_kernel.h"
#include "runnel/ops/products/unpack_weights.h"

namespace runnel::internal {
namespace {

// A result may be this large, or this many times its inputs (8-bit weights become floats). A larger
// one, such as a big Fill, is cheaper to make in the arena than to keep.
constexpr int64_t kAlwaysFoldedBytes = 1 << 20;
constexpr int64_t kMaxGrowth = 4;
// Folding is not parallel, so it leaves a large product to the run. Work in
// proportion to the inputs' size is always done.
constexpr double kAlwaysFoldedFlops = 1e8;
constexpr double kMaxFlopsPerByte = 8;

int64_t Bytes(DataType type, const PartialShape& shape) {
  return std::clamp<int64_t>(shape.num_elements(), 0, int64_t{1} << 36) * ElementBytes(type);
}

// The outputs, if shape inference has found all their values.
std::vector<Tensor> InferredOutputs(Node& node) {
  std::vector<Tensor> values;
  for (const Port& port : GraphEditor::ports(node)) {
    if (port.knowledge != Port::Knowledge::kFull) return {};
    values.push_back(*port.value);
  }
  return values;
}

// The outputs, if the inputs are constant. A node that fails is left to fail when it runs.
std::vector<Tensor> ComputedOutputs(const Node& node) {
  // A Cast of bytes that is still there has been kept for the sake of what follows it.
  const auto is_known = [](const Endpoint& input) {
    return IsConstantOrWidened(input) && !DecodesConstant(*input.node);
  };
  if (!std::ranges::all_of(node.inputs(), is_known)) return {};
  int64_t input_bytes = 0;
  for (const Endpoint& input : node.inputs()) input_bytes += Bytes(input.type(), input.shape());
  int64_t output_bytes = 0;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (IsHandle(node.output_type(i))) return {};
    output_bytes += Bytes(node.output_type(i), node.output_shape(i));
  }
  if (output_bytes > std::max(kAlwaysFoldedBytes, kMaxGrowth * input_bytes)) return {};
  std::vector<Tensor> inputs;
  for (const Endpoint& input : node.inputs()) {
    std::optional<Tensor> value = ConstantOrWidened(input);
    if (!value) return {};
    inputs.push_back(*std::move(value));
  }
  const double max_flops = std::max(kAlwaysFoldedFlops, kMaxFlopsPerByte * input_bytes);
  return EvaluateNodeWithin(max_flops, node, inputs).value_or(std::vector<Tensor>());
}

// Marks each node that waits for an effect or a control edge, itself or through its inputs.
class Waiting {
 public:
  explicit Waiting(const Graph& graph) : waits_(graph.num_nodes()) {
    for (const Node* node : graph.nodes()) {
      waits_[node->id()] = !node->control_inputs().empty() || node->schema().traits.has_effect() ||
                           std::ranges::any_of(node->inputs(), [&](const Endpoint& in) {
                             return (*this)(*in.node);
                           });
    }
  }

  bool operator()(const Node& node) const { return waits_[node.id()]; }

 private:
  std::vector<bool> waits_;
};

// Whether the node makes a large matrix from little, as the masks of attention begin. FuseAttention
// needs no elements of such a mask.
bool MayBeginMask(const Node& node) {
  constexpr int64_t kSmallMask = 4096;
  const PartialShape& shape = node.output_shape(0);
  const auto is_far_smaller = [&](const Endpoint& input) {
    return input.shape().num_elements() < shape.num_elements() / 16;
  };
  return shape.num_elements() > kSmallMask && shape.rank() >= 2 &&
         std::ranges::all_of(node.inputs(), is_far_smaller);
}

// What stays for other passes to take.
struct Kept {
  bool masks = false;
  bool codes = false;
  bool packed_weights = false;
};

void Fold(Rewriter& rewriter, Kept kept) {
  const Waiting waits(rewriter.graph());
  rewriter.ForEachNode([&](Node& node) {
    // Knowing a shape must not let a run skip an effect, or a check that a control edge asks for.
    if (node.num_inputs() == 0 || node.schema().traits.stateful || waits(node)) return;
    // No Const can hold a list.
    if (std::ranges::any_of(GraphEditor::ports(node), IsHandle, &Port::type)) return;
    if (WidensWeights(rewriter, node) || (kept.codes && HoldsCodedWeights(rewriter, node)) ||
        (kept.masks && MayBeginMask(node)) ||
        (kept.packed_weights && node.type_string() == kUnpackWeightsOp)) {
      return;
    }
    std::vector<Tensor> outputs = InferredOutputs(node);
    if (outputs.empty()) outputs = ComputedOutputs(node);
    if (outputs.empty()) return;
    Endpoints values;
    for (const Tensor& output : outputs) values.push_back(rewriter.AddConstant(node, output));
    rewriter.Replace(node, values);
    ReleaseUnusedConstants(rewriter, node);
  });
}

}  // namespace

void FoldConstants(Rewriter& rewriter, bool keeps_masks) {
  Fold(rewriter, {keeps_masks && rewriter.Has(OpKind::kSoftmax), true, true});
}

void FoldRemainingMasks(Rewriter& rewriter) {
  const auto is_left = [](const Node* node) {
    return node->num_inputs() > 0 && MayBeginMask(*node) &&
           std::ranges::all_of(node->inputs(), ConstantOf);
  };
  if (std::ranges::any_of(rewriter.graph().nodes(), is_left)) FoldConstants(rewriter, false);
}

void FoldRemainingCodes(Rewriter& rewriter) {
  const auto decodes = [](const Node* node) { return DecodesConstant(*node); };
  if (std::ranges::any_of(rewriter.graph().nodes(), decodes))
    Fold(rewriter, {.packed_weights = true});
}

void FoldRemainingPackedWeights(Rewriter& rewriter) {
  const auto unpacks = [](const Node* node) { return node->type_string() == kUnpackWeightsOp; };
  if (std::ranges::any_of(rewriter.graph().nodes(), unpacks)) Fold(rewriter, {.codes = true});
}

}  // namespace runnel::internal
