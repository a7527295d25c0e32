// The ops that run functions. A call is inlined; If, Case and While become regions.

#include <algorithm>
#include <functional>

#include "absl/strings/str_join.h"
#include "runnel/graph/function_body.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/role.h"

namespace runnel::internal {
namespace {

std::string TypeList(const DataTypeVector& types) {
  const auto append = [](std::string* text, DataType type) { AppendText(*text, type); };
  return Text("(", absl::StrJoin(types, ", ", append), ")");
}

// What comes before the names of a function's nodes. Each node has its own copy, so the middle of a
// long one gives way to its hash.
std::string NamePrefix(const Node& caller, absl::string_view part) {
  constexpr size_t kEnd = 240;
  std::string prefix = Text(caller.name(), "/", part);
  if (prefix.size() <= 512) return prefix;
  return Text(prefix.substr(0, kEnd), "...", std::hash<std::string>()(prefix), "...",
              prefix.substr(prefix.size() - kEnd));
}

class FunctionLowerer {
 public:
  FunctionLowerer(Lowering& lowering, Subgraph& subgraph)
      : lowering_(lowering),
        subgraph_(subgraph),
        sketch_(subgraph),
        is_after_effect_(FindNodesAfterEffects(subgraph)) {}

  absl::Status Run() {
    for (Node* node : std::vector(subgraph_.graph->nodes())) RUNNEL_RETURN_IF_ERROR(Lower(*node));
    return sketch_.Tidy();
  }

 private:
  absl::Status Lower(Node& node) {
    switch (RoleOf(node)) {
      case Role::kIf:
        return AddBranches(node, Region::Kind::kIf,
                           {Function(node, "then_branch"), Function(node, "else_branch")});
      case Role::kCase:
        return AddBranches(node, Region::Kind::kCase, FunctionsIn(node.attrs()["branches"]));
      case Role::kWhile:
        return AddWhile(node);
      case Role::kCall:
        return Inline(node, Body(node, *Function(node, "f"), "", node.inputs()));
      case Role::kCallByName:
        return Inline(node, Body(node, node.type_string(), node.attrs(), "", node.inputs()));
      default:
        return absl::OkStatus();
    }
  }

  static const NameAttrList* Function(const Node& node, absl::string_view attr) {
    return FunctionsIn(node.attrs()[attr]).at(0);
  }

  absl::StatusOr<FunctionBody> Import(const Node& caller, const std::string& name, AttrMap bindings,
                                      absl::Span<const Endpoint> arguments) {
    if (lowering_.calls == 0) RUNNEL_RETURN_IF_ERROR(lowering_.budget.Spend(name));
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody function,
                            ImportFunction(lowering_.graph, caller, name, std::move(bindings)));
    if (TypesOf(function.arguments) != TypesOf(arguments)) {
      return InvalidArgument("function \"", name, "\" takes ",
                             TypeList(TypesOf(function.arguments)), ", got ",
                             TypeList(TypesOf(arguments)));
    }
    return function;
  }

  // The function, lowered. Its nodes are named "caller/part/node".
  absl::StatusOr<Subgraph> Body(const Node& caller, const std::string& name, AttrMap bindings,
                                absl::string_view part, absl::Span<const Endpoint> arguments) {
    const absl::StatusOr<FunctionBody> function =
        Import(caller, name, std::move(bindings), arguments);
    RUNNEL_RETURN_IF_ERROR(AtNode(function.status(), caller.spec()));
    Copier copier(*function->graph, Unfed::kTakesDefault);
    std::vector<Feed> feeds;
    for (const Endpoint& argument : function->arguments) {
      feeds.push_back({argument, argument.type()});
    }
    RUNNEL_RETURN_IF_ERROR(copier.AddFeeds(feeds));
    // Unlike a feed of a run, an argument may have to be waited for.
    for (const Endpoint& argument : function->arguments) {
      copier.Record(*argument.node, copier.Translate(argument).node);
    }
    RUNNEL_ASSIGN_OR_RETURN(
        const std::vector<Node*> needed,
        NeededNodes(*function->graph, function->arguments, function->results, function->effects));
    RUNNEL_ASSIGN_OR_RETURN(Subgraph body,
                            CopyWithHandles(copier, needed, function->results, function->effects,
                                            NamePrefix(caller, part)));
    for (const Node* node : body.graph->nodes()) {
      RUNNEL_RETURN_IF_ERROR(lowering_.budget.SpendParts(PartsOf(*node)));
    }
    ++lowering_.calls;
    RUNNEL_RETURN_IF_ERROR(lowering_.LowerSketch(body));
    --lowering_.calls;
    return body;
  }

  absl::StatusOr<Subgraph> Body(const Node& caller, const NameAttrList& function,
                                absl::string_view part, absl::Span<const Endpoint> arguments) {
    absl::StatusOr<AttrMap> bindings = BindingsOf(function);
    RUNNEL_RETURN_IF_ERROR(AtNode(bindings.status(), caller.spec()));
    return Body(caller, function.name(), *std::move(bindings), part, arguments);
  }

  static absl::Status CheckResults(const Node& node, const Subgraph& body) {
    const DataTypeVector types = TypesOf(body.results->inputs());
    if (types == OutputTypes(node)) return absl::OkStatus();
    return AtNode(InvalidArgument("its function gives ", TypeList(types), ", but must give ",
                                  TypeList(OutputTypes(node))),
                  node.spec());
  }

  absl::Status AddBranches(Node& node, Region::Kind kind,
                           const std::vector<const NameAttrList*>& functions) {
    Region region{.kind = kind, .declared_shapes = node.attrs()["output_shapes"].Shapes()};
    for (size_t i = 0; i < functions.size(); ++i) {
      const std::string part = kind == Region::Kind::kCase ? Text("branch", i, "/")
                               : i == 0                    ? "then/"
                                                           : "else/";
      RUNNEL_ASSIGN_OR_RETURN(Subgraph body, Body(node, *functions[i], part,
                                                  absl::MakeConstSpan(node.inputs()).subspan(1)));
      RUNNEL_RETURN_IF_ERROR(CheckResults(node, body));
      region.bodies.push_back(std::make_shared<Subgraph>(std::move(body)));
    }
    NodeSpec& spec = GraphEditor::spec(node);
    spec.attrs = {};
    SetRegion(std::move(region), spec);
    return absl::OkStatus();
  }

  absl::Status AddWhile(Node& node) {
    RUNNEL_ASSIGN_OR_RETURN(Subgraph condition,
                            Body(node, *Function(node, "cond"), "cond/", node.inputs()));
    if (const int count = condition.results->num_inputs(); count != 1) {
      return AtNode(InvalidArgument("cond must give 1 value, got ", count), node.spec());
    }
    RUNNEL_ASSIGN_OR_RETURN(Subgraph body,
                            Body(node, *Function(node, "body"), "body/", node.inputs()));
    RUNNEL_RETURN_IF_ERROR(CheckResults(node, body));
    Endpoints outputs;
    sketch_.Redirect(&node, AddLoop(sketch_, node.spec(), node.inputs(), std::move(condition),
                                    std::move(body), outputs));
    for (int i = 0; i < node.num_outputs(); ++i) sketch_.Redirect({&node, i}, outputs[i]);
    return absl::OkStatus();
  }

  // The arguments and the stateful nodes wait for the call's control inputs. Its results wait for
  // those, its effects, and the effects that its arguments follow. Constants stay free, so that
  // they can be folded.
  absl::Status Inline(Node& call, const absl::StatusOr<Subgraph>& body) {
    RUNNEL_RETURN_IF_ERROR(body.status());
    RUNNEL_RETURN_IF_ERROR(CheckResults(call, *body));
    std::vector<Node*> before = call.control_inputs();
    if (before.size() > 1) before = {sketch_.AddNoOp(call.spec(), before)};
    std::vector<Node*> copies;
    for (const Endpoint& argument : call.inputs()) {
      copies.push_back(sketch_.AddIdentity(call.spec(), argument, before).node);
    }
    Endpoints results;
    std::vector<Node*> effects;
    // By a control edge from the call. What waits for it may write the variables that it reads.
    std::vector<Node*> awaited;
    for (const Node* node : absl::MakeConstSpan(body->graph->nodes()).subspan(copies.size())) {
      NodeSpec spec = node->spec();
      for (Endpoint& input : spec.inputs) input.node = copies[input.node->id()];
      for (Node*& input : spec.control_inputs) input = copies[input->id()];
      if (spec.schema->traits.stateful) {
        spec.control_inputs.insert(spec.control_inputs.end(), before.begin(), before.end());
      }
      if (node == body->results) {
        results = std::move(spec.inputs);
        effects = std::move(spec.control_inputs);
      } else {
        copies.push_back(sketch_.Add(std::move(spec), OutputTypes(*node)));
        if (UsesState(*node)) awaited.push_back(copies.back());
      }
    }
    std::vector<bool> is_read(call.num_inputs());
    MarkReadFeeds(*body, is_read);
    effects.insert(effects.end(), before.begin(), before.end());
    for (int i = 0; i < call.num_inputs(); ++i) {
      if (!is_after_effect_[call.input(i).node->id()]) continue;
      (is_read[i] && call.num_outputs() == 1 ? awaited : effects).push_back(copies[i]);
    }
    Node* done = sketch_.AddNoOp(call.spec(), std::move(effects));
    awaited.push_back(done);
    sketch_.Redirect(&call, sketch_.AddNoOp(call.spec(), std::move(awaited)));
    for (int i = 0; i < call.num_outputs(); ++i) {
      sketch_.Redirect({&call, i}, sketch_.AddIdentity(call.spec(), results[i], {done}));
    }
    return absl::OkStatus();
  }

  Lowering& lowering_;
  Subgraph& subgraph_;
  Sketch sketch_;
  const std::vector<bool> is_after_effect_;
};

}  // namespace

absl::Status LowerFunctions(Lowering& lowering, Subgraph& sketch) {
  const auto is_plain = [](const Node* node) { return RoleOf(*node) == Role::kNone; };
  if (std::ranges::all_of(sketch.graph->nodes(), is_plain)) return absl::OkStatus();
  return FunctionLowerer(lowering, sketch).Run();
}

}  // namespace runnel::internal
