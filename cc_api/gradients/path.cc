#include "runnel/cc_api/gradients/path.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "runnel/base/errors.h"
#include "runnel/cc_api/function_builder.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/inference/tolerant_inference.h"
#include "runnel/graph/op_census.h"

namespace runnel::internal {
namespace {

absl::Status CheckHaveGradients(const std::vector<Node*>& nodes) {
  OpCensus lacking;
  for (const Node* node : std::views::reverse(nodes)) {
    if (!FindGradient(node->schema())) CountUse(node->type_string(), node->name(), lacking);
  }
  if (lacking.empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kNotFound, "no gradient is defined for ", lacking.size(),
               lacking.size() == 1 ? " op" : " ops", " on the path: ", ListUses(lacking));
}

}  // namespace

Path::Path(const Graph& graph, const OutputList& outputs, const OutputList& inputs)
    : graph_(graph), states_(graph.num_nodes()) {
  for (const Output& input : inputs) inputs_.insert(EndpointOf(input));
  for (const Output& output : outputs) AddAncestors(output.node());
  InferImportedShapes();
  SpreadFromInputs();
  SpreadFromOutputs(outputs);
}

absl::StatusOr<std::vector<Node*>> Path::Nodes() const {
  std::vector<Node*> nodes;
  std::copy_if(ancestors_.rbegin(), ancestors_.rend(), std::back_inserter(nodes),
               [&](const Node* node) { return state(node).is_on_path; });
  RUNNEL_RETURN_IF_ERROR(CheckHaveGradients(nodes));
  for (Node* node : nodes) {
    RUNNEL_RETURN_IF_ERROR(state(node).fault);
    if (!state(node).closes_cycle) continue;
    return AtNode(InvalidArgument("cannot differentiate a cycle"), SpecOf(*node));
  }
  return nodes;
}

// Appends the node and all that it reads, each after its inputs.
void Path::AddAncestors(Node* root) {
  if (std::exchange(state(root).is_entered, true)) return;
  std::vector<std::pair<Node*, int>> stack = {{root, 0}};
  while (!stack.empty()) {
    Node* node = stack.back().first;
    const int edge = stack.back().second++;
    if (edge == node->num_inputs()) {
      state(node).is_finished = true;
      ancestors_.push_back(node);
      stack.pop_back();
      continue;
    }
    Node* source = node->input(edge).node;
    state(source).readers.push_back(node);
    if (!std::exchange(state(source).is_entered, true)) {
      stack.emplace_back(source, 0);
    } else if (!state(source).is_finished) {
      state(node).closes_cycle = true;
    }
  }
}

// Import leaves shapes unknown, and gradients are simpler where they are known.
void Path::InferImportedShapes() {
  for (Node* node : ancestors_) {
    auto& ports = GraphEditor::ports(*node);
    if (state(node).closes_cycle) {
      // Another path may give it a shape, and inference would then chase its value round the cycle.
      for (Port& port : ports) port.knowledge = Port::Knowledge::kNone;
      continue;
    }
    const auto is_unknown = [](const Port& port) { return port.shape.unknown_rank(); };
    const auto is_new = [&](const Endpoint& input) { return state(input.node).was_inferred; };
    const bool is_settled = !ports.empty() && std::ranges::none_of(ports, is_unknown) &&
                            std::ranges::none_of(node->inputs(), is_new);
    if (is_settled) continue;
    absl::Status& fault = state(node).fault;
    fault = CheckForGradient(*node);
    if (!fault.ok()) continue;
    const absl::StatusOr<bool> changed = InferAgain(graph_, *node);
    fault = changed.status();
    state(node).was_inferred = changed.value_or(false);
  }
}

bool Path::FlowsThrough(const Endpoint& tensor) const {
  const Reach reach = state(tensor.node).reach;
  const DataType type = tensor.type();
  if (DataTypeIsInteger(type)) return reach == Reach::kIntegersToo;
  return reach != Reach::kNone && (IsDifferentiable(type) || type == DT_INVALID);
}

void Path::SpreadFromInputs() {
  std::vector<Node*> pending(ancestors_.rbegin(), ancestors_.rend());
  std::vector<bool> is_pending(states_.size(), true);
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    is_pending[node->id()] = false;
    Reach reach = Reach::kNone;
    for (const Endpoint& input : node->inputs()) {
      if (!Wants(input)) continue;
      const bool is_integer = DataTypeIsInteger(input.type());
      reach = std::max(reach, is_integer ? Reach::kIntegersToo : Reach::kDifferentiable);
    }
    if (reach == state(node).reach) continue;
    const std::optional<GradientFunction> function = FindGradient(node->schema());
    if (function && !*function) continue;
    state(node).reach = reach;
    // Only in a cycle has a reader been looked at already.
    for (Node* reader : state(node).readers) {
      if (!is_pending[reader->id()]) pending.push_back(reader);
      is_pending[reader->id()] = true;
    }
  }
}

void Path::SpreadFromOutputs(const OutputList& outputs) {
  std::vector<Endpoint> pending;
  for (const Output& output : outputs) pending.push_back(EndpointOf(output));
  while (!pending.empty()) {
    const Endpoint tensor = pending.back();
    pending.pop_back();
    if (!FlowsThrough(tensor) || std::exchange(state(tensor.node).is_on_path, true)) continue;
    pending.insert(pending.end(), tensor.node->inputs().begin(), tensor.node->inputs().end());
  }
}

}  // namespace runnel::internal
