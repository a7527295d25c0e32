// A graph as it is drawn: one list of nodes, with the bodies of functions in place of their calls.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/inspection/drawing.h"

namespace runnel::internal {

struct FlatEdge {
  enum class Kind : uint8_t { kData, kBack, kControl };  // kBack leads to a loop's next iteration.

  int source = 0;
  Kind kind = Kind::kData;
  int output = 0;
  std::string tensor;  // "float[?,3]", or as much of it as is known.
};

struct FlatNode {
  // A junction stands for the end of a call, for the nodes that wait for it.
  enum class Kind : uint8_t { kOp, kInput, kOutput, kConstant, kVariable, kJunction };

  std::string name;  // In a function, "caller/part/node", as a Profile has it.
  std::string op;
  Kind kind = Kind::kOp;
  std::vector<FlatEdge> inputs;
  const char* fault = nullptr;

  // Of a constant or a variable.
  std::string value;
  int64_t elements = 0;

  // TuckConstants sets these.
  bool is_hidden = false;
  std::vector<int> tucked;  // The constants and variables that the node reads.
};

// Each node comes after its inputs, except on a cycle.
using FlatGraph = std::vector<FlatNode>;

// Unlike ExtractSubgraph, it keeps nodes as they are written, and goes on past any fault.
absl::StatusOr<FlatGraph> Flatten(const Graph& graph, const DrawOptions& options);

// Hides constants, variables and their reads in their readers, and the nodes that only wait for
// those. No edge is left from a hidden node.
void TuckConstants(FlatGraph& flat);

}  // namespace runnel::internal
