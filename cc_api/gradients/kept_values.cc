#include "runnel/cc_api/gradients/kept_values.h"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/gradients/forward_function.h"
#include "runnel/graph/functions/called_functions.h"
#include "runnel/graph/functions/function_export.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/schema/node_check.h"

namespace runnel::internal {
namespace {

// Only the nodes that run are written, and the effects are listed, so the kind of caller no longer
// decides which take place.
absl::StatusOr<FunctionDef> Export(const FunctionBody& body) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Node*> needed,
                          NeededNodes(*body.graph, body.arguments, body.results, body.effects));
  FunctionWriter writer;
  for (const Endpoint& argument : body.arguments) {
    writer.AddArgument(argument.node->name(), *argument.node);
  }
  for (Node* node : needed) {
    RUNNEL_RETURN_IF_ERROR(CheckForGradient(*node));
    const std::vector<Node*>& waits = node->control_inputs();
    writer.AddNode(*node, node->inputs(), {waits.data(), waits.size()});
  }
  for (size_t i = 0; i < body.results.size(); ++i) {
    writer.AddResult(Text("kept_result_", i), body.results[i]);
  }
  for (size_t i = 0; i < body.effects.size(); ++i) {
    if (!writer.IsArgument(*body.effects[i]))
      writer.AddEffect(Text("effect_", i), *body.effects[i]);
  }
  return std::move(writer).Finish();
}

std::string StatefulForm(const Node& caller) {
  const Role role = RoleOf(caller);
  if (role == Role::kCall || role == Role::kCallByName) return "StatefulPartitionedCall";
  return std::string(absl::StripPrefix(caller.type_string(), "Stateless"));
}

// One node that runs functions, while the callers in those are dealt with.
class Caller {
 public:
  Caller(Graph& graph, Node& node, std::vector<ForwardFunction> functions)
      : graph_(graph), node_(node), functions_(std::move(functions)), inputs_(node.inputs()) {
    for (ForwardFunction& function : functions_) {
      for (Node* inner : function.nodes()) {
        if (RunsFunctions(*inner)) pending_.emplace_back(function.body().graph.get(), inner);
      }
    }
  }

  // The callers within that are still to be dealt with, and their graphs.
  std::vector<std::pair<Graph*, Node*>>& pending() { return pending_; }
  void NoteChangeWithin() { is_changed_ = true; }

  // Returns whether the node had to change. `owner` has the library.
  absl::StatusOr<bool> Finish(Graph& owner) {
    RoleOf(node_) == Role::kWhile ? KeepInLists() : KeepAsResults();
    RUNNEL_RETURN_IF_ERROR(status_);
    // The function around a node keeps its values only if the node says that it is stateful.
    const auto has_state = [](const ForwardFunction& function) {
      return std::ranges::any_of(function.nodes(), [](Node* node) { return IsStateful(*node); });
    };
    is_changed_ |= !IsStateful(node_) && std::ranges::any_of(functions_, has_state);
    if (!is_changed_) return false;
    std::vector<std::string> names;
    for (ForwardFunction& function : functions_) {
      RUNNEL_ASSIGN_OR_RETURN(FunctionDef exported, Export(function.body()));
      names.push_back(AddToLibrary(owner, "forward", std::move(exported)));
    }
    RUNNEL_RETURN_IF_ERROR(TurnTo(names));
    return true;
  }

 private:
  // After an error it gives nothing.
  Endpoint Add(Graph& graph, absl::string_view op, Endpoints inputs, AttrMap attrs) {
    is_changed_ = true;
    if (!status_.ok()) return {};
    std::string name = Text("kept_", graph.num_nodes());
    while (graph.FindNode(name)) name += '_';
    const absl::StatusOr<Node*> node =
        internal::GraphEditor::Add(graph, {.name = std::move(name),
                                           .schema = graph.registry().Find(op),
                                           .inputs = std::move(inputs),
                                           .attrs = std::move(attrs)});
    status_ = node.status();
    return {node.value_or(nullptr), 0};
  }

  Endpoint MinusOne(Graph& graph) {
    return Add(graph, "Const", {}, {{"dtype", DT_INT32}, {"value", Tensor(-1)}});
  }

  void KeepAsResults() {
    for (ForwardFunction& branch : functions_) {
      for (const Endpoint& value : branch.LostValues()) {
        is_changed_ = true;
        const AttrMap like = {{"dtype", value.type()}, {"shape", PartialShape()}};
        for (ForwardFunction& other : functions_) {
          FunctionBody& body = other.body();
          body.results.push_back(&other == &branch ? value
                                                   : Add(*body.graph, "FakeParam", {}, like));
        }
      }
    }
  }

  void KeepInLists() {
    FunctionBody& body = functions_[0].body();
    Endpoints values = functions_[0].LostValues();
    // Any list's length gives the number of iterations, so the condition need not run again.
    if (values.empty() && functions_[0].counting_result() < 0 &&
        !functions_[1].LostValues().empty()) {
      values.push_back(MinusOne(*body.graph));
    }
    for (const Endpoint& value : values) {
      if (!status_.ok()) return;
      const Endpoint any = MinusOne(graph_);
      inputs_.push_back(
          Add(graph_, "EmptyTensorList", {any, any}, {{"element_dtype", value.type()}}));
      for (ForwardFunction& function : functions_) {
        function.body().arguments.push_back(
            Add(*function.body().graph, "Placeholder", {}, {{"dtype", DT_VARIANT}}));
      }
      body.results.push_back(
          Add(*body.graph, "TensorListPushBack", {body.arguments.back(), value}, {}));
    }
  }

  AttrMap AttrsFor(const std::vector<std::string>& functions, const DataTypeVector& types) const {
    const Role role = RoleOf(node_);
    AttrMap attrs;
    for (const auto& [name, value] : node_.attrs()) {
      // TensorFlow refuses a note of shapes that leaves outputs out.
      if (role != Role::kCallByName && name != "_output_shapes") attrs.Set(name, value);
    }
    attrs.Set(role == Role::kWhile ? "T" : "Tout", types);
    if (std::vector<PartialShape> shapes = attrs["output_shapes"].Shapes(); !shapes.empty()) {
      shapes.resize(types.size());
      attrs.Set("output_shapes", std::move(shapes));
    }
    if (role == Role::kCase) {
      attrs.Set("branches", FunctionListAttr(functions));
    } else if (role == Role::kIf || role == Role::kWhile) {
      attrs.Set(role == Role::kIf ? "then_branch" : "body", FunctionAttr(functions[0]));
      attrs.Set(role == Role::kIf ? "else_branch" : "cond", FunctionAttr(functions[1]));
    } else {
      attrs.Set("f", FunctionAttr(functions[0]));
      attrs.Set("Tin", TypesOf(inputs_));
    }
    return attrs;
  }

  absl::Status TurnTo(const std::vector<std::string>& functions) {
    const DataTypeVector types = TypesOf(functions_[0].body().results);
    NodeSpec spec = SpecOf(node_);
    spec.schema = graph_.registry().Find(StatefulForm(node_));
    spec.inputs = inputs_;
    spec.attrs = AttrsFor(functions, types);
    RUNNEL_RETURN_IF_ERROR(AtNode(CompleteAndCheck(spec), spec));
    auto& ports = GraphEditor::ports(node_);
    ports.reserve(types.size());
    // Nothing below can fail. The name stays where it is, since others may hold a view of it.
    while (ports.size() < types.size()) ports.push_back({.type = types[ports.size()]});
    NodeSpec& own = GraphEditor::spec(node_);
    own.schema = spec.schema;
    own.inputs = std::move(spec.inputs);
    own.attrs = std::move(spec.attrs);
    return absl::OkStatus();
  }

  Graph& graph_;
  Node& node_;
  std::vector<ForwardFunction> functions_;
  Endpoints inputs_;
  std::vector<std::pair<Graph*, Node*>> pending_;
  bool is_changed_ = false;
  absl::Status status_;
};

}  // namespace

absl::Status KeepUnrepeatableValues(Graph& graph, Node& caller) {
  InliningBudget budget(graph);  // The gradient has a function for each call, as inlining has.
  RUNNEL_ASSIGN_OR_RETURN(auto functions, ForwardFunction::AllOf(graph, caller, &budget));
  std::deque<Caller> open;
  open.emplace_back(graph, caller, std::move(functions));
  while (!open.empty()) {
    if (!open.back().pending().empty()) {
      const auto [inner_graph, inner] = open.back().pending().back();
      open.back().pending().pop_back();
      RUNNEL_ASSIGN_OR_RETURN(functions, ForwardFunction::AllOf(graph, *inner));
      open.emplace_back(*inner_graph, *inner, std::move(functions));
      continue;
    }
    RUNNEL_ASSIGN_OR_RETURN(const bool is_changed, open.back().Finish(graph));
    open.pop_back();
    if (is_changed && !open.empty()) open.back().NoteChangeWithin();
  }
  return absl::OkStatus();
}

}  // namespace runnel::internal
