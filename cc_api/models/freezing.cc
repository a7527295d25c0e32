#include "runnel/cc_api/models/freezing.h"

#include <memory>

#include "runnel/base/errors.h"
#include "runnel/cc_api/models/key_names.h"

namespace runnel {

absl::StatusOr<GraphDef> FreezeSignature(const Session& session, const Signature& signature) {
  return internal::Guarded([&]() -> absl::StatusOr<GraphDef> {
    const std::shared_ptr<const Graph> graph = session.graph();
    RUNNEL_ASSIGN_OR_RETURN(GraphDef frozen, session.Freeze(TensorNames(signature)));
    RUNNEL_RETURN_IF_ERROR(internal::NameByKeys(signature, *graph, frozen));
    return frozen;
  });
}

CallableOptions TensorNames(const Signature& signature) {
  CallableOptions names;
  for (const Signature::Entry& input : signature.inputs) names.feeds.push_back(input.tensor.name);
  for (const Signature::Entry& output : signature.outputs)
    names.fetches.push_back(output.tensor.name);
  return names;
}

}  // namespace runnel
