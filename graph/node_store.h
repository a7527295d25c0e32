#pragma once

#include <vector>

#include "runnel/graph/node.h"
#include "runnel/graph/node_spec.h"
#include "runnel/tensor/buffer.h"

namespace runnel::internal {

// Owns nodes, at addresses that never change. They lie in blocks that grow until they fill huge
// pages, since page faults are a third of the cost of building a large graph.
class NodeStore {
 public:
  NodeStore() = default;
  NodeStore(const NodeStore&) = delete;
  NodeStore& operator=(const NodeStore&) = delete;
  ~NodeStore();

  Node* Add(int id, NodeSpec&& spec);
  // Takes back the latest Add.
  void RemoveLast();

 private:
  struct Block {
    NodeRecord* nodes() const { return static_cast<NodeRecord*>(memory.data()); }
    size_t capacity() const { return memory.size() / sizeof(NodeRecord); }

    Buffer memory;
    size_t size = 0;
  };

  std::vector<Block> blocks_;
};

}  // namespace runnel::internal
