#include "runnel/cc_api/training/variables.h"

#include "runnel/base/errors.h"
#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/const_op.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/variable_node.h"

namespace runnel {
namespace {

// A variable's nodes, named below its handle as TensorFlow names them.
constexpr char kInitializerName[] = "Assign";
constexpr char kReadName[] = "Read/ReadVariableOp";
// TensorFlow passes over an attr whose name begins with an underscore.
constexpr char kUntrainedAttr[] = "_untrained";

// The node `name` below `handle`, if it is an `op` on that variable. Import counts no inputs.
Node* FindPart(const Graph& graph, const Node& handle, absl::string_view name, absl::string_view op,
               int num_inputs) {
  Node* node = graph.FindNode(internal::Text(handle.name(), "/", name));
  const bool fits = node && node->status().ok() && node->type_string() == op &&
                    node->num_inputs() == num_inputs && node->input(0).node == &handle;
  return fits ? node : nullptr;
}

}  // namespace

ResourceVariable::ResourceVariable(const Scope& scope, const Input& initial_value,
                                   Trainable trainable, std::source_location where) {
  const auto [parts, whole] = scope.WithNoControlDependencies().GetCompositeOpScopes("Variable");
  initial_value_ =
      initial_value.value()
          ? ops::Const(parts.WithOpName("initial_value"), *initial_value.value(), where)
          : AddOp(parts.WithOpName("initial_value"), "Identity", {initial_value}, {}, where)
                .output(0);
  // Without a shared name of its own, TensorFlow would take all variables for one.
  const std::string name = internal::ScopeAccess::NewSpec(
                               whole, scope.graph()->registry().Find("VarHandleOp"), "", where)
                               .name;
  AttrMap attrs = {
      {"dtype", initial_value_.type()}, {"shape", initial_value_.shape()}, {"shared_name", name}};
  if (trainable == Trainable::kNo) attrs.Set(kUntrainedAttr, true);
  handle_ = AddOp(whole, "VarHandleOp", {}, attrs, where).output(0);
  initializer_ = Assign(parts.WithOpName(kInitializerName), initial_value_, where);
  // Operators on the value build in the scope of its Operation.
  value_ = Output(
      internal::ScopeAccess::Finish(scope, Read(parts.WithOpName(kReadName), where).node()), 0);
}

ResourceVariable::operator Output() const {
  using internal::ScopeAccess;
  const std::optional<Scope> lambda = ScopeAccess::RunningLambda(value_.op());
  if (!lambda || !lambda->ok() || value_.type() == DT_INVALID) return value_;
  internal::GraphState& state = ScopeAccess::state(*lambda);
  if (!state.Sees(value_.node()) || handle_.type() != DT_RESOURCE) return value_;
  try {
    return Output(ScopeAccess::Finish(*lambda, state.ReadBare(*value_.node()).node), 0);
  } catch (...) {
    return Output(ScopeAccess::Finish(*lambda, internal::CaughtException()), 0);
  }
}

std::string ResourceVariable::name() const { return handle_.node() ? handle_.node()->name() : ""; }

DataType ResourceVariable::type() const {
  return handle_.node() ? handle_.node()->attrs()["dtype"].Type() : DT_INVALID;
}

PartialShape ResourceVariable::shape() const {
  return handle_.node() ? handle_.node()->attrs()["shape"].Shape() : PartialShape();
}

bool ResourceVariable::trainable() const {
  return DataTypeIsFloating(type()) && !handle_.node()->attrs()[kUntrainedAttr].Bool();
}

Output ResourceVariable::Read(const Scope& scope, std::source_location where) const {
  return AddOp(scope, "ReadVariableOp", {handle_}, {{"dtype", type()}}, where).output(0);
}

Operation ResourceVariable::Assign(const Scope& scope, const Input& value,
                                   std::source_location where) const {
  return AddOp(scope, "AssignVariableOp", {Input(handle_), value}, {{"dtype", type()}}, where);
}

Operation ResourceVariable::AssignAdd(const Scope& scope, const Input& value,
                                      std::source_location where) const {
  return AddOp(scope, "AssignAddVariableOp", {Input(handle_), value}, {{"dtype", type()}}, where);
}

Operation ResourceVariable::AssignSub(const Scope& scope, const Input& value,
                                      std::source_location where) const {
  return AddOp(scope, "AssignSubVariableOp", {Input(handle_), value}, {{"dtype", type()}}, where);
}

std::vector<ResourceVariable> AllVariables(const Scope& scope) {
  const Graph& graph = *scope.graph();
  const auto in_scope = [&](Node* node) { return internal::ScopeAccess::Finish(scope, node); };
  std::vector<ResourceVariable> variables;
  for (Node* node : graph.nodes()) {
    if (node->type_string() != "VarHandleOp" || !internal::NamesVariable(*node)) continue;
    Node* initializer = FindPart(graph, *node, kInitializerName, "AssignVariableOp", 2);
    Node* read = FindPart(graph, *node, kReadName, "ReadVariableOp", 1);
    if (!initializer || !read) continue;
    ResourceVariable& variable = variables.emplace_back();
    variable.handle_ = Output(in_scope(node), 0);
    variable.initializer_ = in_scope(initializer);
    variable.initial_value_ =
        Output(in_scope(initializer->input(1).node), initializer->input(1).index);
    variable.value_ = Output(in_scope(read), 0);
  }
  return variables;
}

std::vector<ResourceVariable> TrainableVariables(const Scope& scope) {
  std::vector<ResourceVariable> variables = AllVariables(scope);
  std::erase_if(variables, [](const ResourceVariable& variable) { return !variable.trainable(); });
  return variables;
}

Operation InitializeVariables(const Scope& scope, std::source_location where) {
  std::vector<Operation> initializers;
  for (const ResourceVariable& variable : AllVariables(scope))
    initializers.push_back(variable.initializer());
  return AddOp(scope.WithControlDependencies(initializers).GetCompositeOpScopes("init").last,
               "NoOp", {}, {}, where);
}

}  // namespace runnel
