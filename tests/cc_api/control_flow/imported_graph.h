#pragma once

#include "runnel/tests/cc_api/control_flow/nested_functions.h"
#include "runnel/tests/cc_api/scope_fixture.h"

namespace runnel::test {

// A graph of NestedFunctions, and a session in which its variable is 2. Runs feed 3 for "x".
struct ImportedGraph {
  explicit ImportedGraph(const std::string& text, const SessionOptions& options = {})
      : session(root, options) {
    GraphDef graph;
    RUNNEL_EXPECT_OK(ParseGraph(text, MessageFormat::kText, &graph));
    RUNNEL_EXPECT_OK(ImportGraphDef(graph, root.graph()));
    flag = root.FindOutput("flag");
    x = root.FindOutput("x");
    v = root.FindOutput("v");
    y = root.FindOutput("y:1");
    RUNNEL_EXPECT_OK(session.Run({}, {}, {Assign(root, 2)}, nullptr));
  }

  Operation Assign(const Scope& scope, float value) const {
    return AddOp(scope, "AssignVariableOp", {v, value});
  }
  Output Read(const Scope& scope) const { return ops::ReadVariableOp(scope, v, DT_FLOAT); }

  // The scalars, or none after a failure.
  std::vector<float> Run(const OutputList& fetches) const {
    std::vector<Tensor> tensors;
    RUNNEL_EXPECT_OK(session.Run({{flag, true}, {x, 3.f}}, fetches, &tensors));
    std::vector<float> values;
    for (const Tensor& tensor : tensors) values.push_back(tensor.scalar<float>()());
    return values;
  }

  const Scope root = Fresh();
  const ClientSession session;
  Output flag, x, v, y;
};

// Gives x * v as "product:z:0".
inline std::string ProductNodes() {
  return FloatNode("read", "ReadVariableOp", {"v"}) +
         FloatNode("product", "Mul", {"x", "read:value:0"});
}

}  // namespace runnel::test
