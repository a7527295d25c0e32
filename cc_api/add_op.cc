#include "runnel/cc_api/add_op.h"

#include <algorithm>

#include "runnel/base/errors.h"
#include "runnel/cc_api/build_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/literal_type.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/tensor_name.h"

namespace runnel {
namespace internal {
namespace {

using Arguments = absl::Span<const ArgumentView>;

bool IsLiteral(const Input& input) { return input.value() && input.value()->is_literal; }
bool IsEmptyLiteral(const Input& input) {
  return IsLiteral(input) && input.value()->tensor.NumElements() == 0;
}

// The types that the literals of one argument should take. DT_INVALID leaves them as they are.
struct WantedTypes {
  DataType for_numbers = DT_INVALID;
  DataType for_empty_lists = DT_INVALID;
};

// Connects a node's inputs, with a constant for each value among them.
class InputConnector {
 public:
  InputConnector(GraphState& state, NodeSpec& spec, Arguments arguments)
      : state_(state), spec_(spec), args_(spec.schema->inputs), arguments_(arguments) {}

  absl::Status ConnectAll() {
    for (size_t a = 0; a < args_.size(); ++a) {
      const ArgSchema& arg = args_[a];
      const ArgumentView& inputs = arguments_[a];
      const WantedTypes wanted =
          std::ranges::any_of(inputs, IsLiteral) ? TypesForLiterals(arg) : WantedTypes();
      for (size_t i = 0; i < inputs.size(); ++i) {
        const absl::Status status = Connect(inputs[i], arg, wanted);
        if (status.ok()) continue;
        return Error(status.code(), "input ", arg.name, arg.is_list() ? Text("[", i, "]") : "",
                     inputs[i].value() ? ": " : " ", status.message());
      }
      RUNNEL_RETURN_IF_ERROR(NoteLength(arg, inputs));
    }
    return absl::OkStatus();
  }

 private:
  // Literals follow the op's signature, or else the inputs that are not literals. They do not
  // follow each other, except that {} has no type of its own.
  WantedTypes TypesForLiterals(const ArgSchema& arg) const {
    if (arg.type_attr.empty()) return {arg.type, arg.type};
    if (const Attribute* given = spec_.attrs.Find(arg.type_attr)) {
      return {given->Type(), given->Type()};
    }
    WantedTypes wanted;
    for (size_t a = 0; a < args_.size(); ++a) {
      if (args_[a].type_attr != arg.type_attr) continue;
      for (const Input& input : arguments_[a]) {
        if (!IsLiteral(input)) return {input.data_type(), input.data_type()};
        if (!IsEmptyLiteral(input)) wanted.for_empty_lists = input.data_type();
      }
    }
    const AttrSchema& attr = *spec_.schema->FindAttr(arg.type_attr);
    const DataTypeVector& allowed = attr.allowed_values.Types();
    if (wanted.for_empty_lists == DT_INVALID && !allowed.empty() &&
        std::ranges::count(allowed, DT_FLOAT) == 0) {
      wanted.for_empty_lists = std::ranges::count(allowed, DT_INT32) > 0 ? DT_INT32 : allowed[0];
    }
    return wanted;
  }

  absl::Status Connect(const Input& input, const ArgSchema& arg, const WantedTypes& wanted) {
    if (!input.value()) {
      const Endpoint tensor = {input.node(), input.index()};
      if (arg.is_ref && state_.enclosure && state_.enclosure->outer->Sees(tensor.node)) {
        return InvalidArgument("(\"", tensor.name(), "\") is a reference variable from outside; ",
                               "a Cond or While can change only resource variables");
      }
      RUNNEL_ASSIGN_OR_RETURN(spec_.inputs.emplace_back(), Reach(state_, tensor));
      return absl::OkStatus();
    }
    const DataType type = IsEmptyLiteral(input) ? wanted.for_empty_lists : wanted.for_numbers;
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, ValueAs(*input.value(), type));
    if (!IsLiteral(input)) {
      RUNNEL_ASSIGN_OR_RETURN(value, value.DeepCopy());
    }
    NodeSpec constant{.name = state_.UnusedName(spec_.name + "/" + arg.name),
                      .schema = state_.const_schema,
                      .device = spec_.device,
                      .source = spec_.source};
    RUNNEL_ASSIGN_OR_RETURN(spec_.inputs.emplace_back().node,
                            AddConst(state_, std::move(constant), std::move(value)));
    return absl::OkStatus();
  }

  absl::Status NoteLength(const ArgSchema& arg, const ArgumentView& inputs) {
    if (!arg.is_list()) return absl::OkStatus();
    const std::string& name = arg.number_attr.empty() ? arg.type_list_attr : arg.number_attr;
    if (spec_.attrs.Find(name)) {
      const int64_t length = ArgLength(arg, spec_.attrs);
      if (length == std::ssize(inputs)) return absl::OkStatus();
      return InvalidArgument("input ", arg.name, " must be a list of ", length, " to match ", name,
                             ", got ", inputs.size());
    }
    DataTypeVector types;
    for (const Input& input : inputs) types.push_back(input.data_type());
    spec_.attrs.Set(name, arg.number_attr.empty() ? Attribute(types) : Attribute(inputs.size()));
    return absl::OkStatus();
  }

  GraphState& state_;
  NodeSpec& spec_;
  const std::vector<ArgSchema>& args_;
  Arguments arguments_;
};

// Shares `inputs` among the arguments. Lists whose length no attr gives get equal parts.
absl::StatusOr<std::vector<ArgumentView>> SplitInputs(const NodeSpec& spec,
                                                      absl::Span<const Input> inputs) {
  const auto is_open = [&](const ArgSchema& arg) {
    return arg.is_list() && !spec.attrs.Find(arg.number_attr) &&
           !spec.attrs.Find(arg.type_list_attr);
  };
  const auto length = [&](const ArgSchema& arg) {
    return std::clamp<int64_t>(ArgLength(arg, spec.attrs), 0, INT32_MAX);
  };
  int64_t fixed = 0, open = 0;
  for (const ArgSchema& arg : spec.schema->inputs) is_open(arg) ? ++open : fixed += length(arg);
  const int64_t spare = std::ssize(inputs) - fixed;
  if (spare < 0 || (open == 0 ? spare : spare % open) != 0) {
    return InvalidArgument("takes ", fixed, fixed == 1 ? " input" : " inputs",
                           open > 0 ? Text(" and ", open, " lists of one length") : "", ", got ",
                           inputs.size(), " inputs");
  }
  std::vector<ArgumentView> arguments;
  for (const ArgSchema& arg : spec.schema->inputs) {
    arguments.push_back(inputs.first(is_open(arg) ? spare / open : length(arg)));
    inputs.remove_prefix(arguments.back().size());
  }
  return arguments;
}

// Null if the scope has failed, now or before.
const OpSchema* FindOp(const Scope& scope, absl::string_view op, std::source_location where) {
  if (!scope.ok()) return nullptr;
  const OpRegistry& registry = scope.graph()->registry();
  if (const OpSchema* schema = registry.Find(op)) {
    scope.UpdateStatus(schema->status, where);
    return scope.ok() ? schema : nullptr;
  }
  std::vector<absl::string_view> names;
  for (const OpSchema* schema : registry.List()) names.push_back(schema->name);
  scope.UpdateStatus(
      Error(absl::StatusCode::kNotFound, "Runnel has no op \"", op, "\"", Suggestion(op, names)),
      where);
  return nullptr;
}

Operation Add(const Scope& scope, NodeSpec&& spec, Arguments arguments) {
  GraphState& state = ScopeAccess::state(scope);
  const absl::Status status =
      state.enclosure && state.enclosure->is_finished
          ? InvalidArgument(
                "its scope or an operand is from the inside of a finished Cond or "
                "While, which a value can leave only as a result")
          : InputConnector(state, spec, arguments).ConnectAll();
  if (!status.ok()) return ScopeAccess::Finish(scope, AtNode(status, spec));
  return ScopeAccess::Finish(scope, internal::GraphEditor::Add(*state.graph, std::move(spec)));
}

absl::Status SetAttrs(const AttrMap& attrs, NodeSpec& spec) {
  for (const auto& [name, value] : attrs) {
    if (!name.starts_with('_') && !spec.schema->FindAttr(name)) {
      return InvalidArgument("the op has no attr \"", name, "\"");
    }
    spec.attrs.Set(name, value);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Endpoint> Reach(GraphState& state, const Endpoint& tensor) {
  const Node* node = tensor.node;
  if (!state.Sees(node)) {
    // A lambda may also build in a scope around it.
    if (Node* value = state.BareVariable(node)) return state.ReadBare(*value);
    return CheckBelongs(*state.graph, node);
  }
  // An imported node may be faulty.
  const absl::Status& fault = node->status().ok() ? node->schema().status : node->status();
  if (!fault.ok())
    return Error(fault.code(), "comes from ", AtNode(fault, SpecOf(*node)).message());
  if (state.enclosure && tensor.type() == DT_INVALID) {
    return InvalidArgument("(\"", tensor.name(), "\") does not exist");
  }
  return state.Capture(tensor);
}

Operation BuildOp(const Scope& scope, const char* op, const char* default_name,
                  std::initializer_list<ArgumentView> arguments,
                  std::initializer_list<AttrView> attrs, std::source_location where) try {
  const OpSchema* schema = FindOp(scope, op, where);
  if (!schema) return ScopeAccess::Finish(scope, nullptr);
  NodeSpec spec = ScopeAccess::NewSpec(scope, schema, default_name, where);
  for (const AttrView& attr : attrs) spec.attrs.Set(attr.name(), attr.value());
  return Add(scope, std::move(spec), arguments);
} catch (...) {
  return ScopeAccess::Finish(scope, CaughtException());
}

}  // namespace internal

Operation AddOp(const Scope& scope, absl::string_view op, const InputList& inputs,
                const AttrMap& attrs, std::source_location where) try {
  using internal::ScopeAccess;
  const OpSchema* schema = internal::FindOp(scope, op, where);
  if (!schema) return ScopeAccess::Finish(scope, nullptr);
  internal::NodeSpec spec = ScopeAccess::NewSpec(scope, schema, op, where);
  absl::Status status = internal::SetAttrs(attrs, spec);
  const auto arguments = internal::SplitInputs(spec, {inputs.begin(), inputs.size()});
  status.Update(arguments.status());
  if (!status.ok()) return ScopeAccess::Finish(scope, internal::AtNode(status, spec));
  return internal::Add(scope, std::move(spec), *arguments);
} catch (...) {
  return internal::ScopeAccess::Finish(scope, internal::CaughtException());
}

}  // namespace runnel
