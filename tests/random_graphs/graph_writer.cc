#include "runnel/tests/random_graphs/graph_writer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "runnel/graph/functions/function_export.h"
#include "runnel/graph/graph_editor.h"
#include "runnel/proto/graph.pb.h"

namespace runnel::test {
namespace {

using internal::FunctionAttr;
using internal::Text;
using Nodes = std::vector<Node*>;

enum class StateUse { kNone, kReads, kEffects };

StateUse StateUseOf(const Statement& statement) {
  if (statement.action == Action::kOp) return StateUse::kNone;
  if (statement.action == Action::kRead) return StateUse::kReads;
  StateUse use = statement.blocks.empty() ? StateUse::kEffects : StateUse::kNone;
  for (const Block& block : statement.blocks) {
    for (const Statement& inner : block.statements) use = std::max(use, StateUseOf(inner));
  }
  return use;
}

// The values and variables that the blocks of `statement` take from outside.
std::set<int> Captures(const Statement& statement) {
  std::set<int> used;
  std::vector<int> own;
  for (const Block& block : statement.blocks) {
    used.insert(block.results.begin(), block.results.end());
    own.insert(own.end(), block.parameters.begin(), block.parameters.end());
    for (const Statement& inner : block.statements) {
      used.insert(inner.inputs.begin(), inner.inputs.end());
      used.merge(Captures(inner));
      own.insert(own.end(), inner.outputs.begin(), inner.outputs.end());
    }
  }
  for (const int id : own) used.erase(id);
  return used;
}

// Where the nodes of one block go: a graph, a function, or a branch or frame within one.
struct Context {
  // As in TensorFlow, a node with no input from this context waits for the pivot.
  Endpoint Add(absl::string_view op, const Endpoints& inputs, AttrMap attrs = {},
               Nodes waits = {}) {
    const auto is_own = [&](const Endpoint& input) { return own.contains(input.node); };
    if (pivot && std::ranges::none_of(inputs, is_own)) waits.push_back(pivot);
    return Own(graph.Add(op, inputs, std::move(attrs), std::move(waits)));
  }

  Endpoint Own(const Endpoint& value) {
    own.insert(value.node);
    return value;
  }

  Endpoint Token(Nodes waits) {
    const Endpoint zero = Add("Const", {}, {{"dtype", DT_INT32}, {"value", Tensor(0)}});
    return Add("Identity", {zero}, {}, std::move(waits));
  }

  Endpoint Find(int id) {
    if (!values.contains(id)) values[id] = bring_in(id);
    return values[id];
  }

  Endpoints Find(const std::vector<int>& ids) {
    Endpoints found;
    for (const int id : ids) found.push_back(Find(id));
    return found;
  }

  void Name(const std::vector<int>& ids, const Endpoints& endpoints) {
    for (size_t i = 0; i < ids.size(); ++i) values[ids[i]] = endpoints[i];
  }

  // What a node with that use of state must wait for.
  Nodes Waits(StateUse use) const {
    Nodes waits = use == StateUse::kEffects ? reads : Nodes();
    if (effect && use != StateUse::kNone) waits.push_back(effect);
    return waits;
  }

  void Note(StateUse use, Node* node) {
    if (use == StateUse::kReads) reads.push_back(node);
    if (use != StateUse::kEffects) return;
    effect = node;
    reads.clear();
  }

  TestGraph& graph;
  Node* pivot = nullptr;
  Node* effect = pivot;
  std::function<Endpoint(int)> bring_in;  // A value from the context around this one.
  Nodes reads;                            // Since the effect.
  std::map<int, Endpoint> values;
  std::set<const Node*> own;
};

Endpoints OutputsOf(Node* node) {
  Endpoints outputs;
  for (int i = 0; i < node->num_outputs(); ++i) outputs.push_back({node, i});
  return outputs;
}

DataTypeVector TypesOf(const Endpoints& values) {
  DataTypeVector types;
  for (const Endpoint& value : values) types.push_back(value.type());
  return types;
}

class Writer {
 public:
  explicit Writer(const Script& script) : script_(script) {}

  ScriptGraph Run() && {
    Context context{out_.graph};
    for (const Script::Input& feed : script_.feeds) {
      const PartialShape shape = ShapeOf(feed.sort, script_.rows, script_.width);
      const DataType type = TypeOf(feed.sort);
      out_.feeds.push_back(
          shape.IsFullyDefined()
              ? out_.graph.Feed(Tensor(type, TensorShape(shape)))
              : context.Add("Placeholder", {}, {{"dtype", type}, {"shape", shape}}));
      context.values[feed.id] = out_.feeds.back();
    }
    for (const Script::Input& variable : script_.variables) AddVariable(context, variable);
    out_.fetches = Write(context, script_.main);
    out_.done = context.Token(context.Waits(StateUse::kEffects));
    return std::move(out_);
  }

 private:
  void AddVariable(Context& context, const Script::Input& variable) {
    variables_[variable.id] = variable;
    const AttrMap attrs = {{"dtype", TypeOf(variable.sort)},
                           {"shape", ShapeOf(variable.sort, -1, script_.width)}};
    context.values[variable.id] =
        context.Add(variable.is_reference ? "VariableV2" : "VarHandleOp", {}, attrs);
    const Endpoint value = context.Add("Placeholder", {}, attrs);
    out_.variables.push_back(
        {Read(context, variable.id, {}), value, Assign(context, variable.id, "Assign", value, {})});
  }

  bool IsReference(int id) const {
    return variables_.contains(id) && variables_.at(id).is_reference;
  }

  Endpoint Read(Context& context, int id, const Nodes& waits) const {
    if (IsReference(id)) return context.Add("Identity", {context.Find(id)}, {}, waits);
    return context.Add("ReadVariableOp", {context.Find(id)},
                       {{"dtype", TypeOf(variables_.at(id).sort)}}, waits);
  }

  Node* Assign(Context& context, int id, std::string op, const Endpoint& value,
               const Nodes& waits) const {
    AttrMap attrs;
    if (variables_.at(id).sort == Sort::kPile) attrs.Set("validate_shape", false);
    if (!IsReference(id)) op += "VariableOp";
    return context.Add(op, {context.Find(id), value}, attrs, waits).node;
  }

  Endpoints Write(Context& context, const Block& block) {
    for (const Statement& statement : block.statements) {
      context.Name(statement.outputs, Write(context, statement));
    }
    return context.Find(block.results);
  }

  Endpoints Write(Context& context, const Statement& statement) {
    const Endpoints inputs = context.Find(statement.inputs);
    const StateUse use = StateUseOf(statement);
    const Nodes waits = context.Waits(use);
    Node* node = nullptr;
    switch (statement.action) {
      case Action::kOp:
      case Action::kAssert:
        node = context.Add(statement.op, inputs, statement.attrs, waits).node;
        break;
      case Action::kRead:
        node = Read(context, statement.inputs[0], waits).node;
        break;
      case Action::kAssign:
      case Action::kAssignAdd:
        node =
            Assign(context, statement.inputs[0],
                   statement.action == Action::kAssign ? "Assign" : "AssignAdd", inputs[1], waits);
        break;
      case Action::kAfter:
        return {context.Add("Identity", inputs, {}, context.Waits(StateUse::kReads))};
      case Action::kAwait:
        context.effect = context.Add("Identity", inputs).node;
        return {};
      default:
        if (statement.uses_switches) {
          return statement.action == Action::kIf ? WriteSwitches(context, statement, inputs[0])
                                                 : WriteFrame(context, statement, inputs);
        }
        node = WriteFunctional(context, statement, inputs);
    }
    context.Note(use, node);
    return OutputsOf(node);
  }

  // A function of the block's parameters and of `captures`. With a `token`, it has one more
  // argument, which its first uses of state wait for.
  struct Signature {
    DataTypeVector arguments;
    std::vector<int> captures;
    bool has_token;
    DataTypeVector results;
  };

  std::string WriteFunction(const Block& block, bool is_loop_body, Signature& signature) {
    TestGraph graph;
    Context context{graph};
    Endpoints arguments;
    Nodes nodes;
    for (const DataType type : signature.arguments) {
      arguments.push_back(context.Add("Placeholder", {}, {{"dtype", type}}));
      nodes.push_back(arguments.back().node);
    }
    const Endpoints passed(arguments.begin() + std::ssize(block.parameters), arguments.end());
    context.Name(block.parameters, arguments);
    context.Name(signature.captures, passed);
    Node* const start = context.effect = signature.has_token ? nodes.back() : nullptr;
    Endpoints results = Write(context, block);
    if (is_loop_body) results.insert(results.end(), passed.begin(), passed.end());
    signature.results = TypesOf(results);
    const std::string name = Text("function", num_names_++);
    const Nodes effects = context.effect == start ? Nodes() : Nodes{context.effect};
    internal::LibraryOf(*out_.graph.graph())
        .Add(internal::ExportFunction(*graph.graph(), name, nodes, results, effects));
    return name;
  }

  Node* WriteFunctional(Context& context, const Statement& statement, Endpoints inputs) {
    const StateUse use = StateUseOf(statement);
    const bool is_loop = statement.action == Action::kLoop;
    const std::set<int> captures = Captures(statement);
    Signature signature{.captures = {captures.begin(), captures.end()},
                        .has_token = use != StateUse::kNone && statement.style % 3 == 0};
    Endpoints arguments = is_loop ? std::exchange(inputs, {}) : Endpoints();
    for (const int id : captures) arguments.push_back(context.Find(id));
    Nodes waits = context.Waits(use);
    if (signature.has_token) arguments.push_back(context.Token(std::exchange(waits, {})));
    signature.arguments = TypesOf(arguments);
    inputs.insert(inputs.end(), arguments.begin(), arguments.end());

    std::vector<std::string> names;
    for (const Block& block : statement.blocks) {
      names.push_back(WriteFunction(block, is_loop && !names.empty(), signature));
    }
    AttrMap attrs;
    if (!is_loop) attrs.Set("Tout", signature.results);
    std::string op = use == StateUse::kNone ? "Stateless" : "";
    if (statement.action == Action::kCall) {
      op = use == StateUse::kNone ? "PartitionedCall" : "StatefulPartitionedCall";
      attrs.Set("f", FunctionAttr(names[0]));
    } else if (statement.action == Action::kCase) {
      op += "Case";
      attrs.Set("branches", internal::FunctionListAttr(names));
    } else {
      op += is_loop ? "While" : "If";
      attrs.Set(is_loop ? "cond" : "then_branch", FunctionAttr(names[0]));
      attrs.Set(is_loop ? "body" : "else_branch", FunctionAttr(names[1]));
    }
    return context.Add(op, inputs, attrs, waits).node;
  }

  Endpoints WriteSwitches(Context& context, const Statement& statement, const Endpoint& flag) {
    const StateUse use = StateUseOf(statement);
    Node* fork = context.Add("Switch", {flag, flag}, {}, context.Waits(use)).node;
    std::vector<Endpoints> ends;
    for (const int side : {1, 0}) {
      Context branch{context.graph, context.graph.Add("Identity", {{fork, side}}).node};
      branch.bring_in = [&](int id) {
        const char* op = IsReference(id) ? "RefSwitch" : "Switch";
        return branch.Own({context.Add(op, {context.Find(id), flag}).node, side});
      };
      ends.push_back(Write(branch, statement.blocks[1 - side]));
      ends.back().push_back(branch.Token(branch.Waits(StateUse::kEffects)));
    }
    Endpoints merges;
    for (size_t i = 0; i < ends[0].size(); ++i) {
      const size_t first = statement.style % 2;
      merges.push_back(
          context.Own(context.graph.Add("Merge", {ends[first][i], ends[1 - first][i]})));
    }
    context.Note(use, merges.back().node);
    return merges;
  }

  // The counter carries the order of effects from one iteration to the next.
  Endpoints WriteFrame(Context& context, const Statement& statement, const Endpoints& inputs) {
    const StateUse use = StateUseOf(statement);
    TestGraph& graph = context.graph;
    const std::string name = Text("frame", num_names_++);
    Endpoints merges;
    for (const Endpoint& input : inputs) {
      const Endpoint enter = context.Add("Enter", {input}, {{"frame_name", name}},
                                         merges.empty() ? context.Waits(use) : Nodes());
      merges.push_back(graph.Add("Merge", {enter, enter}));
    }
    Context condition{graph, merges[0].node};
    condition.bring_in = [&](int id) {
      return context.Add(IsReference(id) ? "RefEnter" : "Enter", {context.Find(id)},
                         {{"frame_name", name}, {"is_constant", true}});
    };
    condition.Name(statement.blocks[0].parameters, merges);
    const Endpoints flag = Write(condition, statement.blocks[0]);
    const Endpoint goes_on =
        condition.Add("LoopCond", flag, {}, condition.Waits(StateUse::kEffects));

    Endpoints exits;
    Endpoints state;
    for (const Endpoint& merge : merges) {
      const Endpoint fork = graph.Add("Switch", {merge, goes_on});
      exits.push_back(context.Own(graph.Add("Exit", {fork})));
      state.push_back(graph.Add("Identity", {{fork.node, 1}}));
    }
    Context body{graph, state[0].node};
    body.bring_in = [&](int id) { return condition.Find(id); };
    for (const Endpoint& value : state) body.Own(value);
    body.Name(statement.blocks[1].parameters, state);
    const Endpoints next = Write(body, statement.blocks[1]);
    for (size_t i = 0; i < next.size(); ++i) {
      internal::GraphEditor::spec(*merges[i].node).inputs[1] = body.Add(
          "NextIteration", {next[i]}, {}, i == 0 ? body.Waits(StateUse::kEffects) : Nodes());
    }
    context.Note(use, exits[0].node);
    return exits;
  }

  const Script& script_;
  ScriptGraph out_;
  std::map<int, Script::Input> variables_;
  int num_names_ = 0;
};

}  // namespace

ScriptGraph WriteGraph(const Script& script) { return Writer(script).Run(); }

std::string Listing(const Graph& graph) {
  std::string text;
  const auto list = [&](const auto& nodes) {
    for (const NodeDef& node : nodes) {
      text += Text("  ", node.name(), "(", absl::StrJoin(node.input(), ", "), ")");
      for (const auto& [name, attr] : node.attr()) {
        if (attr.has_func()) text += Text(" ", name, "=", attr.func().name());
        for (const NameAttrList& function : attr.list().func()) text += " " + function.name();
      }
      text += "\n";
    }
  };
  GraphDef graph_def;
  graph.ToGraphDef(&graph_def);
  list(graph_def.node());
  for (const FunctionDef& function : graph_def.library().function()) {
    text += function.signature().name() + " gives";
    for (const auto& [name, value] : function.ret()) text += Text(" ", name, "=", value);
    for (const auto& [name, node] : function.control_ret()) text += " ^" + node;
    text += "\n";
    list(function.node_def());
  }
  return text;
}

}  // namespace runnel::test
