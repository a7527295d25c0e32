#include "runnel/cc_api/gradients/context.h"

#include <utility>

#include "runnel/cc_api/gradients/symbolic_gradients.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/schema/node_check.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {

bool IsDifferentiable(DataType type) {
  return DataTypeIsFloating(type) || DataTypeIsComplex(type) || IsHandle(type);
}

Output InScope(const Scope& scope, const Endpoint& tensor) {
  return tensor.node ? Output(ScopeAccess::Finish(scope, tensor.node), tensor.index) : NoGradient();
}

absl::Status CheckForGradient(Node& node) {
  absl::Status status = node.status();
  if (status.ok()) status = CompleteAndCheck(GraphEditor::spec(node));
  if (status.ok() && node.num_outputs() == 0) GraphEditor::MakePorts(node);
  return AtNode(status, SpecOf(node));
}

GradientContext::GradientContext(const Scope& scope, Node& node, std::vector<Endpoint> arrived,
                                 std::vector<bool> wanted)
    : scope_(scope),
      node_(node),
      arrived_(std::move(arrived)),
      wanted_(std::move(wanted)),
      results_(node.num_inputs()) {}

Term GradientContext::grad(int i) const {
  return has_grad(i) ? Term(scope_, arrived_[i]) : ZerosFor(output(i));
}

}  // namespace runnel::internal
