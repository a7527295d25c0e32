// Making a node's kernel for concrete shapes, and running it on tensors.
#pragma once

#include <vector>

#include "runnel/graph/node.h"
#include "runnel/graph/node_spec.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {

struct KernelInput {
  DataType type = DT_INVALID;
  TensorShape shape;
  const Tensor* value = nullptr;  // Of a constant or a parameter.
};

struct KernelRequest {
  const NodeSpec* node = nullptr;  // Of a valid node. Its inputs are not followed.
  absl::Span<const KernelInput> inputs;
  absl::Span<const DataType> output_types;
  SessionState* session = nullptr;  // If null, nothing is shared.
  RunEnvironment* environment = &RunEnvironment::Serial();
  class WidenedWeights* widened_weights = nullptr;  // See narrow_weights.h.
  bool takes_bands = false;                         // See band_form.h.
};

struct KernelOutput {
  DataType type = DT_INVALID;
  TensorShape shape;       // Not fully defined if the kernel decides it.
  int viewed_input = -1;   // If the output is a view.
  size_t view_offset = 0;  // In bytes.
};

struct PreparedKernel {
  Kernel kernel;                          // Null if there is nothing to compute.
  std::shared_ptr<const BandForm> bands;  // Null if the kernel offers none.
  absl::InlinedVector<KernelOutput, 1> outputs;
  absl::InlinedVector<int, 2> in_place_inputs;
  absl::InlinedVector<int, 2> dropped_inputs;
  size_t scratch_bytes = 0;
  double flops = 0;
  bool uses_tensors = false;

  // Allocates `results` and computes them. An input that the kernel dropped may be null.
  absl::Status Run(absl::Span<const Tensor* const> inputs, absl::Span<Tensor> results,
                   RunEnvironment& environment) const;
};

// Runs the op's shape function, then its kernel factory. Messages do not name the node.
absl::StatusOr<PreparedKernel> PrepareKernel(const KernelRequest& request);

// Prepares and runs one node on the calling thread. It serves as a Graph's NodeEvaluator.
absl::StatusOr<std::vector<Tensor>> EvaluateNode(const Node& node, absl::Span<const Tensor> inputs);
// The same, but an error if the kernel would take more than `max_flops`.
absl::StatusOr<std::vector<Tensor>> EvaluateNodeWithin(double max_flops, const Node& node,
                                                       absl::Span<const Tensor> inputs);

}  // namespace runnel::internal
