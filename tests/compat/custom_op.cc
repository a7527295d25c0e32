// Gives the op of running_total_op.cc a wrapper and a gradient, and runs both.
#include <iostream>
#include <vector>

#include "tensorflow/cc/client/client_session.h"
#include "tensorflow/cc/framework/grad_op_registry.h"
#include "tensorflow/cc/framework/gradients.h"
#include "tensorflow/cc/ops/standard_ops.h"
#include "tensorflow/core/graph/node_builder.h"

namespace tensorflow::ops {
namespace {

Output RunningTotal(const Scope& scope, const Input& values, int start) {
  const auto input = AsNodeOut(scope, values);
  auto builder = NodeBuilder(scope.GetUniqueNameForOp("RunningTotal"), "RunningTotal")
                     .Input(input)
                     .Attr("start", start);
  scope.UpdateBuilder(&builder);
  Node* node = nullptr;
  scope.UpdateStatus(builder.Finalize(scope.graph(), &node));
  if (!scope.ok()) return Output();
  scope.UpdateStatus(scope.DoShapeInference(node));
  return Output(node, 0);
}

Status RunningTotalGrad(const Scope& scope, const Operation& /*op*/,
                        const std::vector<Output>& grad_inputs, std::vector<Output>* grad_outputs) {
  grad_outputs->push_back(Cumsum(scope, grad_inputs[0], 0, Cumsum::Reverse(true)));
  return scope.status();
}
REGISTER_GRADIENT_OP("RunningTotal", RunningTotalGrad);

Status Run() {
  Scope root = Scope::NewRootScope();
  Output x = Const(root, {1.f, 2.5f, 4.f});
  Output totals = RunningTotal(root, x, 10);
  Output counts = RunningTotal(root, {1, 1, 1}, 0);
  Output of_matrix = RunningTotal(root, {{1, 2}}, 0);
  std::vector<Output> gradients;
  TF_RETURN_IF_ERROR(AddSymbolicGradients(root, {totals}, {x}, &gradients));

  ClientSession session(root);
  std::vector<Tensor> outputs;
  TF_RETURN_IF_ERROR(session.Run({totals, counts, gradients[0]}, &outputs));
  std::cout << outputs[0].vec<float>() << "\n"
            << outputs[1].vec<int32>() << "\n"
            << outputs[2].vec<float>() << "\n";
  const Status refused = session.Run({of_matrix}, &outputs);
  std::cout << "refused: "
            << absl::StrContains(refused.message(), "RunningTotal takes a vector, got [1,2]")
            << "\n";

  Graph copy(OpRegistry::Global());
  return root.ToGraph(&copy);
}

}  // namespace
}  // namespace tensorflow::ops

int main() { TF_CHECK_OK(tensorflow::ops::Run()); }
