// Frozen graphs: GraphDefs in standard ops, with variables as constants. See docs/saved-models.md.
#pragma once

#include "runnel/executor/session.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel {

// Session::Freeze for a signature's tensors. They keep their names, and also answer to their keys:
// another node that has a key's name is renamed. A key that is no valid node name is left out, and
// one that an input and an output share names the input. An input keeps its default.
absl::StatusOr<GraphDef> FreezeSignature(const Session& session, const Signature& signature);

// The signature's tensors, as feeds and fetches in the order of their keys.
CallableOptions TensorNames(const Signature& signature);

}  // namespace runnel
