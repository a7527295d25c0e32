// Writing a graph that was built in C++, with its trained values, for TensorFlow or Runnel to run.
// See docs/saved-models.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/cc_api/client_session.h"

namespace runnel {

// One way to call an exported model.
struct ExportedSignature {
  std::string key = "serving_default";
  std::map<std::string, Output> inputs;
  std::map<std::string, Output> outputs;
};

// Writes a SavedModel with the tag "serve". It holds what the signatures need: their nodes, the
// present values of variables and mutable tables, the nodes that fill other tables, and as assets
// the files that constants name for those or for ReadFile.
//
// A model that is in `folder` is replaced at once; an export that fails or is killed leaves it
// whole. Only the files that it names are removed, and the new ones get their mode and owner.
absl::Status ExportSavedModel(const ClientSession& session, const std::string& folder,
                              const std::vector<ExportedSignature>& signatures);

// Writes a frozen GraphDef, as WriteGraph does: see FreezeSignature.
absl::Status ExportFrozenGraph(const ClientSession& session, const std::string& path,
                               const ExportedSignature& signature);

}  // namespace runnel
