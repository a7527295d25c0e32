// Builds a small classifier, saves it as a GraphDef, loads it again, and runs it.

#include <iostream>

#include "runnel/cc_api/runnel.h"

using namespace runnel;

absl::Status BuildAndSave(const std::string& path) {
  Scope root = Scope::NewRootScope();
  auto x = ops::Placeholder(root.WithOpName("x"), DT_FLOAT, ops::Placeholder::Shape({-1, 2}));

  Scope dense = root.NewSubScope("dense");
  auto weights = ops::Const(dense.WithOpName("weights"), {{1.f, -1.f, 0.5f}, {0.f, 2.f, -1.f}});
  auto bias = ops::Const(dense.WithOpName("bias"), {0.f, -1.f, 1.f});
  auto logits = ops::Relu(dense, ops::MatMul(dense, x, weights) + bias);
  ops::Softmax(root.WithOpName("probabilities"), logits);

  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(root.ToGraphDef(&graph));  // Gives the first error of the calls above.
  std::cout << "Saving " << graph.node_size() << " nodes to " << path << "\n";
  return WriteGraph(path, graph);
}

absl::Status LoadAndRun(const std::string& path) {
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ReadGraph(path, &graph));
  Session session;
  RUNNEL_RETURN_IF_ERROR(session.Create(std::move(graph)));

  Tensor x(DT_FLOAT, {2, 2});
  x.matrix<float>().setValues({1, 2, 3, 0});
  std::vector<Tensor> outputs;
  RUNNEL_RETURN_IF_ERROR(session.Run({{"x", x}}, {"probabilities"}, {}, &outputs));
  std::cout << "x = " << x << "\nprobabilities = " << outputs[0] << "\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const std::string path = argc > 1 ? argv[1] : "demo.pb";
  absl::Status status = BuildAndSave(path);
  if (status.ok()) status = LoadAndRun(path);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
