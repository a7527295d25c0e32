#include "runnel/graph/graph_summary.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/tolerant_inference.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/op_census.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/variable_node.h"

namespace runnel {
namespace {

using internal::IsPlaceholder;

TensorSummary Declared(const Node& placeholder) {
  return {placeholder.name(), placeholder.output_type(0), placeholder.attrs()["shape"].Shape()};
}

absl::StatusOr<std::vector<Endpoint>> FindTensors(const Graph& graph,
                                                  const std::vector<std::string>& names) {
  std::vector<Endpoint> tensors;
  for (const std::string& name : names) {
    RUNNEL_ASSIGN_OR_RETURN(tensors.emplace_back(), internal::FindTensor(graph, name));
  }
  return tensors;
}

// `roots` and all that they need, each after its inputs except where a cycle forbids it.
std::vector<const Node*> InputsFirst(const Graph& graph, const std::vector<Node*>& roots) {
  std::vector<const Node*> order;
  std::vector<bool> seen(graph.num_nodes());
  std::vector<std::pair<const Node*, bool>> stack;  // With whether its inputs have been pushed.
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) stack.emplace_back(*root, false);
  while (!stack.empty()) {
    const auto [node, is_expanded] = stack.back();
    stack.pop_back();
    if (is_expanded) order.push_back(node);
    if (seen[node->id()]) continue;
    seen[node->id()] = true;
    stack.emplace_back(node, true);
    for (const Node* input : node->control_inputs()) stack.emplace_back(input, false);
    for (const Endpoint& input : node->inputs()) stack.emplace_back(input.node, false);
  }
  return order;
}

// Only a lowered graph shows what calls, branches and loops give.
void InferThroughControlFlow(const Graph& graph, const std::vector<Endpoint>& outputs,
                             GraphSummary& summary) {
  const absl::StatusOr<internal::Subgraph> lowered =
      internal::ExtractSubgraph(graph, {}, outputs, {});
  if (lowered.ok()) {
    for (int i = 0; i < std::ssize(outputs); ++i) {
      summary.outputs[i].shape = lowered->results->input(i).shape();
    }
  } else if (summary.problems.empty() && !absl::IsUnimplemented(lowered.status())) {
    summary.problems.push_back(lowered.status());
  }
}

int64_t WeightBytes(const Node& node) {
  if (internal::NamesVariable(node)) {
    return std::max<int64_t>(node.attrs()["shape"].Shape().num_elements(), 0) *
           DataTypeSize(node.attrs()["dtype"].Type());
  }
  if (!node.IsConstant()) return 0;
  const Tensor& tensor = node.attrs()["value"].TensorValue();
  if (tensor.dtype() != DT_STRING) return tensor.TotalBytes();
  int64_t bytes = 0;
  for (const std::string& text : tensor.flat<std::string>()) bytes += text.size();
  return bytes;
}

}  // namespace

absl::StatusOr<GraphSummary> SummarizeGraph(const Graph& graph,
                                            const std::vector<std::string>& fetches,
                                            const std::vector<std::string>& targets) {
  return internal::Guarded([&]() -> absl::StatusOr<GraphSummary> {
    const std::vector<std::string> names = fetches.empty() ? FindSinks(graph) : fetches;
    std::vector<Endpoint> outputs;
    std::vector<Node*> roots;
    for (const std::string& name : names) {
      absl::StatusOr<Endpoint> output = internal::FindTensor(graph, name);
      // A sink is not found by name only if a broken file calls it "^a" or "a:1".
      if (!output.ok() && !fetches.empty()) return output.status();
      outputs.push_back(output.value_or(Endpoint()));
      if (output.ok()) roots.push_back(output->node);
    }
    for (const std::string& name : targets) {
      RUNNEL_ASSIGN_OR_RETURN(roots.emplace_back(), internal::FindTarget(graph, name));
    }
    if (fetches.empty()) roots = graph.nodes();

    GraphSummary summary;
    internal::TwinGraph twin_graph(graph);
    std::vector<Node*> twins(graph.num_nodes());
    std::vector<const Node*> placeholders;
    const std::vector<const Node*> nodes = InputsFirst(graph, roots);
    summary.ops = internal::CountOps(graph, nodes);
    for (const auto& [op, use] : summary.ops) summary.nodes += use.nodes;
    for (const Node* node : nodes) {
      Endpoints inputs = node->inputs();
      for (Endpoint& input : inputs) input.node = twins[input.node->id()];
      const internal::TwinGraph::Twin twin = twin_graph.Add(*node, inputs);
      twins[node->id()] = twin.node;
      if (!twin.fault.ok()) summary.problems.push_back(twin.fault);
      if (IsPlaceholder(*node)) placeholders.push_back(node);
      summary.weight_bytes += std::min(WeightBytes(*twin.node), INT64_MAX - summary.weight_bytes);
    }
    if (const auto needed = internal::NeededNodes(graph, {}, {}, roots); !needed.ok()) {
      summary.problems.push_back(needed.status());
    }

    std::ranges::sort(placeholders, {}, &Node::id);
    for (const Node* node : placeholders) summary.inputs.push_back(Declared(*node));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].node) continue;
      const Node& node = *twins[outputs[i].node->id()];
      const int index = outputs[i].index;
      summary.outputs.push_back({names[i], node.output_type(index), node.output_shape(index)});
    }
    if (std::ranges::any_of(nodes,
                            [](const Node* node) { return internal::NeedsLowering(*node); })) {
      std::erase(outputs, Endpoint());
      InferThroughControlFlow(graph, outputs, summary);
    }
    return summary;
  });
}

std::vector<std::string> FindSinks(const Graph& graph) {
  std::vector<bool> is_read(graph.num_nodes());
  for (const Node* node : graph.nodes()) {
    for (const Endpoint& input : node->inputs()) is_read[input.node->id()] = true;
    for (const Node* input : node->control_inputs()) {
      if (input->num_outputs() == 0) is_read[input->id()] = true;
    }
  }
  std::vector<std::string> computed, given;
  for (const Node* node : graph.nodes()) {
    if (is_read[node->id()]) continue;
    auto& sinks = node->IsConstant() || IsPlaceholder(*node) ? given : computed;
    // Import cannot count the outputs of a broken node. Fetching its first one brings out the
    // fault.
    if (node->num_outputs() > 0 || !node->schema().outputs.empty() ||
        internal::HasUnknownOp(*node)) {
      sinks.push_back(node->name());
    }
    for (int i = 1; i < node->num_outputs(); ++i)
      sinks.push_back(internal::Text(node->name(), ":", i));
  }
  return computed.empty() ? given : computed;
}

absl::StatusOr<DataType> TensorType(const Graph& graph, absl::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const Endpoint tensor, internal::FindTensor(graph, name));
  return tensor.type();
}

absl::StatusOr<std::vector<TensorSummary>> MissingFeeds(const Graph& graph,
                                                        const std::vector<std::string>& feeds,
                                                        const std::vector<std::string>& fetches,
                                                        const std::vector<std::string>& targets) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Endpoint> fed, FindTensors(graph, feeds));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Endpoint> fetched, FindTensors(graph, fetches));
  std::vector<Node*> target_nodes;
  for (const std::string& name : targets) {
    RUNNEL_ASSIGN_OR_RETURN(target_nodes.emplace_back(), internal::FindTarget(graph, name));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          internal::NeededNodes(graph, fed, fetched, target_nodes));
  std::vector<TensorSummary> missing;
  for (const Node* node : needed) {
    if (IsPlaceholder(*node)) missing.push_back(Declared(*node));
  }
  return missing;
}

}  // namespace runnel
