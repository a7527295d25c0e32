#pragma once

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runnel/graph/contents.h"
#include "runnel/graph/op_schema.h"

namespace runnel {

class Node;
class NodeDef;

namespace internal {
struct Region;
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

// The line of the user's program that built a node. `file` is a string literal, or null.
struct SourceLine {
  const char* file = nullptr;
  int line = 0;
};

// What a node is made from.
struct NodeSpec {
  std::string name;
  const OpSchema* schema = nullptr;
  Endpoints inputs;  // With lists flattened.
  std::vector<Node*> control_inputs;
  AttrMap attrs;
  std::string device;  // Kept for files; everything runs on the CPU.
  SourceLine source;
  std::shared_ptr<const internal::Region> region;  // Only the library's own nodes have one.
};

namespace internal {

class GraphEditor;

// What is known of an output before the graph runs.
struct Port {
  enum class Knowledge : uint8_t { kUnexamined, kNone, kPartial, kFull };

  DataType type = DT_INVALID;
  Knowledge knowledge = Knowledge::kUnexamined;  // Of `value`.
  PartialShape shape;
  // Where it is partial, the type's lowest number stands for each unknown element.
  std::shared_ptr<const Tensor> value;
  std::shared_ptr<const Contents> contents;  // Of a handle; null if nothing is known.
};

// "train.cc:41: node "y" (MatMul)": how an error names its node.
std::string NodeLabel(absl::string_view name, absl::string_view op, SourceLine source);

}  // namespace internal

// An op applied to inputs. It belongs to a Graph, and lives as long.
class Node {
 public:
  Node(int id, NodeSpec spec) : id_(id), spec_(std::move(spec)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // The node's place in its graph, counted from 0.
  int id() const { return id_; }
  const std::string& name() const { return spec_.name; }
  // The op's name.
  const std::string& type_string() const { return spec_.schema->name; }
  const OpSchema& schema() const { return *spec_.schema; }
  const AttrMap& attrs() const { return spec_.attrs; }
  const std::string& requested_device() const { return spec_.device; }
  const NodeSpec& spec() const { return spec_; }
  bool IsConstant() const { return type_string() == "Const"; }

  int num_inputs() const { return static_cast<int>(spec_.inputs.size()); }
  const Endpoint& input(int i) const { return spec_.inputs[i]; }
  const Endpoints& inputs() const { return spec_.inputs; }
  DataType input_type(int i) const;
  const std::vector<Node*>& control_inputs() const { return spec_.control_inputs; }

  int num_outputs() const { return static_cast<int>(ports_.size()); }
  // DT_INVALID, and an unknown shape, for an output that does not exist. Imported nodes have
  // unknown shapes: inference runs on the part of the graph that a run needs.
  DataType output_type(int i) const;
  const PartialShape& output_shape(int i) const;

  // What import found wrong with the node. It is raised only by a run that needs the node.
  const absl::Status& status() const { return status_; }

  // Needs runnel/proto/node_def.pb.h.
  NodeDef def() const;

 private:
  friend class internal::GraphEditor;

  int id_;
  NodeSpec spec_;
  absl::InlinedVector<internal::Port, 1> ports_;
  absl::Status status_;
};

inline DataType Endpoint::type() const { return node->output_type(index); }
inline const PartialShape& Endpoint::shape() const { return node->output_shape(index); }

namespace internal {

// `status`, with the node's label before its message.
absl::Status AtNode(const absl::Status& status, const NodeSpec& node);

}  // namespace internal
}  // namespace runnel
