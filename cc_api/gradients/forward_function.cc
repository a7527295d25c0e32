#include "runnel/cc_api/gradients/forward_function.h"

#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/functions/called_functions.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/placeholder.h"

namespace runnel::internal {
namespace {

Endpoint Origin(Endpoint tensor) {
  // The bound ends a cycle of identities, which an imported graph may hold.
  for (int left = 1000; left > 0; --left) {
    const Node& node = *tensor.node;
    if (node.type_string() != "Identity" || node.num_inputs() != 1) break;
    tensor = node.input(0);
  }
  return tensor;
}

absl::Status CheckSignature(const FunctionBody& body, const Node& caller, bool is_condition) {
  DataTypeVector given, taken;
  for (int i = NumSelectors(caller); i < caller.num_inputs(); ++i) {
    given.push_back(caller.input_type(i));
  }
  for (int i = 0; i < caller.num_outputs(); ++i) taken.push_back(caller.output_type(i));
  if (std::ranges::equal(body.arguments, given, {}, &Endpoint::type) &&
      (is_condition ? body.results.size() == 1
                    : std::ranges::equal(body.results, taken, {}, &Endpoint::type))) {
    return absl::OkStatus();
  }
  return InvalidArgument("a function's arguments or results do not match the node's");
}

// The checked nodes whose values the results need, each after its inputs.
absl::StatusOr<std::vector<Node*>> OrderOf(const FunctionBody& body) {
  enum Mark : uint8_t { kNew, kOnPath, kDone };
  std::vector<Mark> marks(body.graph->num_nodes(), kNew);
  for (const Endpoint& argument : body.arguments) marks[argument.node->id()] = kDone;
  std::vector<Node*> order, pending;
  for (const Endpoint& result : body.results) pending.push_back(result.node);
  while (!pending.empty()) {
    Node* node = pending.back();
    const Mark before = std::exchange(marks[node->id()], kDone);
    if (before != kNew) {
      if (before == kOnPath) order.push_back(node);
      pending.pop_back();
      continue;
    }
    if (RoleOf(*node) != Role::kNone && !RunsFunctions(*node)) {
      return AtNode(absl::UnimplementedError("the op has no gradient inside a function"),
                    SpecOf(*node));
    }
    marks[node->id()] = kOnPath;
    for (const Endpoint& input : node->inputs()) {
      if (marks[input.node->id()] == kOnPath) {
        return AtNode(InvalidArgument("cannot differentiate a cycle"), SpecOf(*node));
      }
      if (marks[input.node->id()] == kNew) pending.push_back(input.node);
    }
  }
  for (Node* node : order) RUNNEL_RETURN_IF_ERROR(CheckForGradient(*node));
  return order;
}

bool CarriesGradients(const Node& node) {
  const std::optional<GradientFunction> function = FindGradient(node.schema());
  return !function || *function;
}

// A function's result can be neither a reference nor, in every branch or iteration, a resource.
bool CanBeKept(const Endpoint& value) {
  const Node& node = *value.node;
  return IsStateful(node) && value.type() != DT_RESOURCE &&
         !ArgAt(node.schema().outputs, node.attrs(), value.index).is_ref;
}

// Whether a copy of the node would do and give the same, as one that names a resource does.
bool MayRunAgain(const Node& node) {
  return !IsStateful(node) ||
         (!HasEffect(node) && node.num_inputs() == 0 && node.output_type(0) == DT_RESOURCE);
}

}  // namespace

absl::StatusOr<std::vector<ForwardFunction>> ForwardFunction::AllOf(const Graph& graph,
                                                                    const Node& caller,
                                                                    InliningBudget* budget) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<FunctionBody> bodies,
                          ImportFunctionsOf(graph, caller, budget));
  const bool is_loop = RoleOf(caller) == Role::kWhile;
  std::vector<ForwardFunction> functions(bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    ForwardFunction& function = functions[i];
    function.body_ = std::move(bodies[i]);
    RUNNEL_ASSIGN_OR_RETURN(function.order_, OrderOf(function.body_));
    const bool is_condition = is_loop && i == 1;
    RUNNEL_RETURN_IF_ERROR(CheckSignature(function.body_, caller, is_condition));
    if (!is_condition) function.FindKeptValues(is_loop);
  }
  return functions;
}

void ForwardFunction::FindKeptValues(bool is_loop) {
  for (int i = 0; i < std::ssize(body_.results); ++i) {
    Endpoint value = Origin(body_.results[i]);
    if (is_loop) {
      const Node& push = *value.node;
      if (push.type_string() != "TensorListPushBack") continue;
      if (Origin(push.input(0)) != body_.arguments[i]) continue;
      counting_result_ = i;
      value = Origin(push.input(1));
    }
    if (CanBeKept(value)) kept_[value] = i;
  }
}

Endpoints ForwardFunction::LostValues() const {
  Endpoints values;
  for (Node* node : order_) {
    for (Endpoint value = {node, 0}; value.index < node->num_outputs(); ++value.index) {
      if (CanBeKept(value) && !kept_.contains(value)) values.push_back(value);
    }
  }
  return values;
}

bool ForwardFunction::PassesThrough(int i) const {
  return Origin(body_.results[i]) == body_.arguments[i];
}

std::vector<bool> ForwardFunction::ResultsFrom(const std::vector<bool>& arguments) const {
  std::vector<bool> is_reached = arguments;  // By node id. The arguments come first.
  is_reached.resize(body_.graph->num_nodes());
  const auto reached = [&](const Endpoint& tensor) -> bool {
    return is_reached[tensor.node->id()] && IsDifferentiable(tensor.type());
  };
  for (const Node* node : order_) {
    is_reached[node->id()] =
        std::ranges::any_of(node->inputs(), reached) && CarriesGradients(*node);
  }
  std::vector<bool> results;
  std::ranges::transform(body_.results, std::back_inserter(results), reached);
  return results;
}

std::vector<bool> ForwardFunction::ArgumentsFor(const std::vector<bool>& results) const {
  std::vector<bool> is_reached(body_.graph->num_nodes());
  const auto reach = [&](const Endpoint& tensor) {
    if (IsDifferentiable(tensor.type())) is_reached[tensor.node->id()] = true;
  };
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) reach(body_.results[i]);
  }
  for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
    if (!is_reached[(*node)->id()] || !CarriesGradients(**node)) continue;
    std::ranges::for_each((*node)->inputs(), reach);
  }
  is_reached.resize(body_.arguments.size());
  return is_reached;
}

// Control edges are left out: what they ordered or checked has happened.
OutputList ForwardFunction::Replay(FunctionBuilder& target, const OutputList& arguments,
                                   absl::FunctionRef<Output(int, const Endpoint&)> kept) const {
  const Scope scope = target.scope().NewSubScope("forward");
  std::vector<Node*> copies(body_.graph->num_nodes());
  const auto translate = [&](const Endpoint& tensor) -> Endpoint {
    const size_t id = tensor.node->id();
    return id < arguments.size() ? EndpointOf(arguments[id]) : Endpoint{copies[id], tensor.index};
  };
  for (Node* node : order_) {
    if (!scope.ok()) return {};
    NodeSpec spec = ScopeAccess::NewSpec(scope, &node->schema(), node->name(), {});
    spec.source = {};
    for (const Endpoint& input : node->inputs()) spec.inputs.push_back(translate(input));
    for (const AttrSchema& attr : node->schema().attrs) {
      spec.attrs.Set(attr.name, node->attrs()[attr.name]);
    }
    if (const Attribute* inlined = node->attrs().Find(kInlinedAttr)) {
      spec.attrs.Set(kInlinedAttr, *inlined);
    }
    Node* copy =
        ScopeAccess::Finish(scope, internal::GraphEditor::Add(*scope.graph(), std::move(spec)))
            .node();
    if (!copy) return {};
    copies[node->id()] = copy;
    if (!MayRunAgain(*node)) {
      const absl::Status reason = absl::UnimplementedError(
          "the gradient needs a resource or a reference from it, but cannot run it again");
      target.Forbid(copy, AtNode(reason, SpecOf(*node)));
    }
    for (int i = 0; i < node->num_outputs(); ++i) {
      const auto result = kept_.find(Endpoint{node, i});
      if (result != kept_.end()) target.Replace({copy, i}, kept(result->second, {copy, i}));
      // A gradient takes only a variable's shape, and refuses a loop that changes its handles.
      if (RoleOf(*node) == Role::kWhile && node->output_type(i) == DT_RESOURCE) {
        target.Replace({copy, i}, target.ToOutput(copy->input(i)));
      }
    }
  }
  OutputList results;
  for (const Endpoint& result : body_.results)
    results.push_back(target.ToOutput(translate(result)));
  return results;
}

}  // namespace runnel::internal
