#include "runnel/cc_api/inspection/flat_graph.h"

#include <algorithm>

#include "runnel/base/hash_tables.h"
#include "runnel/graph/functions/called_functions.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/graph_summary.h"
#include "runnel/graph/inference/tolerant_inference.h"
#include "runnel/graph/inference/widening.h"
#include "runnel/graph/lowering/role.h"
#include "runnel/graph/lowering/sketch.h"
#include "runnel/graph/placeholder.h"
#include "runnel/graph/variable_node.h"
#include "runnel/tensor/runtime_types.h"

namespace runnel::internal {
namespace {

using Kind = FlatNode::Kind;

constexpr int64_t kMaxValuesShown = 4;
constexpr size_t kMaxSinksShown = 16;
// Each pass widens the shapes of the loop variables that the one before saw change.
constexpr int kMaxPasses = 8;
// These bound what a few bytes of a file can cost. Each node of a function repeats its caller's
// name, and an attr gives the length of a list of outputs.
constexpr size_t kMaxCallerNameBytes = 1024;
constexpr int64_t kMaxOutputsInferred = 1024;

// A tensor: the flat node that gives it, and its twin in the graph on which shapes are inferred.
struct Value {
  int node = -1;
  Endpoint twin;
};
using Values = std::vector<Value>;

// What a node of a graph or function has become.
struct Placed {
  int node = -1;  // What a control edge from it starts at.
  Values outputs;
};

// The shapes of loop variables, by their flat nodes, which are the same in every pass.
using LoopPorts = HashMap<int, Port>;

Port PortOf(const Value& value) { return value.twin.node ? PortWithoutValue(value.twin) : Port(); }

[[gnu::noinline]] void WidenToHold(const Values& values, std::vector<Port>& ports) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (i == ports.size()) ports.push_back(PortOf(values[i]));
    Widen(ports[i], PortOf(values[i]));
  }
}

std::string Describe(DataType type, const PartialShape& shape) {
  if (type == DT_INVALID) return "";
  return shape.unknown_rank() || IsHandle(type) ? Text(type) : Text(type, shape);
}

// Sets the kind of a node that takes no data, and what is shown of it.
void Classify(const Node& twin, FlatNode& flat) {
  const std::string& op = twin.type_string();
  if (IsPlaceholder(twin)) {
    flat.kind = Kind::kInput;
  } else if (IsVariableOp(op)) {
    flat.kind = Kind::kVariable;
    flat.value = Describe(twin.attrs()["dtype"].Type(), twin.attrs()["shape"].Shape());
    flat.elements = std::max<int64_t>(twin.attrs()["shape"].Shape().num_elements(), 0);
  } else if (twin.IsConstant()) {
    const Tensor& tensor = twin.attrs()["value"].TensorValue();
    flat.kind = Kind::kConstant;
    flat.elements = tensor.NumElements();
    flat.value = flat.elements <= kMaxValuesShown ? tensor.DebugString()
                                                  : Describe(tensor.dtype(), tensor.shape());
  }
}

// A function ends in an Identity for each result, which says nothing.
Endpoint SkipResultIdentity(const Endpoint& result) {
  const Node& node = *result.node;
  return node.type_string() == "Identity" && node.num_inputs() == 1 ? node.input(0) : result;
}

class Flattener {
 public:
  Flattener(const Graph& graph, LoopPorts& loop_ports)
      : graph_(graph), twins_(graph), budget_(graph), loop_ports_(loop_ports) {}

  // Adds what `fetches` and `targets` need, and an output for each of the first `labels`.
  FlatGraph Run(const Endpoints& fetches, const std::vector<Node*>& targets,
                const std::vector<std::string>& labels) {
    const Body body = AddNodes(graph_, "", {}, {}, fetches, targets);
    for (size_t i = 0; i < labels.size(); ++i) {
      Connect(body.results[i], Add({.name = labels[i], .kind = Kind::kOutput}));
    }
    return std::move(flat_);
  }

  bool has_widened() const { return has_widened_; }

 private:
  struct Body {
    Values results;
    std::vector<int> effects;
  };

  int Add(FlatNode node) {
    flat_.push_back(std::move(node));
    return static_cast<int>(flat_.size()) - 1;
  }

  [[gnu::noinline]] int AddOp(const std::string& name, absl::string_view suffix,
                              absl::string_view op, Kind kind = FlatNode().kind) {
    return Add({.name = Text(name, suffix), .op = std::string(op), .kind = kind});
  }

  [[gnu::noinline]] void Connect(const Value& value, int reader,
                                 FlatEdge::Kind kind = FlatEdge::Kind::kData) {
    if (value.node < 0) return;
    const Port port = PortOf(value);
    flat_[reader].inputs.push_back(
        {value.node, kind, value.twin.index, Describe(port.type, port.shape)});
  }

  void Wait(const std::vector<int>& sources, int reader) {
    for (const int source : sources) {
      if (source >= 0) flat_[reader].inputs.push_back({source, FlatEdge::Kind::kControl});
    }
  }

  static Placed WithTwin(int node, Node* twin) {
    Placed placed{node};
    for (int i = 0; i < twin->num_outputs(); ++i) placed.outputs.push_back({node, {twin, i}});
    return placed;
  }

  // Gives a flat node outputs of which only `ports` is known.
  Placed WithPorts(int node, const std::vector<Port>& ports) {
    return WithTwin(node, twins_.AddStandIn(ports));
  }

  Body AddNodes(const Graph& graph, const std::string& prefix, const Endpoints& arguments,
                const Values& bound, const Endpoints& fetches, const std::vector<Node*>& targets) {
    std::vector<Placed> placed(graph.num_nodes());
    for (size_t i = 0; i < arguments.size(); ++i) {
      placed[arguments[i].node->id()].outputs = {bound[i]};
    }
    const auto is_placed = [&](const Node* node) {
      return placed[node->id()].node >= 0 || !placed[node->id()].outputs.empty();
    };
    const auto value_of = [&](const Endpoint& output) {
      const Placed& source = placed[output.node->id()];
      const bool exists = output.index >= 0 && output.index < std::ssize(source.outputs);
      return exists ? source.outputs[output.index] : Value{source.node, {nullptr, output.index}};
    };

    std::vector<std::pair<Endpoint, int>> late;  // Inputs that close a cycle, with their readers.
    // A graph with a cycle that is no loop is drawn whole, in its own order.
    for (Node* node : NeededNodes(graph, arguments, fetches, targets).value_or(graph.nodes())) {
      if (is_placed(node)) continue;
      Values inputs;
      std::vector<int> waits;
      Endpoints missing;
      for (const Endpoint& input : node->inputs()) {
        inputs.push_back(value_of(input));
        if (!is_placed(input.node)) missing.push_back(input);
      }
      for (Node* input : node->control_inputs()) {
        waits.push_back(placed[input->id()].node);
        if (!is_placed(input)) missing.push_back({input, -1});
      }
      const std::string name = prefix + node->name();
      std::optional<Placed> expanded;
      if (missing.empty()) expanded = Expand(*node, name, inputs, waits);
      placed[node->id()] = expanded ? *std::move(expanded) : AddPlain(*node, name, inputs, waits);
      for (const Endpoint& input : missing) late.emplace_back(input, placed[node->id()].node);
    }
    for (const auto& [input, reader] : late) {
      input.index < 0 ? Wait({value_of(input).node}, reader) : CloseLoop(value_of(input), reader);
    }

    Body body;
    for (const Endpoint& fetch : fetches) body.results.push_back(value_of(fetch));
    for (const Node* target : targets) body.effects.push_back(placed[target->id()].node);
    return body;
  }

  [[gnu::noinline]] Placed AddPlain(const Node& node, const std::string& name, const Values& inputs,
                                    const std::vector<int>& waits) {
    const int index = Add({.name = name, .op = node.type_string()});
    for (const Value& input : inputs) Connect(input, index);
    Wait(waits, index);
    if (!node.status().ok()) flat_[index].fault = "broken";
    if (HasUnknownOp(node)) flat_[index].fault = "unsupported";

    if (RoleOf(node) == Role::kMerge && std::ranges::count(inputs, -1, &Value::node) > 0) {
      const auto first = std::ranges::max_element(inputs, {}, &Value::node);
      return WithPorts(index, {LoopPort(index, *first), {DT_INT32, {}, PartialShape::Scalar()}});
    }
    // These hand on a shape, which the loop's Merge widens if it must.
    if (const Role role = RoleOf(node);
        !inputs.empty() && (role == Role::kEnter || role == Role::kSwitch ||
                            role == Role::kNextIteration || role == Role::kExit)) {
      return WithPorts(index, std::vector(node.num_outputs(), PortOf(inputs[0])));
    }
    // A constant that repeats one value may have any size, so it is not expanded.
    const AttrValue* stored = node.IsConstant() ? node.attrs()["value"].stored() : nullptr;
    if (stored && stored->has_tensor()) {
      const Port port = {.type = node.output_type(0),
                         .shape = PartialShape(stored->tensor().tensor_shape())};
      flat_[index].kind = Kind::kConstant;
      flat_[index].elements = port.shape.num_elements();
      flat_[index].value = Describe(port.type, port.shape);
      return WithPorts(index, {port});
    }
    if (!CanInfer(node)) return WithTwin(index, twins_.AddStandIn(node));
    Endpoints sources;
    for (const Value& input : inputs) sources.push_back(input.twin);
    const TwinGraph::Twin twin = twins_.Add(node, sources);
    if (twin.is_inferred) Classify(*twin.node, flat_[index]);
    return WithTwin(index, twin.node);
  }

  static bool CanInfer(const Node& node) {
    const auto is_vast = [&](const ArgSchema& arg) {
      return ArgLength(arg, node.attrs()) > kMaxOutputsInferred;
    };
    // The schema of a call by name lives no longer than the function that holds the call.
    return RoleOf(node) != Role::kCallByName &&
           std::ranges::none_of(node.schema().outputs, is_vast);
  }

  Port LoopPort(int variable, const Value& first) {
    const auto [entry, is_new] = loop_ports_.emplace(variable, PortOf(first));
    if (!is_new) Widen(entry->second, PortOf(first));
    return entry->second;
  }

  [[gnu::noinline]] void CloseLoop(const Value& next, int variable) {
    Connect(next, variable, FlatEdge::Kind::kBack);
    const auto entry = loop_ports_.find(variable);
    if (entry != loop_ports_.end()) has_widened_ |= Widen(entry->second, PortOf(next));
  }

  // Nothing if the node calls no function, or one that cannot be drawn.
  std::optional<Placed> Expand(const Node& node, const std::string& name, const Values& inputs,
                               const std::vector<int>& waits) {
    if (!RunsFunctions(node) || !node.status().ok() || nesting_ >= kMaxNesting ||
        name.size() > kMaxCallerNameBytes) {
      return std::nullopt;
    }
    const auto functions = ImportFunctionsOf(graph_, node, nesting_ == 0 ? &budget_ : nullptr);
    const auto fits = [&](const FunctionBody& function) {
      return NumSelectors(node) + function.arguments.size() == inputs.size();
    };
    if (!functions.ok() || !std::ranges::all_of(*functions, fits)) return std::nullopt;
    const FunctionBody& first = functions->front();
    const bool is_loop = RoleOf(node) == Role::kWhile;
    if (is_loop && first.results.size() != inputs.size()) return std::nullopt;
    if (!is_loop && NumSelectors(node) == 0) return AddCall(name, first, inputs, waits);

    Placed placed = is_loop ? AddLoop(node, name, functions->back(), first, inputs)
                            : AddBranches(node, name, *functions, inputs);
    Wait(waits, placed.node);
    return placed;
  }

  Body AddFunction(const std::string& prefix, const FunctionBody& function, const Values& inputs) {
    Endpoints results;
    for (const Endpoint& result : function.results) results.push_back(SkipResultIdentity(result));
    ++nesting_;
    Body body =
        AddNodes(*function.graph, prefix, function.arguments, inputs, results, function.effects);
    --nesting_;
    return body;
  }

  [[gnu::noinline]] Placed AddCall(const std::string& name, const FunctionBody& function,
                                   const Values& inputs, const std::vector<int>& waits) {
    const int start = waits.empty() ? -1 : AddOp(name, "/start", "NoOp");
    if (start >= 0) Wait(waits, start);
    Body body = AddFunction(name + "/", function, inputs);
    for (const int effect : body.effects) {
      if (effect >= 0) Wait({start}, effect);
    }
    const int end = AddOp(name, "/end", "NoOp", Kind::kJunction);
    Wait(body.effects, end);
    return {end, std::move(body.results)};
  }

  // The node itself comes last, and takes the selector and the results of every branch.
  Placed AddBranches(const Node& node, const std::string& name,
                     const std::vector<FunctionBody>& branches, const Values& inputs) {
    const Values arguments(inputs.begin() + 1, inputs.end());
    Values sources = {inputs[0]};
    std::vector<Port> ports;
    for (size_t i = 0; i < branches.size(); ++i) {
      const std::string part = RoleOf(node) == Role::kCase ? Text("/branch", i, "/")
                               : i == 0                    ? "/then/"
                                                           : "/else/";
      const Values results = AddFunction(name + part, branches[i], arguments).results;
      WidenToHold(results, ports);
      sources.insert(sources.end(), results.begin(), results.end());
    }
    const int index = AddOp(name, "", node.type_string());
    for (const Value& source : sources) Connect(source, index);
    return WithPorts(index, ports);
  }

  [[gnu::noinline]] Value AddLoopVariable(const std::string& loop, const Node& argument,
                                          const Value& first) {
    const int variable = AddOp(loop, "/" + argument.name(), "loop variable");
    Connect(first, variable);
    return WithPorts(variable, {LoopPort(variable, first)}).outputs[0];
  }

  // Each input that the body changes gets a node. The node itself takes the condition.
  [[gnu::noinline]] Placed AddLoop(const Node& node, const std::string& name,
                                   const FunctionBody& condition, const FunctionBody& body,
                                   Values state) {
    std::vector<size_t> carried;
    for (size_t i = 0; i < state.size(); ++i) {
      if (SkipResultIdentity(body.results[i]) == body.arguments[i]) continue;
      carried.push_back(i);
      state[i] = AddLoopVariable(name, *body.arguments[i].node, state[i]);
    }
    const Values verdicts = AddFunction(name + "/cond/", condition, state).results;
    const int index = AddOp(name, "", node.type_string());
    for (const Value& verdict : verdicts) Connect(verdict, index);
    const Values next = AddFunction(name + "/body/", body, state).results;
    for (const size_t i : carried) CloseLoop(next[i], state[i].node);
    return {index, std::move(state)};
  }

  const Graph& graph_;
  TwinGraph twins_;
  InliningBudget budget_;
  LoopPorts& loop_ports_;
  FlatGraph flat_;
  int nesting_ = 0;
  bool has_widened_ = false;
};

}  // namespace

absl::StatusOr<FlatGraph> Flatten(const Graph& graph, const DrawOptions& options) {
  const auto label = [&](const std::string& name) {
    const auto found = options.labels.find(name);
    return found == options.labels.end() ? name : found->second;
  };
  const bool is_whole = options.fetches.empty();
  Endpoints fetches;
  std::vector<std::string> labels;
  for (const std::string& name : is_whole ? FindSinks(graph) : options.fetches) {
    const absl::StatusOr<Endpoint> fetch = FindTensor(graph, name);
    if (!fetch.ok() && is_whole) continue;  // A broken file may call a node "^a" or "a:1".
    RUNNEL_RETURN_IF_ERROR(fetch.status());
    fetches.push_back(*fetch);
    labels.push_back(label(name));
  }
  if (is_whole && labels.size() > kMaxSinksShown) labels.clear();

  LoopPorts loop_ports;
  for (int pass = 1;; ++pass) {
    Flattener flattener(graph, loop_ports);
    FlatGraph flat =
        flattener.Run(fetches, is_whole ? graph.nodes() : std::vector<Node*>(), labels);
    if (!flattener.has_widened()) {
      for (FlatNode& node : flat) {
        if (node.kind == Kind::kInput) node.name = label(node.name);
      }
      return flat;
    }
    if (pass < kMaxPasses) continue;
    for (auto& [variable, port] : loop_ports) WidenFully(port);
  }
}

}  // namespace runnel::internal
