#include "runnel/cc_api/models/quantizer/integer_plan.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc_api/models/quantizer/weights.h"
#include "runnel/executor/passes/rewriter.h"

namespace runnel::internal::quantizer {
namespace {

bool IsAnyOf(const Node& node, std::initializer_list<absl::string_view> ops) {
  return std::ranges::count(ops, node.type_string()) > 0;
}

bool HasChannelsLast(const Node& node) { return node.attrs()["data_format"].String() != "NCHW"; }

// Of its first input, to constant bounds.
bool IsClamp(const Node& node) {
  const auto is_bound = [](const Endpoint& input) {
    return ConstantOf(input) && input.shape().rank() == 0;
  };
  return IsAnyOf(node, {"Relu", "Relu6", "Minimum", "Maximum", "ClipByValue"}) &&
         std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_bound);
}

// The inputs that must be 8-bit if the node is to be a link. None if it cannot be one.
absl::Span<const Endpoint> LinkInputs(const Node& node) {
  const int count = IsAnyOf(node, {"Add", "AddV2", "Sub", "Mul"})         ? 2
                    : IsClamp(node) || IsAnyOf(node, {"AvgPool", "Mean"}) ? 1
                                                                          : MovedInputs(node);
  return absl::MakeConstSpan(node.inputs()).first(count);
}

class Planner {
 public:
  explicit Planner(const Subgraph& subgraph) : nodes_(subgraph.graph->nodes()) {
    for (Node* node : nodes_) {
      for (const Endpoint& input : node->inputs()) {
        const auto [entry, is_new] = only_readers_.emplace(input, node);
        if (!is_new) entry->second = nullptr;
      }
    }
  }

  IntegerPlan Plan() && {
    for (Node* node : nodes_) FindLayer(*node);
    for (Node* node : nodes_) {
      const auto is_at_hand = [&](const Endpoint& input) { return at_hand_.contains(input); };
      if (LinkInputs(*node).empty() || !std::ranges::all_of(LinkInputs(*node), is_at_hand))
        continue;
      may_link_.insert(node);
      at_hand_.insert({node, 0});
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (!may_link_.contains(*node) || !wanted_.contains({*node, 0})) continue;
      plan_.links.insert(*node);
      for (const Endpoint& input : LinkInputs(**node)) wanted_.insert(input);
    }
    for (Node* node : nodes_) AddActivations(*node);
    for (IntegerPlan::Activation& activation : plan_.activations) {
      activation.group = Root(activation.group);
    }
    return std::move(plan_);
  }

 private:
  Node* OnlyReader(Node& node) const {
    const auto found = only_readers_.find({&node, 0});
    return found == only_readers_.end() ? nullptr : found->second;
  }

  void FindLayer(Node& node) {
    const bool is_transposed = node.type_string() == "Conv2DBackpropInput";
    if (!is_transposed && !IsAnyOf(node, {"Conv2D", "DepthwiseConv2dNative", "MatMul",
                                          "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})) {
      return;
    }
    const std::optional<Weights> weights = Weights::Of(node);
    IntegerPlan::Layer layer{.input = is_transposed ? 2 : 0};
    const Endpoint& input = node.input(layer.input);
    if (!weights || weights->input != 1 || !HasChannelsLast(node) || input.type() != DT_FLOAT ||
        node.output_type(0) != DT_FLOAT) {
      return;
    }
    Node* last = &node;
    if (Node* next = OnlyReader(node); next && AddsBias(*next, weights->channels())) {
      layer.bias_add = last = next;
    }
    while (OnlyReader(*last) && IsClamp(*OnlyReader(*last))) last = OnlyReader(*last);
    plan_.layers.emplace(&node, layer);
    wanted_.insert(input);
    at_hand_.insert(input);
    at_hand_.insert({last, 0});
    layer_ends_.insert(last);
  }

  static bool AddsBias(const Node& node, int64_t channels) {
    if (node.type_string() != "BiasAdd" || !HasChannelsLast(node)) return false;
    const Tensor* bias = ConstantOf(node.input(1));
    return bias && bias->NumElements() == channels &&
           std::ranges::all_of(bias->flat<float>(), [](float x) { return std::isfinite(x); });
  }

  void AddActivations(Node& node) {
    const bool is_link = plan_.links.contains(&node);
    const int moved = is_link ? MovedInputs(node) : 0;
    // A sum and its Relu are rounded once.
    const Node* next = OnlyReader(node);
    if (is_link && moved == 0 && next && IsClamp(*next) && plan_.links.contains(next)) return;
    const bool is_entry = !is_link && !layer_ends_.contains(&node);
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (is_entry && !wanted_.contains({&node, i})) continue;
      const int place = static_cast<int>(plan_.activations.size());
      plan_.activations.push_back({{&node, i}, place, is_entry});
      plan_.places.emplace(Endpoint{&node, i}, place);
      for (int input = 0; input < moved; ++input) {
        plan_.activations[Root(plan_.places.at(node.input(input)))].group = place;
      }
    }
  }

  int Root(int place) {
    std::vector<IntegerPlan::Activation>& all = plan_.activations;
    while (all[place].group != place) place = all[place].group = all[all[place].group].group;
    return place;
  }

  const std::vector<Node*>& nodes_;
  HashMap<Endpoint, Node*> only_readers_;  // Null for a value with several.
  HashSet<Endpoint> at_hand_;              // What is or could be 8-bit.
  HashSet<Endpoint> wanted_;               // What a layer or a link reads.
  HashSet<const Node*> may_link_;
  HashSet<const Node*> layer_ends_;
  IntegerPlan plan_;
};

}  // namespace

IntegerPlan PlanIntegers(const Subgraph& subgraph) { return Planner(subgraph).Plan(); }

int MovedInputs(const Node& node) {
  if (node.type_string() == "ConcatV2") return node.num_inputs() - 1;
  // A window that lies wholly in explicit padding would give the type's lowest value.
  if (node.type_string() == "MaxPool") {
    return HasChannelsLast(node) && node.attrs()["padding"].String() != "EXPLICIT";
  }
  return IsAnyOf(node, {"Reshape", "Squeeze", "ExpandDims", "Transpose", "Pad"});
}

}  // namespace runnel::internal::quantizer
