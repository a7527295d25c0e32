// The `draw` command.

#include "absl/strings/strip.h"
#include "runnel/cc_api/drawing.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/model_file.h"
#include "runnel/graph/import.h"
#include "runnel/ops/builtin_ops.h"

namespace runnel::cli {

absl::Status Draw(const Arguments& arguments) {
  Profile profile;
  DrawOptions options{.depth = arguments.depth};
  if (arguments.profile) {
    RUNNEL_ASSIGN_OR_RETURN(profile, TakeProfile(arguments));
    options.profile = &profile;
  }
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file,
                          ModelFile::Read(arguments, ModelFile::Outputs::kOptional));
  options.fetches = file.tensors().fetches;
  if (file.signature()) {
    for (const Signature::Entry& input : file.signature()->inputs) {
      options.labels.emplace(absl::StripSuffix(input.tensor.name, ":0"), input.key);
    }
    for (const Signature::Entry& output : file.signature()->outputs) {
      options.labels.emplace(output.tensor.name, output.key);
    }
  }
  const std::unique_ptr<Graph> graph = NewGraph();
  RUNNEL_RETURN_IF_ERROR(
      About(arguments.model,
            ImportGraphDef(std::move(*file.meta_graph().mutable_graph_def()), graph.get())));
  return DrawGraph(arguments.out, *graph, options);
}

}  // namespace runnel::cli
