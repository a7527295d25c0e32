// The ops that run functions. A call is inlined; If, Case and While become regions.

#include <algorithm>
#include <functional>
#include <memory>

#include "absl/strings/str_join.h"
#include "runnel/graph/functions/function_body.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/graph/lowering/lowering.h"
#include "runnel/graph/lowering/role.h"

namespace runnel::internal {
namespace {

std::string TypeList(const DataTypeVector& types) {
  const auto append = [](std::string* text, DataType type) { AppendName(*text, type); };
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
  [[gnu::noinline]] FunctionLowerer(Lowering& lowering, Subgraph& subgraph)
      : lowering_(lowering),
        subgraph_(subgraph),
        editor_(subgraph),
        is_after_effect_(FindNodesAfterEffects(subgraph)) {}

  absl::Status Run() {
    for (Node* node : std::vector(subgraph_.graph->nodes())) {
      const std::vector<const NameAttrList*> functions = FunctionsOf(*node);
      if (functions.empty()) continue;
      bodies_.clear();
      for (const NameAttrList* function : functions) {
        RUNNEL_RETURN_IF_ERROR(AddBody(*node, function));
        ++lowering_.calls;
        RUNNEL_RETURN_IF_ERROR(lowering_.LowerSketch(bodies_.back()));
        --lowering_.calls;
        RUNNEL_RETURN_IF_ERROR(CheckLastBody(*node));
      }
      Replace(*node);
    }
    return editor_.Tidy();
  }

 private:
  // In the order of a region's bodies. Null stands for the function that a node names as its op.
  [[gnu::noinline]] static std::vector<const NameAttrList*> FunctionsOf(const Node& node) {
    const auto named = [&](absl::string_view attr) {
      return FunctionsIn(node.attrs()[attr]).at(0);
    };
    switch (RoleOf(node)) {
      case Role::kIf:
        return {named("then_branch"), named("else_branch")};
      case Role::kCase:
        return FunctionsIn(node.attrs()["branches"]);
      case Role::kWhile:
        return {named("cond"), named("body")};
      case Role::kCall:
        return {named("f")};
      case Role::kCallByName:
        return {nullptr};
      default:
        return {};
    }
  }

  static std::string PartName(Role role, size_t body) {
    if (role == Role::kCase) return Text("branch", body, "/");
    if (role == Role::kIf) return body == 0 ? "then/" : "else/";
    if (role == Role::kWhile) return body == 0 ? "cond/" : "body/";
    return "";
  }

  [[gnu::noinline]] void Replace(Node& node) {
    const Role role = RoleOf(node);
    if (role == Role::kWhile) return AddWhile(node);
    if (role != Role::kIf && role != Role::kCase) return Inline(node, bodies_[0]);
    Region region{.kind = role == Role::kIf ? Region::Kind::kIf : Region::Kind::kCase,
                  .declared_shapes = node.attrs()["output_shapes"].Shapes()};
    GraphEditor::spec(node).attrs = {};
    SetRegion(std::move(region), std::move(bodies_), GraphEditor::spec(node));
  }

  absl::StatusOr<FunctionBody> Import(const Node& caller, const NameAttrList* named) {
    const std::string& name = named ? named->name() : caller.type_string();
    RUNNEL_ASSIGN_OR_RETURN(AttrMap bindings, named ? BindingsOf(*named) : caller.attrs());
    if (lowering_.calls == 0) RUNNEL_RETURN_IF_ERROR(lowering_.budget.Spend(name));
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody function,
                            ImportFunction(lowering_.graph, caller, name, std::move(bindings)));
    const bool has_selector = RoleOf(caller) == Role::kIf || RoleOf(caller) == Role::kCase;
    const DataTypeVector given =
        TypesOf(absl::MakeConstSpan(caller.inputs()).subspan(has_selector));
    if (TypesOf(function.arguments) == given) return function;
    return InvalidArgument("function \"", name, "\" takes ", TypeList(TypesOf(function.arguments)),
                           ", got ", TypeList(given));
  }

  // Appends a sketch of the function to `bodies_`. Its nodes are named "caller/part/node".
  [[gnu::noinline]] absl::Status AddBody(const Node& caller, const NameAttrList* named) {
    absl::StatusOr<FunctionBody> function = Import(caller, named);
    RUNNEL_RETURN_IF_ERROR(AtNode(function.status(), SpecOf(caller)));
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
    RUNNEL_ASSIGN_OR_RETURN(
        Subgraph body,
        CopyWithHandles(copier, needed, function->results, function->effects,
                        NamePrefix(caller, PartName(RoleOf(caller), bodies_.size()))));
    for (const Node* node : body.graph->nodes()) {
      RUNNEL_RETURN_IF_ERROR(lowering_.budget.SpendParts(PartsOf(*node)));
    }
    // The schemas of its calls by name must last until those are lowered.
    imported_ = std::move(function->graph);
    bodies_.push_back(std::move(body));
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status CheckLastBody(const Node& node) const {
    const DataTypeVector types = TypesOf(bodies_.back().results->inputs());
    if (RoleOf(node) == Role::kWhile && bodies_.size() == 1) {
      if (types.size() == 1) return absl::OkStatus();
      return AtNode(InvalidArgument("cond must give 1 value, got ", types.size()), SpecOf(node));
    }
    if (types == OutputTypes(node)) return absl::OkStatus();
    return AtNode(InvalidArgument("its function gives ", TypeList(types), ", but must give ",
                                  TypeList(OutputTypes(node))),
                  SpecOf(node));
  }

  void AddWhile(Node& node) {
    Endpoints outputs;
    editor_.Redirect(&node, AddLoop(editor_, SpecOf(node), node.inputs(), std::move(bodies_[0]),
                                    std::move(bodies_[1]), outputs));
    for (int i = 0; i < node.num_outputs(); ++i) editor_.Redirect({&node, i}, outputs[i]);
  }

  // The arguments and the stateful nodes wait for the call's control inputs. Its results wait for
  // those, its effects, and the effects that its arguments follow. Constants stay free, so that
  // they can be folded.
  void Inline(Node& call, const Subgraph& body) {
    std::vector<Node*> before = call.control_inputs();
    if (before.size() > 1) before = {editor_.AddNoOp(SpecOf(call), before)};
    std::vector<Node*> copies;
    for (const Endpoint& argument : call.inputs()) {
      copies.push_back(editor_.AddIdentity(SpecOf(call), argument, before).node);
    }
    Endpoints results;
    std::vector<Node*> effects;
    // By a control edge from the call. What waits for it may write the variables that it reads.
    std::vector<Node*> awaited;
    for (const Node* node : absl::MakeConstSpan(body.graph->nodes()).subspan(copies.size())) {
      NodeSpec spec = SpecOf(*node);
      for (Endpoint& input : spec.inputs) input.node = copies[input.node->id()];
      for (Node*& input : spec.control_inputs) input = copies[input->id()];
      if (spec.schema->traits.stateful) {
        spec.control_inputs.insert(spec.control_inputs.end(), before.begin(), before.end());
      }
      if (node == body.results) {
        results = std::move(spec.inputs);
        effects = std::move(spec.control_inputs);
      } else {
        copies.push_back(editor_.Add(std::move(spec), OutputTypes(*node)));
        if (UsesState(*node)) awaited.push_back(copies.back());
      }
    }
    std::vector<bool> is_read(call.num_inputs());
    MarkReadFeeds(body, is_read);
    effects.insert(effects.end(), before.begin(), before.end());
    for (int i = 0; i < call.num_inputs(); ++i) {
      if (!is_after_effect_[call.input(i).node->id()]) continue;
      (is_read[i] && call.num_outputs() == 1 ? awaited : effects).push_back(copies[i]);
    }
    Node* done = editor_.AddNoOp(SpecOf(call), std::move(effects));
    awaited.push_back(done);
    editor_.Redirect(&call, editor_.AddNoOp(SpecOf(call), std::move(awaited)));
    for (int i = 0; i < call.num_outputs(); ++i) {
      editor_.Redirect({&call, i}, editor_.AddIdentity(SpecOf(call), results[i], {done}));
    }
  }

  Lowering& lowering_;
  Subgraph& subgraph_;
  SketchEditor editor_;
  const std::vector<bool> is_after_effect_;
  // Of the node at hand.
  std::unique_ptr<Graph> imported_;
  std::vector<Subgraph> bodies_;
};

}  // namespace

absl::Status LowerFunctions(Lowering& lowering, Subgraph& sketch) {
  const auto is_plain = [](const Node* node) { return RoleOf(*node) == Role::kNone; };
  if (std::ranges::all_of(sketch.graph->nodes(), is_plain)) return absl::OkStatus();
  return std::make_unique<FunctionLowerer>(lowering, sketch)->Run();
}

}  // namespace runnel::internal
