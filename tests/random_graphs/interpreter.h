#pragma once

#include <map>
#include <vector>

#include "runnel/ops/custom/lone_node.h"
#include "runnel/tests/random_graphs/script.h"

namespace runnel::test {

// Runs a script one statement at a time. It shares single kernels with a session, but no lowering,
// rewrite, plan or variable.
class Interpreter {
 public:
  explicit Interpreter(const Script& script) : script_(script) {}

  // A run that fails keeps the writes that came before the fault.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& feeds);
  Tensor& variable(size_t index) { return values_[script_.variables[index].id]; }

 private:
  using Tensors = std::vector<Tensor>;

  Tensors ValuesOf(const std::vector<int>& ids) const;
  absl::StatusOr<Tensors> RunBlock(const Block& block, const Tensors& arguments);
  absl::StatusOr<Tensors> RunStatement(const Statement& statement, Tensors inputs);
  absl::StatusOr<Tensors> RunLoop(const Statement& loop, Tensors state);
  absl::StatusOr<Tensors> RunKernel(const Statement& statement, const Tensors& inputs);

  const Script& script_;
  std::map<int, Tensor> values_;
  std::map<const Statement*, internal::LoneNode> nodes_;
};

}  // namespace runnel::test
