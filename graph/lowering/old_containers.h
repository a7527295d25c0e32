// Tensor arrays and stacks up to TensorFlow 1.1 have a pair of strings as their handle. Their ops
// become the present ones, and the nodes that pass such a handle on become ones for a resource.
#pragma once

#include "runnel/base/hash_tables.h"
#include "runnel/graph/copier.h"

namespace runnel::internal {

bool IsOldContainerOp(const OpSchema& schema);

// Serves a Copier, which must outlive it.
class ContainerUpgrader {
 public:
  explicit ContainerUpgrader(Copier& copier) : copier_(copier) {}

  // Whether an output of the source graph, whose node has been copied, is an old handle.
  bool IsOldHandle(const Endpoint& output) const;

  // Changes the op and the types in the spec for a copy of `node`, if it takes or gives such a
  // handle. Call it for each node.
  absl::Status Rename(const Node& node, NodeSpec& spec);
  // Adds the inputs that only the present op has, once the others have their last form.
  absl::Status Complete(const Node& node, NodeSpec& spec);

 private:
  Copier& copier_;
  HashSet<const Node*> givers_;  // The source graph's nodes that give an old handle.
};

}  // namespace runnel::internal
