// Writes one layer into the given folder, as frozen.pb and as the SavedModel saved/.
#include <iostream>
#include <string>

#include "runnel/cc_api/runnel.h"

namespace runnel {

static absl::Status WriteModels(const std::string& folder) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Placeholder(root.WithOpName("x"), DT_FLOAT);
  const ResourceVariable w(root.WithOpName("w"), {{1.f, -2.f, 0.5f}, {3.f, 0.25f, 8.f}});
  const Output y = ops::Relu(root.WithOpName("y"), ops::MatMul(root, x, w));
  const Operation initialize = InitializeVariables(root);

  const ClientSession session(root);
  RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {initialize}, nullptr));
  RUNNEL_ASSIGN_OR_RETURN(const GraphDef frozen,
                          session.session().Freeze({.feeds = {"x"}, .fetches = {"y"}}));
  RUNNEL_RETURN_IF_ERROR(WriteGraph(folder + "/frozen.pb", frozen));
  return ExportSavedModel(session, folder + "/saved",
                          {{.inputs = {{"x", x}}, .outputs = {{"y", y}}}});
}

}  // namespace runnel

int main(int argc, char** argv) {
  const absl::Status status = runnel::WriteModels(argc > 1 ? argv[1] : ".");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
