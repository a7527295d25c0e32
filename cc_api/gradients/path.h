#pragma once

#include <cstdint>
#include <vector>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/output.h"

namespace runnel::internal {

// The nodes between some inputs and some outputs. No step recurses, since a graph may be a million
// nodes deep.
class Path {
 public:
  // Checks the imported nodes that the outputs need, and infers their shapes.
  Path(const Graph& graph, const OutputList& outputs, const OutputList& inputs);

  // Whether a gradient for the tensor would get to one of the inputs.
  bool Wants(const Endpoint& tensor) const {
    return inputs_.contains(tensor) || FlowsThrough(tensor);
  }

  // The nodes to differentiate, each before its inputs.
  absl::StatusOr<std::vector<Node*>> Nodes() const;

 private:
  // Which of a node's outputs depend on the inputs. Integers do only if an input is an integer.
  enum class Reach : uint8_t { kNone, kDifferentiable, kIntegersToo };
  struct State {
    bool is_entered = false;
    bool is_finished = false;
    bool closes_cycle = false;
    bool was_inferred = false;
    bool is_on_path = false;
    Reach reach = Reach::kNone;
    absl::Status fault;
    std::vector<Node*> readers;
  };

  State& state(const Node* node) { return states_[node->id()]; }
  const State& state(const Node* node) const { return states_[node->id()]; }

  void AddAncestors(Node* root);
  void InferImportedShapes();
  bool FlowsThrough(const Endpoint& tensor) const;
  void SpreadFromInputs();
  void SpreadFromOutputs(const OutputList& outputs);

  const Graph& graph_;
  HashSet<Endpoint> inputs_;
  std::vector<State> states_;  // By node id.
  std::vector<Node*> ancestors_;
};

}  // namespace runnel::internal
