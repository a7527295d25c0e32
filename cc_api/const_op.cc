#include "runnel/cc_api/const_op.h"

#include "runnel/base/errors.h"
#include "runnel/cc_api/literal_type.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/tensor/conversion.h"
#include "runnel/tensor/tensor_proto.h"

namespace runnel {
namespace {

using internal::ScopeAccess;

// A tensor that the caller cannot change.
absl::StatusOr<Tensor> OwnValue(const Input::Initializer& value, DataType type) {
  absl::StatusOr<Tensor> tensor = internal::ValueAs(value, DT_INVALID);
  if (!tensor.ok()) return tensor;
  if (type != DT_INVALID && type != tensor->dtype())
    return internal::Converted(*tensor, type, internal::Conversion::kCast);
  if (!value.is_literal) return tensor->DeepCopy();
  return tensor;
}

Output Build(const Scope& scope, absl::StatusOr<Tensor>&& value, std::source_location where) {
  if (!scope.ok()) return Output(ScopeAccess::Finish(scope, nullptr), 0);
  internal::GraphState& state = ScopeAccess::state(scope);
  internal::NodeSpec spec = ScopeAccess::NewSpec(scope, state.const_schema, "Const", where);
  const absl::StatusOr<Node*> node =
      value.ok() ? internal::AddConst(state, std::move(spec), *std::move(value))
                 : internal::AtNode(value.status(), spec);
  return Output(ScopeAccess::Finish(scope, node), 0);
}

}  // namespace

absl::StatusOr<Node*> internal::AddConst(GraphState& state, internal::NodeSpec&& spec,
                                         Tensor&& value) {
  spec.attrs.Set("dtype", value.dtype());
  spec.attrs.Set("value", state.ValueAttr(std::move(value)));
  return internal::GraphEditor::Add(*state.graph, std::move(spec));
}

Output internal::BuildConst(const Scope& scope, const Input::Initializer& value, DataType type,
                            std::source_location where) try {
  return Build(scope, OwnValue(value, type), where);
} catch (...) {
  return Build(scope, CaughtException(), where);
}

Output ops::ConstFromProto(const Scope& scope, const TensorProto& proto,
                           std::source_location where) try {
  return Build(scope, TensorFromProto(proto), where);
} catch (...) {
  return Build(scope, internal::CaughtException(), where);
}

}  // namespace runnel
