// The insides of a node, which only the library sees.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/graph/inference/contents.h"
#include "runnel/graph/node.h"
#include "runnel/graph/schema/op_schema.h"

namespace runnel::internal {

struct Region;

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
  std::shared_ptr<const Region> region;  // Only the library's own nodes have one.
};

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

struct NodeRecord final : Node {
  NodeRecord(int id, NodeSpec made_from) : Node(id), spec(std::move(made_from)) {}

  static NodeRecord& Of(Node& node) { return static_cast<NodeRecord&>(node); }
  static const NodeRecord& Of(const Node& node) { return static_cast<const NodeRecord&>(node); }

  void set_id(int id) { id_ = id; }

  NodeSpec spec;
  absl::InlinedVector<Port, 1> ports;
  absl::Status error;  // See Node::status.
};

inline const NodeSpec& SpecOf(const Node& node) { return NodeRecord::Of(node).spec; }

// "train.cc:41: node "y" (MatMul)": how an error names its node.
std::string NodeLabel(absl::string_view name, absl::string_view op, SourceLine source);

// `status`, with the node's label before its message.
absl::Status AtNode(const absl::Status& status, const NodeSpec& node);

}  // namespace runnel::internal
