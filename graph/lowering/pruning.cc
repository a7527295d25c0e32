// TensorFlow gives branches and loops extra outputs for gradients that may never be taken, such as
// a list of every iteration's values. Without pruning, a loop's memory would grow with its length.

#include <algorithm>

#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel::internal {
namespace {

template <typename List>
void KeepMarked(const std::vector<bool>& marks, List& list) {
  List kept;
  for (size_t i = 0; i < list.size(); ++i) {
    if (marks[i]) kept.push_back(std::move(list[i]));
  }
  list = std::move(kept);
}

// Marks the feeds that some node waits for.
void MarkAwaitedFeeds(const Subgraph& body, std::vector<bool>& is_awaited) {
  for (const Node* node : body.graph->nodes()) {
    for (const Node* input : node->control_inputs()) {
      if (input->id() < std::ssize(body.feeds)) is_awaited[input->id()] = true;
    }
  }
}

// Adds the variables that the condition, the body's effects, or other needed variables depend on.
void MarkNeededVariables(const Region& loop, std::vector<bool>& is_needed) {
  const Subgraph& body = *loop.bodies[1];
  std::vector<bool> is_tested(body.feeds.size());
  MarkReadFeeds(*loop.bodies[0], is_tested);
  MarkAwaitedFeeds(*loop.bodies[0], is_tested);
  std::vector<int> variable_of(body.graph->num_nodes(), -1);
  std::vector<Node*> pending = body.results->control_inputs();
  for (int i = 0; i < std::ssize(loop.carried); ++i) {
    variable_of[loop.carried[i]] = i;
    if (is_needed[i] || is_tested[loop.carried[i]]) pending.push_back(body.feeds[loop.carried[i]]);
  }
  std::vector<bool> seen(body.graph->num_nodes());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (seen[node->id()]) continue;
    seen[node->id()] = true;
    if (const int variable = variable_of[node->id()]; variable >= 0) {
      is_needed[variable] = true;
      pending.push_back(body.results->input(variable).node);
    }
    for (const Endpoint& input : node->inputs()) pending.push_back(input.node);
    pending.insert(pending.end(), node->control_inputs().begin(), node->control_inputs().end());
  }
}

// The node still waits for an input that follows an effect, or that a body waits for.
void DropUnreadInputs(Region& region, std::vector<Subgraph>& bodies, NodeSpec& spec,
                      const std::vector<bool>& is_after_effect) {
  std::vector<bool> is_read(bodies[0].feeds.size());
  std::vector<bool> is_awaited(is_read.size());
  for (const Subgraph& body : bodies) {
    MarkReadFeeds(body, is_read);
    MarkAwaitedFeeds(body, is_awaited);
  }
  for (const int input : region.carried) is_read[input] = true;
  std::vector<int> places(is_read.size());
  for (size_t i = 1; i < places.size(); ++i) places[i] = places[i - 1] + (is_read[i - 1] ? 1 : 0);
  for (int& input : region.carried) input = places[input];
  for (Subgraph& body : bodies) {
    // A feed is there before the body begins, so nothing in it need wait for one.
    for (Node* node : body.graph->nodes()) {
      std::erase_if(GraphEditor::spec(*node).control_inputs,
                    [](const Node* input) { return &input->schema() == FeedSchema(); });
    }
    KeepMarked(is_read, body.feeds);
    Sketch(body).Tidy().IgnoreError();  // Dropping edges makes no cycle.
  }
  for (size_t i = 0; i < is_read.size(); ++i) {
    Node* source = spec.inputs[region.num_selectors() + i].node;
    if (is_awaited[i] || (!is_read[i] && is_after_effect[source->id()])) {
      spec.control_inputs.push_back(source);
    }
  }
  is_read.insert(is_read.begin(), region.num_selectors(), true);
  KeepMarked(is_read, spec.inputs);
}

// Leaves the node the outputs in `is_needed`, which gains those that a loop needs for itself.
void Prune(Node& node, std::vector<bool>& is_needed, const std::vector<bool>& is_after_effect) {
  Region region = *node.spec().region;
  const bool is_loop = region.kind == Region::Kind::kLoop;
  if (is_loop) {
    MarkNeededVariables(region, is_needed);
    KeepMarked(is_needed, region.carried);
  }
  if (region.declared_shapes.size() != is_needed.size()) region.declared_shapes.clear();
  KeepMarked(is_needed, region.declared_shapes);
  KeepMarked(is_needed, GraphEditor::ports(node));
  std::vector<Subgraph> bodies;
  for (size_t i = 0; i < region.bodies.size(); ++i) {
    Subgraph& body = bodies.emplace_back(CopySketch(*region.bodies[i]));
    if (!is_loop || i == 1) KeepMarked(is_needed, GraphEditor::spec(*body.results).inputs);
    PruneRegions(body);
  }
  DropUnreadInputs(region, bodies, GraphEditor::spec(node), is_after_effect);
  for (size_t i = 0; i < bodies.size(); ++i) {
    region.bodies[i] = std::make_shared<Subgraph>(std::move(bodies[i]));
  }
  SetRegion(std::move(region), GraphEditor::spec(node));
}

}  // namespace

void PruneRegions(Subgraph& sketch) {
  Sketch editor(sketch);
  editor.Tidy().IgnoreError();  // Pruning makes no cycle.
  const std::vector<bool> is_after_effect = FindNodesAfterEffects(sketch);
  const std::vector<Node*>& nodes = sketch.graph->nodes();
  std::vector<bool> is_live(nodes.size());
  HashSet<Endpoint> read;  // Of regions.
  is_live[sketch.results->id()] = true;
  for (auto entry = nodes.rbegin(); entry != nodes.rend(); ++entry) {
    Node& node = **entry;
    if (!is_live[node.id()]) continue;
    if (node.spec().region && !node.spec().region->bodies.empty()) {
      std::vector<bool> is_needed(node.num_outputs());
      for (int i = 0; i < node.num_outputs(); ++i) is_needed[i] = read.contains({&node, i});
      Prune(node, is_needed, is_after_effect);
      for (int from = 0, to = 0; from < std::ssize(is_needed); ++from) {
        if (is_needed[from]) editor.Redirect({&node, from}, {&node, to++});
      }
    }
    for (const Endpoint& input : node.inputs()) {
      is_live[input.node->id()] = true;
      if (input.node->spec().region) read.insert(input);
    }
    for (const Node* input : node.control_inputs()) is_live[input->id()] = true;
  }
  editor.Tidy().IgnoreError();
}

}  // namespace runnel::internal
