// add_gradients GRAPH RESULT OUTPUT INPUT...
//
// Writes GRAPH to RESULT with nodes "gradient_0", "gradient_1" and so on: the gradient of the
// tensor OUTPUT for each INPUT, or zeros if it has none.

#include <iostream>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"

namespace runnel {
namespace {

absl::Status AddGradients(absl::Span<char* const> words) {
  if (words.size() < 4) return InvalidArgument("usage: add_gradients GRAPH RESULT OUTPUT INPUT...");
  const Scope root = Scope::NewRootScope();
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ReadGraph(words[0], &graph));
  RUNNEL_RETURN_IF_ERROR(ImportGraphDef(graph, root.graph()));
  OutputList inputs, gradients;
  for (const char* name : words.subspan(3)) inputs.push_back(root.FindOutput(name));
  RUNNEL_RETURN_IF_ERROR(
      AddSymbolicGradients(root, {root.FindOutput(words[2])}, inputs, &gradients));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool flows = gradients[i] != NoGradient();
    AddOp(root.WithOpName("gradient_", i), flows ? "Identity" : "ZerosLike",
          {flows ? gradients[i] : inputs[i]});
  }
  RUNNEL_RETURN_IF_ERROR(root.ToGraphDef(&graph));
  return WriteGraph(words[1], graph);
}

}  // namespace
}  // namespace runnel

int main(int argc, char** argv) {
  const absl::Status status = runnel::AddGradients(absl::MakeSpan(argv, argc).subspan(1));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
