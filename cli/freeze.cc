// The `freeze` command.

#include "runnel/cc_api/models/freezing.h"
#include "runnel/cli/commands.h"
#include "runnel/cli/effects.h"
#include "runnel/cli/model_file.h"
#include "runnel/cli/output_files.h"
#include "runnel/io/graph_file.h"

namespace runnel::cli {
namespace {

// The tensors to compute, and the placeholders that they need, by the names that the user knows.
absl::StatusOr<Signature> ToFreeze(const Graph& graph, const ModelFile& file,
                                   const Arguments& arguments) {
  if (file.signature() && arguments.fetches.empty()) return *file.signature();
  const bool has_fetches = !arguments.fetches.empty();
  std::vector<std::string> fetches = file.tensors().fetches;
  if (!has_fetches) {
    RUNNEL_ASSIGN_OR_RETURN(fetches, DefaultFetches(graph));
  }
  Signature signature;
  for (size_t i = 0; i < fetches.size(); ++i) {
    signature.outputs.push_back({has_fetches ? arguments.fetches[i].name : "", {fetches[i]}});
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<TensorSummary> inputs,
                          MissingFeeds(graph, {}, fetches, {}));
  for (const TensorSummary& input : inputs) {
    signature.inputs.push_back({file.InputKey(input.name), input});
  }
  return signature;
}

}  // namespace

absl::Status Freeze(const Arguments& arguments) {
  RUNNEL_ASSIGN_OR_RETURN(ModelFile file, ModelFile::Read(arguments, ModelFile::Outputs::kNeeded));
  RUNNEL_ASSIGN_OR_RETURN(const SavedModelBundleLite loaded, file.Load({}));
  const Session& session = *loaded.GetSession();
  for (const std::string& node : arguments.inits) {
    RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {node}, nullptr));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Signature signature, ToFreeze(*session.graph(), file, arguments));
  RUNNEL_ASSIGN_OR_RETURN(const GraphDef frozen, FreezeSignature(session, signature));
  RUNNEL_RETURN_IF_ERROR(CheckIsNotNamedBy(frozen, arguments));
  return WriteGraph(arguments.out, frozen);
}

}  // namespace runnel::cli
