// TensorFlow gives branches and loops extra outputs for gradients that may never be taken, such as
// a list of every iteration's values. Without pruning, a loop's memory would grow with its length.

#include <algorithm>
#include <memory>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"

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
    SketchEditor(body).Tidy().IgnoreError();  // Dropping edges makes no cycle.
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

// Goes through one sketch from its results backwards.
class Pruner {
 public:
  [[gnu::noinline]] explicit Pruner(Subgraph& sketch) : sketch_(sketch), editor_(sketch) {
    editor_.Tidy().IgnoreError();  // Pruning makes no cycle.
    is_after_effect_ = FindNodesAfterEffects(sketch);
    is_live_.resize(sketch.graph->num_nodes());
    is_live_[sketch.results->id()] = true;
  }

  void Run() {
    for (int id = sketch_.graph->num_nodes() - 1; id >= 0; --id) {
      Node& node = *sketch_.graph->nodes()[id];
      if (!is_live_[id]) continue;
      if (SpecOf(node).region && !SpecOf(node).region->bodies.empty()) {
        DropUnreadOutputs(node);
        for (Subgraph& body : bodies_) PruneRegions(body);
        Finish(node);
      }
      MarkInputs(node);
    }
    editor_.Tidy().IgnoreError();
  }

 private:
  // A loop also keeps those that it needs for itself.
  [[gnu::noinline]] void DropUnreadOutputs(Node& node) {
    std::vector<bool> is_needed(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i) is_needed[i] = read_.contains({&node, i});
    region_ = *SpecOf(node).region;
    const bool is_loop = region_.kind == Region::Kind::kLoop;
    if (is_loop) {
      MarkNeededVariables(region_, is_needed);
      KeepMarked(is_needed, region_.carried);
    }
    if (region_.declared_shapes.size() != is_needed.size()) region_.declared_shapes.clear();
    KeepMarked(is_needed, region_.declared_shapes);
    KeepMarked(is_needed, GraphEditor::ports(node));
    bodies_.clear();
    for (size_t i = 0; i < region_.bodies.size(); ++i) {
      Subgraph& body = bodies_.emplace_back(CopySketch(*region_.bodies[i]));
      if (!is_loop || i == 1) KeepMarked(is_needed, GraphEditor::spec(*body.results).inputs);
    }
    for (int from = 0, to = 0; from < std::ssize(is_needed); ++from) {
      if (is_needed[from]) editor_.Redirect({&node, from}, {&node, to++});
    }
  }

  [[gnu::noinline]] void Finish(Node& node) {
    DropUnreadInputs(region_, bodies_, GraphEditor::spec(node), is_after_effect_);
    SetRegion(std::move(region_), std::move(bodies_), GraphEditor::spec(node));
  }

  [[gnu::noinline]] void MarkInputs(const Node& node) {
    for (const Endpoint& input : node.inputs()) {
      is_live_[input.node->id()] = true;
      if (SpecOf(*input.node).region) read_.insert(input);
    }
    for (const Node* input : node.control_inputs()) is_live_[input->id()] = true;
  }

  Subgraph& sketch_;
  SketchEditor editor_;
  std::vector<bool> is_after_effect_;  // By node id.
  std::vector<bool> is_live_;
  HashSet<Endpoint> read_;  // Of regions.
  // Of the node at hand.
  Region region_{};
  std::vector<Subgraph> bodies_;
};

}  // namespace

void PruneRegions(Subgraph& sketch) { std::make_unique<Pruner>(sketch)->Run(); }

}  // namespace runnel::internal
