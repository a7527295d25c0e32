// Giving a model's variables and mutable tables the values that its checkpoint holds.
#pragma once

#include <string>

#include "runnel/cc_api/models/resource_needs.h"
#include "runnel/cc_api/models/restore_plan.h"
#include "runnel/executor/session.h"

namespace runnel::internal {

struct RestoreRequest {
  // What becomes of a variable that `read` does not use.
  enum class Others { kLeftOut, kReadOnFirstUse };

  const MetaGraphDef& meta_graph;  // Its graph is not looked at.
  const RestorePlan& plan;
  absl::StatusOr<std::string> prefix;  // Or why there is no checkpoint.
  const ResourceNeeds& read;
  // A variable that cannot be restored is an error only if these use it. Otherwise it keeps the
  // error for a run that reads it.
  const ResourceNeeds& required;
  // The same for a table, which cannot keep an error. These are all that the model offers to run.
  const ResourceNeeds& offered;
  Others others = Others::kLeftOut;
  // The caller will run initialisers, so what cannot be restored is just left without a value.
  bool will_initialize = false;
  const RunOptions& options;
};

absl::Status RestoreResources(const Session& session, const RestoreRequest& request);

// CANCELLED or DEADLINE_EXCEEDED, once `options` say so.
absl::Status CheckRestoringMayGoOn(const RunOptions& options);

}  // namespace runnel::internal
