#pragma once

#include <memory>
#include <vector>

#include "runnel/executor/planning/holdings.h"
#include "runnel/ops/kernel/prepared_kernel.h"

namespace runnel::internal {

// The kernels of a node whose input shapes or parameters are known only while it runs: a bounded
// cache, in which a miss runs the shape function and the factory. Thread-safe.
class KernelVariants {
 public:
  struct Variant {
    uint64_t digest;  // Of the shapes. It tells most variants apart at a glance.
    std::vector<TensorShape> shapes;
    std::vector<Tensor> parameters;
    PreparedKernel kernel;
    Footprint footprint;
  };

  // `constant_inputs` has an entry for each input.
  KernelVariants(const Node& node, const std::vector<bool>& constant_inputs, SessionState& session,
                 std::shared_ptr<Holdings> holdings);

  // Makes `variant`, which is null or came from an earlier call, the one for `inputs`. If it is
  // that already, no lock is taken.
  absl::Status Select(absl::Span<const Tensor* const> inputs, RunEnvironment& environment,
                      std::shared_ptr<const Variant>& variant) const;

 private:
  enum class Role : uint8_t { kData, kConstant, kParameter };

  bool Fits(const Variant& variant, absl::Span<const Tensor* const> inputs) const;
  absl::StatusOr<std::shared_ptr<const Variant>> Make(absl::Span<const Tensor* const> inputs,
                                                      RunEnvironment& environment) const;
  void DropHeavyOldVariants() const;

  NodeSpec node_;
  std::vector<Role> roles_;
  std::vector<DataType> output_types_;
  SessionState& session_;
  const std::shared_ptr<Holdings> holdings_;

  mutable Mutex mutex_;
  mutable std::vector<std::shared_ptr<const Variant>> recent_;  // The latest last.
};

// For each input of the node, whether it is an OpBuilder::Parameter.
std::vector<bool> ParameterInputs(const Node& node);

}  // namespace runnel::internal
