// Handles to the nodes of a graph under construction, and to their outputs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/graph/node.h"

namespace runnel {

class Graph;
class Output;

namespace internal {
struct ScopeAccess;
struct ScopeContext;
}  // namespace internal

// A node. It is empty if it was never set, or if building the node failed; an empty one has no
// inputs or outputs. One that a Scope made keeps its graph alive.
class Operation {
 public:
  Operation() = default;
  explicit Operation(Node* node) : node_(node) {}
  Operation(const Operation& other);
  Operation(Operation&& other) noexcept;
  Operation& operator=(const Operation& other);
  Operation& operator=(Operation&& other) noexcept;
  ~Operation();

  // Null if empty.
  Node* node() const { return node_; }

  // For an index that does not exist, the type is DT_INVALID, and using the Output is an error.
  int num_inputs() const { return node_ ? node_->num_inputs() : 0; }
  DataType input_type(int i) const { return node_ ? node_->input_type(i) : DT_INVALID; }
  Output input(int i) const;
  int num_outputs() const { return node_ ? node_->num_outputs() : 0; }
  DataType output_type(int i) const { return node_ ? node_->output_type(i) : DT_INVALID; }
  Output output(int i) const;

  uint64_t hash(int index) const;
  bool operator==(const Operation& other) const { return node_ == other.node_; }

 private:
  friend struct internal::ScopeAccess;

  Node* node_ = nullptr;
  std::shared_ptr<const internal::ScopeContext> context_;  // Where the operators build.
};

// A tensor that a node gives.
class Output {
 public:
  Output() = default;
  explicit Output(Node* node) : op_(node) {}
  Output(Node* node, int index) : op_(node), index_(index) {}
  Output(Operation op, int index) : op_(std::move(op)), index_(index) {}

  Operation op() const { return op_; }
  Node* node() const { return op_.node(); }
  int index() const { return index_; }
  DataType type() const { return op_.output_type(index_); }
  // As far as it is known before a run.
  PartialShape shape() const;
  // "node:index", or "" if empty.
  std::string name() const;

  uint64_t hash() const { return op_.hash(index_); }
  bool operator==(const Output& other) const = default;

 private:
  Operation op_;
  int index_ = 0;
};

struct OutputHash {
  size_t operator()(const Output& output) const { return output.hash(); }
};

using OutputList = std::vector<Output>;

// The OutputList of an op's list argument. Past its end, and so also after the op has failed, []
// gives an Output whose use is an error.
class OpOutputs : public OutputList {
 public:
  // The tensors of the op's output argument number `arg`.
  OpOutputs(const Operation& op, int arg);
  OpOutputs(const OpOutputs& other);
  OpOutputs& operator=(const OpOutputs& other);
  ~OpOutputs();

  const Output& operator[](size_t i) const { return i < size() ? data()[i] : missing_; }
  Output& operator[](size_t i) { return i < size() ? data()[i] : missing_; }

 private:
  Output missing_;
};

}  // namespace runnel
