// Builds a graph, saves it, loads it again and runs it, as a user's program would.

#include <iostream>

#include "runnel/cc_api/runnel.h"
#include "runnel/ops/builtin_ops.h"

namespace {

absl::Status Main() {
  namespace ops = runnel::ops;
  const runnel::Scope root = runnel::Scope::NewRootScope();
  const auto x = ops::Placeholder(root.WithOpName("x"), runnel::DT_FLOAT);
  ops::MatMul(root.WithOpName("y"), x, ops::Const(root, {{3.f}, {4.f}}));
  runnel::GraphDef saved;
  RUNNEL_RETURN_IF_ERROR(root.ToGraphDef(&saved));
  RUNNEL_RETURN_IF_ERROR(runnel::WriteGraph("model.pb", saved));

  runnel::GraphDef loaded;
  RUNNEL_RETURN_IF_ERROR(runnel::ReadGraph("model.pb", &loaded));
  runnel::Session session;
  RUNNEL_RETURN_IF_ERROR(session.Create(loaded));
  runnel::Tensor input(runnel::DT_FLOAT, {1, 2});
  input.flat<float>()(0) = 1;
  input.flat<float>()(1) = 2;
  std::vector<runnel::Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(session.Run({{"x", input}}, {"y"}, {}, &outputs));
  std::cout << outputs[0] << "\n" << runnel::GlobalOpRegistry().List().size() << " ops\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Main();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
