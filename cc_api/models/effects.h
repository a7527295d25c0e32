// What computing a tensor would change, so that no default output is a save or a write.
#pragma once

#include <string>
#include <vector>

#include "runnel/graph/graph.h"

namespace runnel::internal {

// From the mildest to the gravest.
enum class Effect {
  kNone,
  kWritesState,      // Of a variable or a mutable table.
  kSavesOrRestores,  // Or writes any other file.
};

// Whether the node only stands for one side of a Switch, and so may have no value.
bool MarksBranch(const Node& node);

class Effects {
 public:
  // `graph` must outlive the object.
  explicit Effects(const Graph& graph);

  // The gravest effect of a tensor or node, of all that it needs, and of the functions that they
  // call. None if the graph lacks the name.
  Effect Of(const std::string& name) const;

  // The outputs of the nodes that nothing reads, but for those with an effect, and those that only
  // mark a branch for the nodes that wait for them.
  std::vector<std::string> HarmlessSinks() const;

 private:
  const Graph& graph_;
  std::vector<Effect> by_node_;
};

}  // namespace runnel::internal
