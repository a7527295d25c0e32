#pragma once

#include <memory>

#include "runnel/cc_api/models/model.h"
#include "runnel/cc_api/models/stored_model.h"

namespace runnel::internal {

// A session that has taken the GraphDef out of `model`, with a SavedModel's assets and variables,
// after the init op has run.
absl::StatusOr<std::unique_ptr<Session>> LoadSession(StoredModel& model,
                                                     const LoadOptions& options);

// That session, with the signatures that are stored.
absl::StatusOr<Model> Load(StoredModel model, const LoadOptions& options);

}  // namespace runnel::internal
