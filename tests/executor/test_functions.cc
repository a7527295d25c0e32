#include "runnel/tests/executor/test_functions.h"

#include "runnel/graph/functions/function_export.h"
#include "runnel/graph/graph_editor.h"

namespace runnel::test {

using internal::FunctionAttr;

Attribute Define(TestGraph& owner, const std::string& name, const DataTypeVector& types,
                 const Body& body) {
  TestGraph g;
  Endpoints arguments;
  std::vector<Node*> nodes;
  for (const DataType type : types) {
    arguments.push_back(g.Add("Placeholder", {}, {{"dtype", type}}));
    nodes.push_back(arguments.back().node);
  }
  const Endpoints results = body(g, arguments);
  internal::LibraryOf(*owner.graph())
      .Add(internal::ExportFunction(*g.graph(), name, nodes, results, {}));
  return FunctionAttr(name);
}

Endpoint Call(TestGraph& g, const std::string& name, const Endpoint& x) {
  return g.Add("PartitionedCall", {x},
               {{"Tout", DataTypeVector{DT_FLOAT}}, {"f", FunctionAttr(name)}});
}

Body Unary(const char* op) {
  return [op](TestGraph& f, const Endpoints& in) { return Endpoints{f.Add(op, {in[0]})}; };
}

Node* CountedLoop(TestGraph& owner, const std::string& name, TestGraph& g, const Endpoint& count,
                  const Endpoints& state, const Body& step) {
  Endpoints inputs = {g.Const(Tensor(0)), count};
  inputs.insert(inputs.end(), state.begin(), state.end());
  DataTypeVector types;
  for (const Endpoint& input : inputs) types.push_back(input.type());
  const Body condition = [](TestGraph& f, const Endpoints& in) {
    return Endpoints{f.Add("Less", {in[0], in[1]})};
  };
  const Body body = [&](TestGraph& f, const Endpoints& in) {
    Endpoints next = step(f, in);
    next.insert(next.begin(), {f.Add("AddV2", {in[0], f.Const(Tensor(1))}), in[1]});
    return next;
  };
  const AttrMap functions = {{"cond", Define(owner, "cond" + name, types, condition)},
                             {"body", Define(owner, "body" + name, types, body)}};
  return g.Add("While", inputs, functions).node;
}

Node* Repeat(TestGraph& g, const Endpoint& count, const Endpoints& state, const Body& step) {
  return CountedLoop(g, "", g, count, state, [&](TestGraph& f, const Endpoints& in) {
    return step(f, {in.begin() + 2, in.end()});
  });
}

Endpoint OnceInAFrame(TestGraph& g, const std::string& frame, const Endpoint& x,
                      absl::FunctionRef<Endpoint(const Endpoint&)> step, bool is_shared) {
  const auto variable = [&](const Endpoint& first) {
    const Endpoint enter = g.Add("Enter", {first}, {{"frame_name", frame}});
    return g.Add("Merge", {enter, enter});
  };
  const auto close = [&](const Endpoint& merge, const Endpoint& next) {
    internal::GraphEditor::spec(*merge.node).inputs[1] = g.Add("NextIteration", {next});
  };
  const Endpoint is_first =
      variable(g.Add("Const", {}, {{"dtype", DT_BOOL}, {"value", Tensor(true)}}, {x.node}));
  const Endpoint value = variable(x);
  const Endpoint shared = is_shared ? step(value) : Endpoint();
  const Endpoint goes_on = g.Add(
      "LoopCond",
      {is_shared ? g.Add("LogicalAnd", {is_first, g.Add("Equal", {shared, shared})}) : is_first});
  const Endpoint fork = g.Add("Switch", {value, goes_on});
  const Endpoint inside = g.Add("Identity", {{fork.node, 1}});
  close(is_first, g.Add("LogicalNot", {is_first}, {}, {inside.node}));
  close(value, is_shared ? g.Add("Identity", {shared}, {}, {inside.node}) : step(inside));
  return g.Add("Exit", {fork});
}

}  // namespace runnel::test
