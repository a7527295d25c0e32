// Usage: write_graphs FOLDER [GRAPH]...
//
// Writes FOLDER/NAME.pb for each sample, and for each given graph, which has a placeholder "x", a
// result "y" and an op "init". A written graph also has "dx", the gradient of the sum of y, and the
// constants "runnel_y" and "runnel_dx", which are Runnel's answers at the point "point".

#include <filesystem>
#include <iostream>

#include "runnel/base/errors.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/tests/cc_api/control_flow/samples.h"

namespace runnel::test {
namespace {

absl::Status Finish(const Scope& root, const std::filesystem::path& path) {
  const Output x = root.FindOutput("x"), y = root.FindOutput("y");
  const Output dx = AddOp(root.WithOpName("dx"), "Identity", {GradientOf(root, y, x)}).output(0);
  const ClientSession session(root);
  std::vector<Tensor> answers;
  RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {Operation(root.graph()->FindNode("init"))}, nullptr));
  RUNNEL_RETURN_IF_ERROR(session.Run({{x, SamplePoint()}}, {y, dx}, &answers));
  ops::Const(root.WithOpName("point"), SamplePoint());
  ops::Const(root.WithOpName("runnel_y"), answers[0]);
  ops::Const(root.WithOpName("runnel_dx"), answers[1]);
  GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(root.ToGraphDef(&graph));
  return WriteGraph(path.string(), graph);
}

absl::Status WriteAll(const std::filesystem::path& folder, absl::Span<char* const> given) {
  for (const Sample& sample : FlowSamples()) {
    const Scope root = Scope::NewRootScope();
    const AttrMap vector = {{"dtype", DT_DOUBLE}, {"shape", PartialShape{3}}};
    const Output x = AddOp(root.WithOpName("x"), "Placeholder", {}, vector).output(0);
    AddOp(root.WithOpName("y"), "Identity", {sample.build(root, x)});
    InitializeVariables(root.WithOpName("init"));
    RUNNEL_RETURN_IF_ERROR(
        internal::WithContext(Finish(root, folder / (sample.name + ".pb")), sample.name));
  }
  for (const std::filesystem::path path : given) {
    const Scope root = Scope::NewRootScope();
    GraphDef graph;
    RUNNEL_RETURN_IF_ERROR(ReadGraph(path.string(), &graph));
    RUNNEL_RETURN_IF_ERROR(ImportGraphDef(std::move(graph), root.graph()));
    RUNNEL_RETURN_IF_ERROR(
        internal::WithContext(Finish(root, folder / path.filename()), path.string()));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace runnel::test

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: " << argv[0] << " FOLDER [GRAPH]...\n";
    return 2;
  }
  const absl::Status status = runnel::test::WriteAll(argv[1], {argv + 2, argc - size_t{2}});
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
