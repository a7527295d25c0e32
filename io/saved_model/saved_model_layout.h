// Where a SavedModel's parts lie.
#pragma once

#include <string>
#include <unordered_set>

#include "runnel/base/status.h"
#include "runnel/proto/saved_model.pb.h"

namespace runnel::internal {

inline constexpr char kSavedModelFile[] = "saved_model.pb";
inline constexpr char kSavedModelTextFile[] = "saved_model.pbtxt";
inline constexpr char kAssetsFolder[] = "assets";
inline constexpr char kVariablesPrefix[] = "variables/variables";
inline constexpr char kInitOpKey[] = "__saved_model_init_op";
inline constexpr char kMainOpCollection[] = "saved_model_main_op";

// The file that ReadSavedModel reads.
absl::StatusOr<std::string> FindSavedModelFile(const std::string& path);

// Moves out the graph that has these tags, as ReadMetaGraphDefFromSavedModel chooses it.
absl::Status TakeMetaGraph(SavedModel& model, const std::unordered_set<std::string>& tags,
                           MetaGraphDef& meta_graph);

}  // namespace runnel::internal
