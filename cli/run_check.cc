#include "runnel/cli/run_check.h"

#include "runnel/cc_api/models/freezing.h"
#include "runnel/cc_api/models/signatures.h"
#include "runnel/cli/run_line.h"
#include "runnel/executor/session_resources.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/subgraph.h"
#include "runnel/graph/variable_node.h"

namespace runnel::cli {
namespace {

// Each variable that the fetches need must have a value, unless they may give it one themselves.
absl::Status CheckVariables(const Session& session, const std::vector<std::string>& fetches) {
  RUNNEL_ASSIGN_OR_RETURN(const auto resources, internal::SessionResources::Of(session));
  std::vector<Node*> roots;
  for (const std::string& name : fetches) {
    RUNNEL_ASSIGN_OR_RETURN(roots.emplace_back(), internal::FindTarget(resources.graph(), name));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          internal::NeededNodes(resources.graph(), {}, {}, roots));
  internal::HashSet<const Node*> written;
  for (const Node* node : needed) {
    if (!internal::HasEffect(*node)) continue;
    for (const Endpoint& input : node->inputs()) written.insert(input.node);
  }
  for (const Node* node : needed) {
    if (!internal::NamesVariable(*node) || written.contains(node) || resources.IsInitialized(*node))
      continue;
    return InvalidArgument("variable \"", node->name(), "\" has no value; name its initialiser ",
                           "with --init, or load a .meta file or a SavedModel that restores it");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCanRun(const Arguments& arguments, const ModelFile& file,
                         internal::StoredModel stored, const std::vector<std::string>& fetches) {
  if (fetches.empty()) {
    return InvalidArgument("it does not say what to run; name tensors with --fetch");
  }
  RUNNEL_ASSIGN_OR_RETURN(const Model model, file.Load(std::move(stored), fetches, {}));
  const Session& session = *model.GetSession();
  const std::shared_ptr<const Graph> graph = session.graph();
  RUNNEL_ASSIGN_OR_RETURN(const Signature signature, internal::SignatureFor(*graph, fetches));
  RUNNEL_RETURN_IF_ERROR(session.Prepare(TensorNames(signature)).status());
  const bool is_conventional = arguments.inits.empty() && file.is_graph_def();
  for (const std::string& init : is_conventional ? ConventionalInits(*graph) : arguments.inits) {
    RUNNEL_ASSIGN_OR_RETURN(const auto unfed, MissingFeeds(*graph, {}, {}, {init}));
    // What it does depends on values that only a run has.
    if (!unfed.empty()) return absl::OkStatus();
    RUNNEL_RETURN_IF_ERROR(session.Run({}, {}, {init}, nullptr));
  }
  return CheckVariables(session, fetches);
}

}  // namespace runnel::cli
