// Keeps tensors in 8 bits between layers.

#include <algorithm>
#include <numeric>

#include "runnel/executor/passes/passes.h"
#include "runnel/executor/passes/quantization.h"
#include "runnel/ops/elementwise/rule.h"
#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {
namespace {

constexpr int kEntries = 256;
// These bound the recursion, and the work for each node.
constexpr int kMaxMoves = 8;
constexpr size_t kMaxTabulated = 64;

// The first inputs of the node, from which its output is selected; 0 if it does more than that.
int SelectedInputs(const Rewriter& rewriter, const Endpoint& value) {
  const Node& node = *value.node;
  if (!rewriter.IsPrivate(value)) return 0;
  return node.type_string() == "ConcatV2" ? node.num_inputs() - 1 : int{OnlySelects(node)};
}

bool IsMovedFromCodes(const Rewriter& rewriter, const Endpoint& value, int moves) {
  const int count = moves < kMaxMoves ? SelectedInputs(rewriter, value) : 0;
  if (count == 0) return moves > 0 && Coded::Dequantized(value);
  return std::all_of(
      value.node->inputs().begin(), value.node->inputs().begin() + count,
      [&](const Endpoint& input) { return IsMovedFromCodes(rewriter, input, moves + 1); });
}

// The quantise of such a value, done before the moves. Its node is null if an op refuses codes.
Endpoint MoveCodes(Rewriter& rewriter, const Endpoint& value, const Grid& grid) {
  const Node& node = *value.node;
  if (Coded::Dequantized(value)) return Quantize(rewriter, node, value, grid);
  Endpoints inputs = node.inputs();
  for (int i = 0; i < SelectedInputs(rewriter, value); ++i) {
    inputs[i] = MoveCodes(rewriter, inputs[i], grid);
    if (!inputs[i].node) return {};
  }
  AttrMap attrs = node.attrs();
  attrs.Set("T", grid.type);
  return {rewriter.Add(node, node.type_string(), std::move(inputs), std::move(attrs)), 0};
}

// Runs the element-wise nodes before a node on all 256 bytes, if they depend on one tensor of
// bytes.
class Tabulation {
 public:
  explicit Tabulation(Node& root) {
    if (!Visit({&root, 0}, &root) || !source_.node || !computes_in_float_) order_.clear();
  }

  const Endpoint& source() const { return source_; }

  std::optional<Tensor> Table() const {
    if (order_.empty()) return std::nullopt;
    Tensor all(source_.type(), {kEntries});
    if (!all.IsInitialized()) return std::nullopt;
    std::iota(static_cast<uint8_t*>(all.data()), static_cast<uint8_t*>(all.data()) + kEntries, 0);
    std::vector<Tensor> values;
    for (const Node* node : order_) {
      std::vector<Tensor> inputs;
      for (const Endpoint& input : node->inputs()) {
        const size_t index = std::ranges::find(order_, input.node) - order_.begin();
        inputs.push_back(input == source_        ? all
                         : index < values.size() ? values[index]
                                                 : *ConstantOf(input));
      }
      const absl::StatusOr<std::vector<Tensor>> outputs = EvaluateNode(*node, inputs);
      if (!outputs.ok()) return std::nullopt;
      values.push_back(outputs->front());
    }
    return values.back();
  }

 private:
  bool Visit(const Endpoint& value, const Node* root) {
    const Node& node = *value.node;
    if (const Tensor* constant = ConstantOf(value)) return constant->NumElements() == 1;
    if (value == source_ || std::ranges::count(order_, &node) > 0) return true;
    if (&node != root && IsByte(value.type()) && node.type_string() != "_ByteLookup") {
      return !std::exchange(source_, value).node;
    }
    if (++visits_ > kMaxTabulated || node.num_inputs() == 0 || !node.control_inputs().empty())
      return false;
    if (node.type_string() != "_ByteLookup" &&
        FusableFormula(node, ConstantOf(node.inputs().back())).empty()) {
      return false;
    }
    for (const Endpoint& input : node.inputs()) {
      if (!Visit(input, root)) return false;
    }
    computes_in_float_ |= value.type() == DT_FLOAT;
    order_.push_back(&node);
    return true;
  }

  Endpoint source_;
  std::vector<const Node*> order_;  // Inputs first.
  size_t visits_ = 0;
  bool computes_in_float_ = false;
};

void Tabulate(Rewriter& rewriter, Node& node) {
  const Tabulation tabulation(node);
  const Endpoint& source = tabulation.source();
  const std::optional<Tensor> table = tabulation.Table();
  // A constant of one element may still add to the rank.
  if (!table || table->NumElements() != kEntries || !source.shape().IsFullyDefined() ||
      source.shape() != node.output_shape(0)) {
    return;
  }
  const auto* const entries = static_cast<const uint8_t*>(table->data());
  bool changes = source.type() != table->dtype();
  for (int i = 0; i < kEntries; ++i) changes |= entries[i] != i;
  if (!changes) return rewriter.Replace(node, source);
  Node* const lookup =
      rewriter.Add(node, "_ByteLookup", {source}, {{"table", *table}, {"Tout", table->dtype()}});
  if (lookup) rewriter.Replace(node, Endpoint{lookup, 0});
}

bool CastsToBytes(const Node& node) {
  return node.type_string() == "Cast" && IsByte(node.output_type(0));
}

}  // namespace

void KeepCodes(Rewriter& rewriter) {
  rewriter.ForEachNode([&](Node& node) {
    const std::optional<Coded> coded =
        CastsToBytes(node) ? Coded::Quantized({&node, 0}) : std::nullopt;
    if (!coded || !IsMovedFromCodes(rewriter, coded->input, 0)) return;
    const Endpoint moved = MoveCodes(rewriter, coded->input, coded->grid);
    if (moved.node) rewriter.Replace(node, moved);
  });
  rewriter.ForEachNode([&](Node& node) {
    if (CastsToBytes(node)) Tabulate(rewriter, node);
  });
}

}  // namespace runnel::internal
