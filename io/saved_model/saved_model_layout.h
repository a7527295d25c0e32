// Where a SavedModel's parts lie.
#pragma once

#include <string>

#include "runnel/base/status.h"

namespace runnel::internal {

inline constexpr char kSavedModelFile[] = "saved_model.pb";
inline constexpr char kSavedModelTextFile[] = "saved_model.pbtxt";
inline constexpr char kAssetsFolder[] = "assets";
inline constexpr char kVariablesPrefix[] = "variables/variables";
inline constexpr char kInitOpKey[] = "__saved_model_init_op";
inline constexpr char kMainOpCollection[] = "saved_model_main_op";

// The file that ReadSavedModel reads.
absl::StatusOr<std::string> FindSavedModelFile(const std::string& path);

}  // namespace runnel::internal
