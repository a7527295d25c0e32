#pragma once

#include <memory>
#include <vector>

#include "runnel/graph/graph.h"
#include "runnel/ops/kernel/session_state.h"

namespace runnel::internal {

// One node in a graph of its own. Its kernels keep their state from run to run.
class LoneNode {
 public:
  // A constant if it has a value, and otherwise a placeholder.
  struct Input {
    DataType type;
    PartialShape shape;
    Tensor value;
  };

  LoneNode();
  ~LoneNode();

  absl::Status Build(absl::string_view name, absl::string_view op, absl::Span<const Input> inputs,
                     const AttrMap& attrs);
  // The inputs are placeholders of the types that the attrs give. It also constructs the OpKernel
  // of a user's op.
  absl::Status Build(const NodeDef& def);

  // These need a successful Build.
  const Node& node() const { return *node_; }
  // Unless `are_constant`, the kernel's factory sees only the values of Parameter inputs.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs, bool are_constant);

 private:
  absl::StatusOr<Node*> AddInput(const Input& input);
  absl::Status Compute(absl::Span<const Tensor> inputs, bool are_constant,
                       std::vector<Tensor>& outputs);

  std::unique_ptr<Graph> graph_;
  Node* node_ = nullptr;
  SessionState session_;
};

}  // namespace runnel::internal
