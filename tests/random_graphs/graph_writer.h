#pragma once

#include <string>
#include <vector>

#include "runnel/tests/executor/test_graph.h"
#include "runnel/tests/random_graphs/script.h"

namespace runnel::test {

struct ScriptGraph {
  // The nodes that reach a variable from outside the script.
  struct Access {
    Endpoint read;
    Endpoint new_value;  // A placeholder.
    Node* assign;
  };

  TestGraph graph;
  Endpoints feeds;
  Endpoints fetches;
  Endpoint done;  // Waits for all the effects.
  std::vector<Access> variables;
};

// The graph has just the edges that keep each effect in its order among the reads and the other
// effects. All else is free to run at once.
ScriptGraph WriteGraph(const Script& script);

// A line for each node of the graph and its functions, for a failure's message.
std::string Listing(const Graph& graph);

}  // namespace runnel::test
