// What the graph target runs. It is kept in the graph, as the attrs of a NoOp, so that an input is
// one GraphDef and a mutation can reach all of it.
#pragma once

#include <string>
#include <vector>

#include "runnel/proto/graph.pb.h"
#include "runnel/tensor/tensor.h"

namespace runnel::fuzz {

struct GraphRequest {
  // Leaves out a feed that has no valid value.
  static GraphRequest Of(const GraphDef& graph);
  void AddTo(GraphDef& graph) const;
  // Makes `name` one of the fetches of the graph's request, if it has one.
  static void AddFetch(const std::string& name, GraphDef& graph);

  std::vector<std::string> feed_names;
  std::vector<Tensor> feeds;
  std::vector<std::string> inits;  // Targets that run first.
  std::vector<std::string> fetches;
  bool optimize = true;
  bool freeze = false;
};

}  // namespace runnel::fuzz
