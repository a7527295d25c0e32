#pragma once

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runnel/graph/attr.h"

namespace runnel {

class Node;
class NodeDef;
struct OpSchema;

namespace internal {
struct NodeRecord;
}

// One output of a node.
struct Endpoint {
  Node* node = nullptr;
  int index = 0;

  DataType type() const;
  const PartialShape& shape() const;
  // "node:index".
  std::string name() const;

  bool operator==(const Endpoint& other) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Endpoint& endpoint) {
    return H::combine(std::move(hash), endpoint.node, endpoint.index);
  }
};

using Endpoints = absl::InlinedVector<Endpoint, 2>;

// An op applied to inputs. It belongs to a Graph, and lives as long.
class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // The node's place in its graph, counted from 0.
  int id() const { return id_; }
  const std::string& name() const;
  // The op's name.
  const std::string& type_string() const;
  const OpSchema& schema() const;
  const AttrMap& attrs() const;
  const std::string& requested_device() const;
  bool IsConstant() const { return type_string() == "Const"; }

  int num_inputs() const { return static_cast<int>(inputs().size()); }
  const Endpoint& input(int i) const { return inputs()[i]; }
  const Endpoints& inputs() const;
  DataType input_type(int i) const;
  const std::vector<Node*>& control_inputs() const;

  int num_outputs() const;
  // DT_INVALID, and an unknown shape, for an output that does not exist. Imported nodes have
  // unknown shapes: inference runs on the part of the graph that a run needs.
  DataType output_type(int i) const;
  const PartialShape& output_shape(int i) const;

  // What import found wrong with the node. It is raised only by a run that needs the node.
  const absl::Status& status() const;

  // Needs runnel/proto/node_def.pb.h.
  NodeDef def() const;

 private:
  friend struct internal::NodeRecord;  // Every node is one.

  explicit Node(int id) : id_(id) {}
  ~Node() = default;

  int id_;
};

inline DataType Endpoint::type() const { return node->output_type(index); }
inline const PartialShape& Endpoint::shape() const { return node->output_shape(index); }

}  // namespace runnel
