#pragma once

#include <memory>

#include "runnel/cc_api/models/model.h"
#include "runnel/cc_api/models/stored_model.h"

namespace runnel::internal {

// A session that has taken the GraphDef out of `model`, with its assets and variables,
// after the init op has run.
absl::StatusOr<std::unique_ptr<Session>> LoadSession(StoredModel& model,
                                                     const LoadOptions& options);

// That session, with the signatures that are stored, and the functions of `only_for` or else the
// public ones.
absl::StatusOr<Model> Load(StoredModel model, const LoadOptions& options);

}  // namespace runnel::internal
