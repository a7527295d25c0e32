// Null pointers, empty functions, and imported nodes that were never checked.

#include <string>

#include "runnel/cc_api/add_op.h"
#include "runnel/cc_api/client_session.h"
#include "runnel/cc_api/control_flow.h"
#include "runnel/cc_api/gradients/grad_op_registry.h"
#include "runnel/cc_api/models/saved_model.h"
#include "runnel/cc_api/training/variables.h"
#include "runnel/graph/graphdef/import.h"
#include "runnel/io/graph_file.h"
#include "runnel/testing/expect_status.h"

namespace runnel {
namespace {

class Misuse : public testing::Test {
 protected:
  // Gives the last node.
  static Output Import(const Scope& scope, const std::string& text) {
    GraphDef graph;
    RUNNEL_EXPECT_OK(ParseGraph(text, MessageFormat::kText, &graph));
    RUNNEL_EXPECT_OK(ImportGraphDef(graph, scope.graph()));
    return Output(scope.graph()->nodes().back());
  }

  const Scope root = Scope::NewRootScope();
};

TEST_F(Misuse, ANullPointerIsAnError) {
  RUNNEL_EXPECT_ERROR(root.ToGraphDef(nullptr), "graph_def must not be null");
  RUNNEL_EXPECT_ERROR(root.ToGraph(nullptr), "graph must not be null");
  RUNNEL_EXPECT_ERROR(ops::GradOpRegistry::Global()->Lookup("Neg", nullptr), "function must not");
  SavedModelBundle* const whole = nullptr;
  SavedModelBundleLite* const lite = nullptr;
  RUNNEL_EXPECT_ERROR(LoadSavedModel({}, {}, "m", {}, whole), "bundle must not");
  RUNNEL_EXPECT_ERROR(LoadSavedModel({}, {}, "m", {}, lite), "bundle must not");
}

TEST_F(Misuse, AnEmptyFunctionFailsTheScope) {
  const Scope loop = Scope::NewRootScope(), spelt_out = Scope::NewRootScope();
  Cond(root, true, BranchFn(), BranchFn());
  While(loop, {1}, nullptr, nullptr);
  OutputList outputs;
  RUNNEL_EXPECT_ERROR(ops::BuildWhileLoop(spelt_out, {}, nullptr, nullptr, "w", &outputs), "empty");
  RUNNEL_EXPECT_ERROR(root.status(), "misuse_test.cc", "a function is empty");
  RUNNEL_EXPECT_ERROR(loop.status(), "a function is empty");
}

TEST_F(Misuse, AListOfOutputsHoldsOnlyThoseThatExist) {
  const Operation parts = AddOp(root, "Unpack", {Input({1, 2})}, {{"num", 2}});
  EXPECT_EQ(OpOutputs(parts, 0).size(), 2);
  EXPECT_TRUE(OpOutputs(parts, 1).empty());
  EXPECT_TRUE(OpOutputs(parts, -1).empty());
  const Output broken =
      Import(root, "node { name: 'u' op: 'Unpack' attr { key: 'num' value { i: 2000000000 } } }");
  EXPECT_TRUE(OpOutputs(broken.op(), 0).empty());
}

TEST_F(Misuse, AnImportedVariableWhosePartsLackInputsIsPassedOver) {
  Import(root, R"(
    node { name: "a" op: "VarHandleOp" }
    node { name: "a/Assign" op: "AssignVariableOp" }
    node { name: "b" op: "VarHandleOp" }
    node { name: "b/Assign" op: "AssignVariableOp" input: "b" }
    node { name: "b/Read/ReadVariableOp" op: "ReadVariableOp" input: "b" })");
  EXPECT_TRUE(AllVariables(root).empty());
}

constexpr char kPath[] = R"(
  node { name: "path" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
    attr { key: "value" value { tensor { dtype: DT_STRING string_val: "notes.txt" } } } })";

TEST_F(Misuse, NodesImportedIntoABranchAreNotTrustedWithFiles) {
  const auto read = [](const Scope& inner) {
    return Import(inner, std::string(kPath) + "node { name: 'r' op: 'ReadFile' input: 'path' }");
  };
  const Output text = Cond(root, true, read, read);
  RUNNEL_EXPECT_ERROR(ClientSession(root).Run({text}, nullptr), "PERMISSION_DENIED");
}

TEST_F(Misuse, NodesImportedIntoABranchAreChecked) {
  const auto read = [](const Scope& inner) {
    return Import(inner, std::string(kPath) + "node { name: 'r' op: 'ReadFile' input: 'path:5' }");
  };
  Cond(root, true, read, read);
  RUNNEL_EXPECT_ERROR(root.status(), "\"path:5\" does not exist");
}

}  // namespace
}  // namespace runnel
