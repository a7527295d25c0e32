// The `draw` command.

#include "absl/strings/strip.h"
#include "runnel/cc_api/inspection/drawing.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/model_file.h"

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
  RUNNEL_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> graph, file.Import());
  return DrawGraph(arguments.out, *graph, options);
}

}  // namespace runnel::cli
