// Nesting nodes in boxes, and choosing which boxes are open.
#pragma once

#include <string>
#include <vector>

#include "runnel/cc_api/inspection/flat_graph.h"

namespace runnel::internal {

// One node, or a group of at least two boxes.
struct Box {
  std::string label;
  int node = -1;
  std::vector<Box> children;
};

// A box for each name scope. Within a crowded scope, neighbours are grouped further. Inputs and
// outputs belong to no scope. The nesting has a fixed limit, so it is safe to recurse on.
Box NestInScopes(const FlatGraph& flat);

// What is seen at one depth. It points into the boxes and the graph.
struct Picture {
  struct Closed {
    const Box* box;
    std::vector<int> nodes;
  };
  // All the edges of one kind from one closed box to another.
  struct Arrow {
    int from;
    int to;
    FlatEdge::Kind kind;
    std::vector<const FlatEdge*> edges;  // One for each tensor.
  };

  const Box* root;
  int depth;
  std::vector<Closed> boxes;  // In the order of a walk through the open ones.
  std::vector<Arrow> arrows;
};

Picture OpenTo(int depth, const Box& root, const FlatGraph& flat);
Picture OpenWhileReadable(const Box& root, const FlatGraph& flat);

}  // namespace runnel::internal
