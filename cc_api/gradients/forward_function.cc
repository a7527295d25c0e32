#include "runnel/cc_api/gradients/forward_function.h"

#include <algorithm>
#include <map>
#include <set>

#include "runnel/cc_api/called_functions.h"
#include "runnel/cc_api/gradients/context.h"
#include "runnel/cc_api/scope_state.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/placeholder.h"
#include "runnel/tensor/hash_tables.h"

namespace runnel::internal {
namespace {

// Stands for the argument of a handle that comes from none, and so may be any variable.
constexpr int kAnyVariable = -1;

// What a function or a node does with state. Variables go by the argument that holds the handle.
struct Usage {
  std::set<int> written;
  std::set<int> read_again;  // By a copy.
  bool has_effect = false;   // Any that would show if it were repeated.
};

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
                    node->spec());
    }
    marks[node->id()] = kOnPath;
    for (const Endpoint& input : node->inputs()) {
      if (marks[input.node->id()] == kOnPath) {
        return AtNode(InvalidArgument("cannot differentiate a cycle"), node->spec());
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

}  // namespace

// Finds which nodes may run again, by looking into every function that a node reaches.
class ForwardFunction::Examiner {
 public:
  explicit Examiner(const Graph& graph) : graph_(graph), budget_(graph) {}

  // `usage` goes by the caller's inputs.
  absl::StatusOr<std::vector<ForwardFunction>> Examine(const Node& caller, Usage& usage) {
    // The gradient has a function for each call, so it grows as inlining does.
    RUNNEL_ASSIGN_OR_RETURN(std::vector<FunctionBody> bodies,
                            ImportFunctionsOf(graph_, caller, depth_ == 0 ? &budget_ : nullptr));
    const bool is_loop = RoleOf(caller) == Role::kWhile;
    std::vector<ForwardFunction> functions(bodies.size());
    std::vector<NodeUsages> usages(bodies.size());
    for (size_t i = 0; i < bodies.size(); ++i) {
      ForwardFunction& function = functions[i];
      function.body_ = std::move(bodies[i]);
      RUNNEL_ASSIGN_OR_RETURN(function.order_, OrderOf(function.body_));
      const bool is_condition = is_loop && i == 1;
      RUNNEL_RETURN_IF_ERROR(CheckSignature(function.body_, caller, is_condition));
      if (!is_condition) FindKeptValues(function, is_loop);
      const bool is_replayed = !is_condition || functions[0].counting_result_ < 0;
      RUNNEL_ASSIGN_OR_RETURN(usages[i], ExamineNodes(function, caller, is_replayed, usage));
    }
    for (size_t i = 0; i < functions.size(); ++i) Refuse(usages[i], usage, caller, functions[i]);
    return functions;
  }

 private:
  using NodeUsages = std::vector<std::pair<const Node*, Usage>>;

  static void FindKeptValues(ForwardFunction& function, bool is_loop) {
    const FunctionBody& body = function.body_;
    for (int i = 0; i < std::ssize(body.results); ++i) {
      Endpoint value = Origin(body.results[i]);
      if (is_loop) {
        const Node& push = *value.node;
        if (push.type_string() != "TensorListPushBack") continue;
        if (Origin(push.input(0)) != body.arguments[i]) continue;
        function.counting_result_ = i;
        value = Origin(push.input(1));
      }
      if (IsStateful(*value.node) && value.type() != DT_RESOURCE) function.kept_[value] = i;
    }
  }

  // Gives the usage of each stateful node, by the caller's inputs, and adds it to `total`.
  absl::StatusOr<NodeUsages> ExamineNodes(const ForwardFunction& function, const Node& caller,
                                          bool is_replayed, Usage& total) {
    const FunctionBody& body = function.body_;
    const HashSet<const Node*> needed(function.order_.begin(), function.order_.end());
    NodeUsages usages;
    for (Node* node : body.graph->nodes()) {
      if (!IsStateful(*node) && !RunsFunctions(*node)) continue;
      RUNNEL_RETURN_IF_ERROR(CheckForGradient(*node));
      RUNNEL_ASSIGN_OR_RETURN(const Usage own, UsageOf(*node));
      const auto translate = [&](const std::set<int>& inputs, std::set<int>& to) {
        for (const int input : inputs) {
          const int id =
              input == kAnyVariable ? kAnyVariable : Origin(node->input(input)).node->id();
          const bool is_argument = id >= 0 && id < std::ssize(body.arguments);
          to.insert(is_argument ? id + NumSelectors(caller) : kAnyVariable);
        }
      };
      Usage& usage = usages.emplace_back(node, Usage{.has_effect = own.has_effect}).second;
      translate(own.written, total.written);
      translate(own.read_again, usage.read_again);
      total.has_effect |= own.has_effect;
      if (is_replayed && needed.contains(node) && !IsKept(function, *node)) {
        total.read_again.insert(usage.read_again.begin(), usage.read_again.end());
      }
    }
    return usages;
  }

  // The gradient of a node that runs functions may read again what that node does not keep.
  static bool IsKept(const ForwardFunction& function, Node& node) {
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (!function.kept_.contains(Endpoint{&node, i})) return false;
    }
    return !RunsFunctions(node);
  }

  // By the node's inputs.
  absl::StatusOr<Usage> UsageOf(const Node& node) {
    Usage usage;
    if (!RunsFunctions(node)) {
      usage.has_effect = node.schema().traits.has_effect() && node.type_string() != "Assert";
      for (int i = 0; i < node.num_inputs(); ++i) {
        if (node.input_type(i) != DT_RESOURCE) continue;
        (usage.has_effect ? usage.written : usage.read_again).insert(i);
      }
      return usage;
    }
    std::string key = node.type_string();
    for (const AttrSchema& attr : node.schema().attrs) key += Text(" ", node.attrs()[attr.name]);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    if (++depth_ > kMaxNesting) return NestedTooDeep();
    RUNNEL_RETURN_IF_ERROR(Examine(node, usage).status());
    --depth_;
    return known_[key] = usage;
  }

  static void Refuse(const NodeUsages& usages, const Usage& total, const Node& caller,
                     ForwardFunction& function) {
    const auto is_written = [&](int read) {
      return std::ranges::any_of(total.written, [&](int written) {
        return read == kAnyVariable || written == kAnyVariable ||
               Origin(caller.input(read)) == Origin(caller.input(written));
      });
    };
    for (const auto& [node, usage] : usages) {
      const bool is_stale = std::ranges::any_of(usage.read_again, is_written);
      if (!is_stale && !usage.has_effect) continue;
      const absl::Status reason = Error(
          absl::StatusCode::kUnimplemented, "the gradient needs values that the function does not ",
          "hand out, and cannot compute them again: ",
          NodeLabel(node->name(), node->type_string(), {}),
          is_stale ? " reads a variable that the function writes" : " is random or has an effect");
      function.refusals_[node] = AtNode(reason, caller.spec());
      if (is_stale && RunsFunctions(*node)) function.stale_callers_.push_back(node);
    }
  }

  const Graph& graph_;
  InliningBudget budget_;
  std::map<std::string, Usage> known_;  // By op and attrs.
  int depth_ = 0;
};

absl::StatusOr<std::vector<ForwardFunction>> ForwardFunction::AllOf(const Graph& graph,
                                                                    const Node& caller) {
  Usage usage;
  return Examiner(graph).Examine(caller, usage);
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
    if (std::ranges::count(stale_callers_, node) > 0)
      ScopeAccess::Finish(scope, refusals_.at(node));
    if (!scope.ok()) return {};
    NodeSpec spec = ScopeAccess::NewSpec(scope, &node->schema(), node->name(), {});
    spec.source = {};
    for (const Endpoint& input : node->inputs()) spec.inputs.push_back(translate(input));
    for (const AttrSchema& attr : node->schema().attrs) {
      spec.attrs.Set(attr.name, node->attrs()[attr.name]);
    }
    Node* copy = ScopeAccess::Finish(scope, scope.graph()->AddNode(std::move(spec))).node();
    if (!copy) return {};
    copies[node->id()] = copy;
    if (const auto refusal = refusals_.find(node); refusal != refusals_.end()) {
      target.Forbid(copy, refusal->second);
    }
    for (int i = 0; i < node->num_outputs(); ++i) {
      const auto result = kept_.find(Endpoint{node, i});
      if (result != kept_.end()) target.Replace({copy, i}, kept(result->second, {copy, i}));
    }
  }
  OutputList results;
  for (const Endpoint& result : body_.results)
    results.push_back(target.ToOutput(translate(result)));
  return results;
}

}  // namespace runnel::internal
