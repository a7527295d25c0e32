#include <iostream>

#include "runnel/cc_api/runnel.h"

using namespace runnel;

absl::Status Main() {
  Scope root = Scope::NewRootScope();
  auto x = ops::Placeholder(root.WithOpName("x"), DT_FLOAT);
  auto w = ops::Const(root, {{3.f, 2.f}, {-1.f, 0.f}});
  auto y = ops::MatMul(root.WithOpName("y"), x, w, ops::MatMul::TransposeB(true));

  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(root.ToGraphDef(&graph));
  RUNNEL_RETURN_IF_ERROR(WriteGraph("model.pb", graph));  // TensorFlow loads this file.

  ClientSession session(root);
  std::vector<Tensor> out;
  RUNNEL_RETURN_IF_ERROR(session.Run({{x, {{1.f, 2.f}}}}, {y}, &out));
  std::cout << out[0] << "\n";  // float[1,2] [[7, -1]]
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Main();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
