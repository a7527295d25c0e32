// The nodes into which both forms of control flow are lowered. Each holds subgraphs of its own.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runnel/graph/node_spec.h"
#include "runnel/graph/subgraph.h"

namespace runnel::internal {

// A node's inputs are its selectors, and then a value for each feed of its bodies. The bodies have
// types but no shapes: Specialize gives them those.
//
// A value from a branch that was not taken is dead: a tensor that holds nothing. Only kWhen and
// kMerge give or take one.
struct Region {
  enum class Kind : uint8_t {
    kIf,     // Runs bodies[0] if the selector is true, or else bodies[1].
    kCase,   // Runs the body that the selector picks, or the last.
    kLoop,   // Runs bodies[1] while bodies[0] gives true.
    kWhen,   // Runs its body if each selector is live and as `wanted`. Otherwise outputs are dead.
    kMerge,  // No body. Gives the first live input, its index, and true; or else three dead values.
  };

  int num_selectors() const {
    return kind == Kind::kIf || kind == Kind::kCase ? 1 : static_cast<int>(wanted.size());
  }

  // The body that a kCase runs.
  int CaseBody(int32_t index) const {
    const int last = static_cast<int>(bodies.size()) - 1;
    return index < 0 || index > last ? last : index;
  }

  Kind kind;
  std::vector<std::shared_ptr<const Subgraph>> bodies;  // Copies of a node share them.
  std::vector<bool> wanted;
  // Of a loop: the inputs that change. The body's results and the node's outputs are those alone.
  std::vector<int> carried;
  std::vector<PartialShape> declared_shapes;  // Of the outputs, or empty.
  std::string refusal;                        // Of a merge: the error if no input is live.
  int height = 0;                             // How deep regions are nested in this one.
  int64_t parts = 0;                          // The sum of PartsOf over the bodies' nodes.
};

// What a copy of the node costs: 1, and 1 for each of its edges and outputs, and its bodies' parts.
int64_t PartsOf(const Node& node);

// Whether the node reads or writes a variable, a table or an array.
bool UsesState(const Node& node);

// Gives `spec` the region, whose bodies are finished, and a schema that tells their effects.
void SetRegion(Region region, NodeSpec& spec);
// The same, with `bodies` in place of those that it has.
void SetRegion(Region region, std::vector<Subgraph> bodies, NodeSpec& spec);
void ReplaceBodies(Node& node, std::vector<Subgraph> bodies);

// What inference knows of the values for a region's feeds. For a loop, whose own shapes must have
// been inferred, it holds for every iteration.
std::vector<Feed> DescribeFeeds(const Node& node, NodeEvaluator evaluator);

// Sets the shapes of a region's outputs. A fault in a body is left for the run that reaches it.
void InferRegionShapes(Node& node, NodeEvaluator evaluator);

}  // namespace runnel::internal
