// Frozen graphs: GraphDefs in standard ops, with variables as constants. See docs/saved-models.md.
#pragma once

#include "runnel/executor/session.h"
#include "runnel/io/saved_model_file.h"

namespace runnel {

// Session::Freeze for a signature's tensors. They keep their names, and can also be fed and fetched
// by their keys, except by a key that is no valid node name, or that another node has.
absl::StatusOr<GraphDef> FreezeSignature(const Session& session, const Signature& signature);

namespace internal {

CallableOptions TensorNames(const Signature& signature);

}  // namespace internal
}  // namespace runnel
