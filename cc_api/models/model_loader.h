#pragma once

#include <memory>
#include <string>

#include "runnel/cc_api/models/saved_model.h"

namespace runnel::internal {

// A session that has taken the GraphDef out of `meta_graph`, with the assets and the variables that
// lie beside `path`, after its init op has run.
absl::StatusOr<std::unique_ptr<Session>> LoadSession(MetaGraphDef& meta_graph,
                                                     const std::string& path,
                                                     const LoadOptions& options);

}  // namespace runnel::internal
